#include "import/step_stats/rows.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <set>
#include <tuple>

#include "base/nearly_sorted.h"
#include "base/text/text.h"
#include "import/names/gpu.h"
#include "import/names/kernel_kinds.h"
#include "import/names/op_names.h"

namespace opscope::step_stats {
namespace {

Row::Content content_of(std::string_view lower) {
  if (contains(lower, "/stream:all")) return Row::Content::kAllKernels;
  if (lower.ends_with("/stream:") || lower.ends_with("/sync")) return Row::Content::kOther;
  if (contains(lower, "/stream:")) return Row::Content::kStream;
  if (contains(lower, "/memcpy")) return Row::Content::kAllCopies;
  return contains(lower, "/host:") ? Row::Content::kHostTrace : Row::Content::kExecutor;
}

// Where the file says which op a GPU record belongs to depends on the version that wrote it.
std::optional<OpName> op_of_gpu_record(std::string_view node_name, std::string_view label) {
  for (const std::string_view text : {label, node_name}) {
    if (!contains(text, "@@")) continue;
    for (const std::string_view side : {after_last(text, "@@"), before_first(text, "@@")}) {
      if (const std::optional<OpName> op = innermost_op(side)) return op;
    }
  }
  if (const std::optional<OpName> op = innermost_op(node_name)) return op;
  if (const std::optional<OpName> op = innermost_op(before_first(label, " "))) return op;
  // A record with no annotation is named after its kernel.
  const bool is_node = !node_name.empty() && node_name != "unknown" && !names_a_copy(node_name) &&
                       !label.starts_with(node_name) && !contains_any(node_name, {" ", "::"});
  return is_node ? std::optional(OpName{node_name, ""}) : std::nullopt;
}

// Empty for versions that record only the op.
std::string_view kernel_in(std::string_view node_name, std::string_view label) {
  if (contains(node_name, "@@")) return after_last(node_name, "@@");
  const std::string_view name = trim(before_first(before_first(label, "@@"), " regs:"));
  return parse_op_name(name) ? "" : name;
}

// Each run starts with a _SOURCE node on every device, when nothing else is running.
std::vector<Interval> find_session_runs(const Profile& profile) {
  struct Record {
    Duration start;
    bool follows_source;
    Duration end;
    std::uint32_t process;
  };
  std::vector<bool> is_source;
  is_source.reserve(profile.ops.size());
  for (const Op& op : profile.ops) is_source.push_back(profile.strings[op.name] == "_SOURCE");
  std::vector<Record> records;
  for (const Track& track : profile.tracks) {
    if (!track.on_host() && !track.on_device()) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      const OpId op = profile.label_of(track, event).op;
      records.push_back(
          {track.start[event], op == kNone || !is_source[op], track.end(event), track.process});
    }
  }
  sort_nearly_sorted(records, [](const Record& a, const Record& b) {
    return std::pair(a.start, a.follows_source) < std::pair(b.start, b.follows_source);
  });

  std::vector<Interval> runs;
  std::set<std::uint32_t> started;
  for (const Record& record : records) {
    if (runs.empty() || (!record.follows_source && started.contains(record.process) &&
                         record.start >= runs.back().end)) {
      runs.push_back({record.start, record.end});
      started.clear();
    }
    if (!record.follows_source) started.insert(record.process);
    runs.back().end = std::max(runs.back().end, record.end);
  }
  return runs;
}

}  // namespace

Row parse_row(std::string_view name) {
  const std::string lower = to_lower(name);
  Row row{.name = std::string(name), .content = content_of(lower)};
  row.holds_only_copies = row.content == Row::Content::kStream && contains(lower, "<mem");

  static const RE2 kTask(R"(/job:([^/]+)(?:/replica:\d+)?/task:(\d+))");
  if (std::string job, task; RE2::PartialMatch(name, kTask, &job, &task) && job != "localhost") {
    row.task = fmt::format("{}/{}", job, task);
  }
  static const RE2 kDevice(R"((?i)(?:^|[/:_])(cpu|gpu|tpu):(\d+))");
  if (std::string type, number; RE2::PartialMatch(name, kDevice, &type, &number)) {
    row.device = fmt::format("{}PU:{}", static_cast<char>(to_lower(type)[0] - 'a' + 'A'), number);
  } else {
    row.device = row.content == Row::Content::kHostTrace ? "CPU:0" : "unknown";
  }
  return row;
}

