#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <vector>

#include "app/record/cuda/spool_layout.h"
#include "base/text/string_pool.h"

namespace opscope {

// What one traced process did, with both ends of each range joined. Times are on the spool's clock.
struct ProcessTrace {
  struct RangeName {
    StringId message = 0;
    StringId domain = 0;
    StringId op = 0;    // "domain/message"
    StringId type = 0;  // The same with N for each number, so that "request 7" repeats.
  };

  struct Range {
    enum class Form : std::uint8_t {
      kPushed,
      kStarted,  // Any thread may end it, so it need not nest.
      kMark,
    };

    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    std::uint32_t thread = 0;
    std::uint32_t name = 0;  // In `range_names`.
    std::uint64_t payload = 0;
    spool::Payload payload_type = spool::Payload::kNone;
    StringId category = 0;
    Form form = Form::kPushed;
    bool is_finished = false;  // Otherwise it is cut where its thread or the recording ended.
    bool is_async = false;     // It cannot count as its thread's time.
  };

  struct Call {
    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    std::uint32_t thread = 0;
    std::uint32_t correlation = 0;
    StringId name = 0;
  };

  struct Work {
    enum class Form : std::uint8_t { kKernel, kCopy, kMemset };

    std::int64_t start_ns = 0;
    std::int64_t end_ns = 0;
    std::uint32_t device = 0;
    std::uint32_t stream = 0;
    std::uint32_t correlation = 0;
    StringId name = 0;
    StringId details = 0;  // As TensorFlow words them.
    Form form = Form::kKernel;

    bool is_timed() const { return start_ns > 0 && end_ns >= start_ns; }
  };

  struct Device {
    spool::Device properties;
    std::string model;
  };

  spool::Header header{};
  std::int64_t start_ns = 0;
  std::int64_t end_ns = 0;

  StringPool strings;
  std::vector<RangeName> range_names;
  std::map<std::uint32_t, std::string> thread_names;
  std::map<std::uint32_t, Device> devices;
  // Each in start order, the longer first on ties.
  std::vector<Range> ranges;
  std::vector<Call> calls;
  std::vector<Work> work;

  std::int64_t damaged_chunks = 0;

  bool is_empty() const { return ranges.empty() && calls.empty() && work.empty(); }

  // Keeps what began in that time, cut at its end, and the device work that was launched in it.
  void keep_only(std::int64_t from_ns, std::int64_t until_ns);

  // Sets `is_async` on each type of started range of which any one changes thread, or overlaps
  // another range of its thread in part.
  void find_async_ranges();
};

}  // namespace opscope
