#include "import/trace_json/dialect.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"

namespace opscope::trace_json {

Placement Dialect::place(const RawThread& thread) {
  const RawProcess& process = trace_.processes[thread.process];
  const bool is_numbered = process.name == process.id && parse_id(process.id);
  return {.process = is_numbered ? "process " + process.id : process.name,
          .name = thread.name.empty() && parse_id(thread.id) ? "thread " + thread.id
                  : thread.name.empty()                      ? thread.id
                                                             : thread.name};
}

Meaning Dialect::interpret(const Placement& /*placement*/, const Fields& fields) {
  LabelSpec spec = named(fields);
  if (fields.has(Field::kStepNumber)) {
    spec.kind = Kind::kStepMarker;
    spec.step_number = fields.number(Field::kStepNumber);
  } else {
    spec.kind = Kind::kOp;
    spec.op_name = spec.name.empty() ? "(unnamed)" : spec.name;
    spec.op_type = spec.category.empty() ? spec.op_name : spec.category;
  }
  return meaning_of(spec);
}

LabelSpec Dialect::named(const Fields& fields) {
  return {.name = std::string(fields[Field::kEventName]),
          .category = std::string(fields[Field::kEventCategory])};
}

Meaning Dialect::meaning_of(const LabelSpec& spec) const {
  return {.label = reading_.builder.label(spec), .is_op = !spec.op_name.empty()};
}

void Dialect::suspect_cap(std::initializer_list<std::int64_t> caps) const {
  if (std::ranges::find(caps, profile().file.events) == caps.end()) return;
  profile().notes.push_back(
      {ProducerNote::Topic::kEventsDropped,
       fmt::format("It holds exactly {} events, the limit past which its writer drops the rest.",
                   format_count(profile().file.events))});
}

}  // namespace opscope::trace_json
