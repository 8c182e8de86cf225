#pragma once

#include <atomic>
#include <cstdint>
#include <string_view>

namespace opscope::tracer {

// A text that is kept for as long as the process lives, and goes into the spool only once.
struct Name {
  std::string_view text;
  std::uint32_t id = 0;
  Name* next = nullptr;
  std::atomic<std::uint32_t> written_in = 0;  // The spool's generation.
};

// Equal texts give the same Name. Takes no lock of ours. Null when memory runs out.
Name* intern(std::string_view text);

// The id by which a record may refer to it; 0 for null.
std::uint32_t id_in_spool(Name* name);

}  // namespace opscope::tracer