void assign_roles(std::vector<Row>& rows) {
  std::set<std::tuple<Row::Content, std::string, std::string>> present;
  bool has_executor = false;
  for (const Row& row : rows) {
    if (!row.has_records) continue;
    present.emplace(row.content, row.task, row.device);
    has_executor = has_executor || row.content == Row::Content::kExecutor;
  }
  for (Row& row : rows) {
    const auto has = [&](Row::Content content) {
      return present.contains({content, row.task, row.device});
    };
    // A stream can mix kernels and copies, so the two summaries count together or not at all.
    const bool summarised = has(Row::Content::kAllKernels);
    bool counts = row.content != Row::Content::kOther;
    if (row.content == Row::Content::kHostTrace) counts = !has_executor;
    if (row.content == Row::Content::kAllCopies) counts = summarised || !has(Row::Content::kStream);
    if (row.content == Row::Content::kStream) {
      counts = !summarised || (row.holds_only_copies && !has(Row::Content::kAllCopies));
    }
    const Track::Role counted = row.on_gpu_side() ? Track::Role::kStream : Track::Role::kThread;
    row.role = counts ? counted : Track::Role::kMirror;
  }
}

NodeLabel parse_node_label(std::string_view label) {
  const size_t equals = label.find(" = ");
  const size_t open = label.find('(', equals);
  if (open == std::string_view::npos) return {};
  NodeLabel parsed{.type = label.substr(equals + 3, open - equals - 3)};
  // TensorFlow 1 leaves the bracket of a _Send or _Recv open.
  const std::string_view arguments = label.substr(open + 1);
  parsed.inputs = split(arguments.substr(0, arguments.rfind(')')), ", ");
  return parsed;
}

LabelSpec describe_node(std::string_view node, std::string_view type) {
  if (node == "RecvTensor") type = node;
  return {.name = std::string(type.empty() ? "unknown" : type),
          .category = "Op",
          .kind = kind_of_op(type),
          .op_name = std::string(node),
          .op_type = std::string(type)};
}

LabelSpec describe_gpu_record(const Row& row, std::string_view node_name, std::string_view label) {
  const OpName op = op_of_gpu_record(node_name, label).value_or(OpName{});
  LabelSpec spec{
      .category = "Op", .op_name = std::string(op.name), .op_type = std::string(op.type)};
  const std::string_view first_word = before_first(label, " ");
  std::string_view copy_name;
  for (const std::string_view text : {op.type, first_word, node_name}) {
    if (names_a_copy(text)) copy_name = text;
  }
  if (row.content != Row::Content::kAllKernels &&
      (!copy_name.empty() || row.holds_only_copies || row.content == Row::Content::kAllCopies)) {
    spec.name = copy_name.empty() ? "Memcpy" : copy_name;
    spec.kind = Kind::kCopy;
    spec.work.copy_kind = copy_kind_in(copy_name.empty() ? after_last(row.name, "<") : copy_name);
    spec.work.bytes = bytes_in_details(label);
    return spec;
  }
  spec.name = kernel_in(node_name, label);
  parse_kernel_details(label, spec.work);
  if (!spec.name.empty()) {
    classify_kernel(spec);
    return spec;
  }
  spec.name = op.type.empty() ? node_name : op.type;
  spec.kind = kind_of_op(op.type) == Kind::kExchange ? Kind::kCollective : Kind::kKernel;
  return spec;
}

void finish_rows(Profile& profile) {
  bool has_executor = false;
  for (const Track& track : profile.tracks) {
    if (!track.on_host() || track.size() == 0) continue;
    if (contains(to_lower(profile.processes[track.process]), "/host:")) continue;
    has_executor = true;
    // A GPU that got no op still runs its _SOURCE.
    const auto is_real_op = [&](LabelId label) {
      const OpId op = profile.labels[label].op;
      return op != kNone && profile.strings[profile.ops[op].name] != "_SOURCE";
    };
    if (profile.devices[track.device].is_gpu() && std::ranges::any_of(track.label, is_real_op)) {
      profile.drives_gpu = true;
    }
  }
  if (profile.framework == Framework::kUnknown) profile.framework = Framework::kTensorFlow1;
  if (has_executor) profile.session_runs = find_session_runs(profile);
}

}  // namespace opscope::step_stats
