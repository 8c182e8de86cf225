#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "base/arena.h"
#include "base/text/string_pool.h"
#include "import/names/fields.h"
#include "import/trace_json/records.h"
#include "model/details.h"

// A whole trace, by thread. Who wrote it, and so what it means, can be stated at its very end.
namespace opscope::trace_json {

struct RawProcess {
  std::string id;
  std::string name;  // Its id, when it has none.
  std::string labels;
};

struct RawThread {
  std::uint32_t process = 0;
  std::string id;
  std::string name;
  bool is_async = false;

  // Its labels are signatures, and its `causes` hold link fields: `space` is the Field.
  Track events;
};

struct RawTrace {
  WideDuration origin{};
  StringPool signatures;
  std::vector<RawProcess> processes;
  std::vector<RawThread> threads;
  // With details. A mark's track is its thread, and its name is its signature.
  std::vector<Mark> marks;
  StringPool mark_ids;
  Arena arguments;
  std::vector<std::pair<std::string, std::string>> metadata;

  Fields fields_of(StringId signature) const { return decode_signature(signatures[signature]); }

  // A top-level value as JSON; empty when there is none.
  std::string_view metadata_named(std::string_view key) const {
    for (const auto& [name, value] : metadata) {
      if (name == key) return value;
    }
    return {};
  }
};

}  // namespace opscope::trace_json
