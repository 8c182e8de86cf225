// The JSON of TensorFlow 1's timeline.Timeline.

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "import/json_parser.h"
#include "import/names/gpu.h"
#include "import/names/traceme.h"
#include "import/step_stats/lifetimes.h"
#include "import/step_stats/printed.h"
#include "import/step_stats/rows.h"
#include "import/step_stats/tensors.h"
#include "import/step_stats/variables.h"
#include "import/trace_json/dialect.h"

namespace opscope::trace_json {
namespace {

using step_stats::Row;

constexpr std::string_view kComputeSuffix = " Compute";

bool is_row(const RawProcess& process) { return process.name.ends_with(kComputeSuffix); }

class TimelineDialect final : public Dialect {
 public:
  TimelineDialect(RawTrace& trace, Reading& reading) : Dialect(trace, reading) {
    for (const RawProcess& process : trace.processes) {
      std::string_view name = process.name;
      if (is_row(process)) name.remove_suffix(kComputeSuffix.size());
      rows_.push_back(step_stats::parse_row(name));
      if (!is_row(process)) rows_.back().content = Row::Content::kOther;
    }
    for (const RawThread& thread : trace.threads) {
      if (thread.events.size() > 0) rows_[thread.process].has_records = true;
    }
    assign_roles(rows_);
  }

  std::string_view format() const override { return "timeline-json"; }

  Placement place(const RawThread& thread) override {
    const Row& row = rows_[thread.process];
    const bool is_real = row.content != Row::Content::kOther;
    // What describe_gpu_record asks of a row.
    const auto [context, is_new] = contexts_.try_emplace(
        {row.content, row.holds_only_copies, copy_kind_in(after_last(row.name, "<"))},
        contexts_.size());
    if (is_new) row_of_context_.push_back(&row);
    return {.process = trace().processes[thread.process].name,
            .name = "lane " + thread.id,
            .device = is_real ? row.device : "CPU:0",
            .task = is_real ? row.task : "",
            .role = row.role,
            .is_lane = true,
            .context = context->second};
  }

  Meaning interpret(const Placement& placement, const Fields& fields) override {
    const Row& row = *row_of_context_[placement.context];
    const std::string_view node =
        fields[fields.has(Field::kName) ? Field::kName : Field::kEventName];
    std::string_view type = fields[fields.has(Field::kOp) ? Field::kOp : Field::kEventName];
    if (type == "unknown") type = "";
    if (row.content == Row::Content::kHostTrace) {
      return TraceMeEvents(reading().builder).interpret(LineType::kHost, node, {});
    }
    if (!row.on_gpu_side()) return meaning_of(step_stats::describe_node(node, type));
    return meaning_of(step_stats::describe_gpu_record(
        row, type.empty() ? std::string(node) : fmt::format("{}:{}", node, type), ""));
  }

  void finish() override {
    step_stats::finish_rows(profile());
    if (!reading().details) return;
    for (TrackId track = 0; track < profile().tracks.size(); ++track) add_nodes(track);
    for (const Mark& mark : profile().marks) {
      if (mark.phase == 'O') add_tensor(mark);
    }
    step_stats::add_variables({}, reading().builder);
    step_stats::add_lifetimes({}, profile());
  }

 private:
  void add_nodes(TrackId id) {
    const Track& track = profile().tracks[id];
    if (!track.on_host()) return;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const OpId op = profile().label_of(track, event).op;
      simdjson::dom::object arguments;
      if (op == kNone ||
          parser_.parse(track.arguments[event]).get(arguments) != simdjson::SUCCESS) {
        continue;
      }
      Node node{.event = {id, event}};
      for (std::string_view input;
           arguments[fmt::format("input{}", node.inputs.size())].get(input) == simdjson::SUCCESS;) {
        node.inputs.push_back(reading().builder.intern(input));
      }
      runs_[profile().ops[op].name].emplace(track.start[event], profile().nodes.size());
      profile().nodes.push_back(std::move(node));
    }
  }

  // A snapshot is taken a microsecond before its node ends.
  void add_tensor(const Mark& snapshot) {
    std::string_view text;
    if (parser_.parse(snapshot.arguments)["snapshot"]["tensor_description"].get(text) !=
        simdjson::SUCCESS) {
      return;
    }
    ProfileBuilder& builder = reading().builder;
    const auto& runs = runs_[builder.intern(before_first(profile().strings[snapshot.name], ":"))];
    const auto later = runs.upper_bound(snapshot.time + std::chrono::microseconds(1));
    const std::optional<std::string> description = encode_timeline_tensor(std::string(text));
    if (later == runs.begin() || !description) return;
    Tensor tensor = step_stats::parse_tensor(*description, builder);
    tensor.name = snapshot.name;
    tensor.node = static_cast<std::uint32_t>(std::prev(later)->second);
    profile().tensors.push_back(tensor);
  }

  std::vector<Row> rows_;
  std::map<std::tuple<Row::Content, bool, CopyKind>, std::uint8_t> contexts_;
  std::vector<const Row*> row_of_context_;
  JsonParser parser_;
  std::map<StringId, std::map<Duration, size_t>> runs_;
};

}  // namespace

std::unique_ptr<Dialect> as_timeline(RawTrace& trace, Reading& reading) {
  const auto is_device_row = [](const RawProcess& process) {
    return is_row(process) && (process.name.starts_with('/') || process.name == "unknown Compute");
  };
  if (std::ranges::none_of(trace.processes, is_device_row)) return nullptr;
  return std::make_unique<TimelineDialect>(trace, reading);
}

}  // namespace opscope::trace_json
