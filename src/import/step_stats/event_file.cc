#include "import/step_stats/event_file.h"

#include <algorithm>
#include <bit>
#include <cstring>
#include <set>

#include "base/io/checksum.h"
#include "import/wire.h"

namespace opscope {
namespace {

// A record is its length, that length's checksum, the payload and the payload's checksum.
constexpr size_t kLengthBytes = 8;
constexpr size_t kChecksumBytes = 4;
constexpr size_t kHeaderBytes = kLengthBytes + kChecksumBytes;

template <class Integer>
Integer load(std::string_view bytes) {
  Integer value = 0;
  std::memcpy(&value, bytes.data(), sizeof(value));
  return value;
}

bool has_checksum(std::string_view data, std::string_view checksum) {
  constexpr std::uint32_t kMask = 0xa282ead8;
  return std::rotr(crc32c(data), 15) + kMask == load<std::uint32_t>(checksum);
}

class RunMetadataFinder {
 public:
  // Field numbers are those of event.proto and summary.proto.
  std::vector<std::string_view> in_event(std::string_view event) {
    std::vector<std::string_view> found{bytes_in(bytes_in(event, 8), 2)};
    for (WireReader values(bytes_in(event, 5)); values.next(bytes_field(1));) {
      const std::string_view value = values.bytes();
      const std::string_view plugin = bytes_in(bytes_in(bytes_in(value, 9), 1), 1);
      // A writer may name the plugin only on a tag's first value.
      if (plugin.starts_with("graph_run_metadata")) tags_.insert(bytes_in(value, 1));
      if (tags_.contains(bytes_in(value, 1))) found.push_back(bytes_in(bytes_in(value, 8), 8));
    }
    std::erase(found, "");
    return found;
  }

 private:
  std::set<std::string_view> tags_;
};

}  // namespace

bool is_record_file(std::string_view head) {
  return head.size() >= kHeaderBytes &&
         has_checksum(head.substr(0, kLengthBytes), head.substr(kLengthBytes));
}

bool is_event_file(std::string_view head) {
  // Every Event starts with its wall time.
  WireReader event(head.substr(std::min(kHeaderBytes, head.size())));
  return is_record_file(head) && event.next() && event.key() == double_field(1);
}

EventFileContent find_in_event_file(std::string_view file, Faults& faults) {
  EventFileContent all;
  RunMetadataFinder finder;
  for (size_t at = 0; at < file.size();) {
    const std::string_view rest = file.substr(at);
    if (rest.size() >= kHeaderBytes && !is_record_file(rest)) {
      faults.damaged.add(at);
      for (++at; at < file.size() && !is_record_file(file.substr(at));) ++at;
      continue;
    }
    if (rest.size() < kHeaderBytes + kChecksumBytes ||
        load<std::uint64_t>(rest) > rest.size() - kHeaderBytes - kChecksumBytes) {
      faults.truncated.add(at);
      break;
    }
    const std::string_view event = rest.substr(kHeaderBytes, load<std::uint64_t>(rest));
    const std::vector<std::string_view> found = finder.in_event(event);
    const std::string_view graph = bytes_in(event, 4);
    // Images and histograms are most of a file, and need no checking.
    if ((!found.empty() || !graph.empty()) &&
        !has_checksum(event, rest.substr(kHeaderBytes + event.size()))) {
      faults.damaged.add(at);
    } else {
      for (const std::string_view run : found) {
        (bytes_in(run, 1).empty() ? all.untimed_runs : all.timed_runs).push_back(run);
      }
      if (!graph.empty()) all.graphs.push_back(graph);
    }
    at += kHeaderBytes + event.size() + kChecksumBytes;
  }
  return all;
}

}  // namespace opscope
