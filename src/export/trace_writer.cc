#include "export/trace_writer.h"

namespace opscope {

JsonWriter& TraceWriter::begin(char phase, std::string_view category, std::string_view name,
                               TracePoint at) {
  json_.break_line().begin_object().key("ph").string({&phase, 1});
  if (!category.empty()) json_.key("cat").string(category);
  json_.key("name").string(name).key("pid").integer(at.pid).key("tid").integer(at.tid);
  return phase == 'M' ? json_ : json_.key("ts").microseconds(at.time);
}

void TraceWriter::name_process(std::int64_t pid, std::string_view name) {
  begin('M', "", "process_name", {pid}).key("args").begin_object();
  json_.key("name").string(name).end_object().end_object();
}

void TraceWriter::name_thread(std::int64_t pid, std::int64_t tid, std::string_view name) {
  begin('M', "", "thread_name", {pid, tid}).key("args").begin_object();
  json_.key("name").string(name).end_object().end_object();
}

}  // namespace opscope
