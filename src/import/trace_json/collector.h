#pragma once

#include <cstdint>
#include <functional>
#include <map>
#include <string>
#include <vector>

#include "import/reading.h"
#include "import/trace_json/raw_trace.h"

namespace opscope::trace_json {

// Sorts records onto their threads, in file order, and pairs beginnings with ends.
class Collector {
 public:
  explicit Collector(Reading& reading) : reading_(reading) {}

  // `offset_of(i)` is where the batch's i-th record lies in the file.
  void add(RecordBatch& batch, const std::function<std::uint64_t(std::size_t)>& offset_of);

  RawTrace finish() &&;

 private:
  // One end of a slice that the file gives as two records.
  struct Edge {
    std::uint32_t stack;  // Edges pair up within one of these.
    std::uint32_t thread;
    Duration time;
    bool begins;
    StringId signature;
    std::string_view arguments;
    LinkFields links;
    std::uint64_t offset;
  };

  void choose_origin(const RecordBatch& batch);
  std::uint32_t thread_in(const Record& record, const RecordBatch& batch);
  void add_metadata(const Record& record, const RecordBatch& batch);
  void add_timed(const Record& record, RecordBatch& batch, std::uint64_t offset);
  void add_async(const Record& record, const RecordBatch& batch, Edge edge);
  void add_slice(const Edge& begin, Duration duration);
  void pair_edges();
  std::string_view joined(std::string_view first, std::string_view second);

  std::uint32_t process_of(std::string_view id);
  std::uint32_t thread_of(std::uint32_t process, std::string_view id);

  Reading& reading_;
  RawTrace trace_;
  bool has_origin_ = false;
  Duration latest_ = Duration::min();
  HashMap<std::string, std::uint32_t> processes_;
  HashMap<std::string, std::uint32_t> timeline_rows_;
  std::map<std::pair<std::uint32_t, std::string>, std::uint32_t> threads_;
  StringPool stacks_;
  std::vector<Edge> edges_;

  // By the current batch's string ids.
  std::vector<std::uint32_t> batch_threads_;
};

}  // namespace opscope::trace_json
