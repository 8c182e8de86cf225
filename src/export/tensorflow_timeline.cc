#include "export/tensorflow_timeline.h"

#include <fmt/core.h>

#include <algorithm>
#include <map>

#include "base/lanes.h"
#include "base/text.h"

namespace opscope {
namespace {

constexpr std::int64_t kAllocatorsPid = 0;
constexpr Duration kTick = std::chrono::microseconds(1);

// A TensorDescription as Timeline prints it: protobuf text without its quotes.
std::string describe(const Tensor& tensor, const StringPool& strings) {
  std::string text;
  if (tensor.dtype != 0) {
    text = "dtype: DT_";
    for (const char c : strings[tensor.dtype]) {
      text += is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
    }
    text += "\n";
  }
  if (const std::string_view shape = strings[tensor.shape]; !shape.empty()) {
    text += "shape {\n";
    for (const std::string_view size : split(shape.substr(1, shape.size() - 2), ",")) {
      if (size == "0") text += "  dim {\n  }\n";
      if (size != "0" && !size.empty()) text += fmt::format("  dim {{\n    size: {}\n  }}\n", size);
    }
    text += "}\n";
  }
  std::string allocation;
  const auto add = [&](bool is_set, std::string_view name, const auto& value) {
    if (is_set) allocation += fmt::format("  {}: {}\n", name, value);
  };
  add(tensor.requested_bytes != 0, "requested_bytes", tensor.requested_bytes);
  add(tensor.allocated_bytes != 0, "allocated_bytes", tensor.allocated_bytes);
  add(tensor.allocator != 0, "allocator_name", strings[tensor.allocator]);
  add(tensor.allocation_id != 0, "allocation_id", tensor.allocation_id);
  add(tensor.has_single_reference, "has_single_reference", true);
  add(tensor.address != 0, "ptr", tensor.address);
  return allocation.empty() ? text : text + "allocation_description {\n" + allocation + "}\n";
}

// What the files of one run share.
struct Canvas {
  TraceWriter& trace;
  std::map<std::string, std::pair<std::int64_t, Lanes>> rows;  // With each one's Compute pid.
  std::int64_t flows = 0;
  std::int64_t objects = 0;
};

class TimelineWriter {
 public:
  TimelineWriter(const Profile& profile, const TraceOptions& options, Canvas& canvas)
      : profile_(profile), strings_(profile.strings), options_(options), canvas_(canvas) {}

  void write() {
    for (const Node& node : profile_.nodes) drawn_.push_back({profile_.interval_of(node.event)});
    if (options_.op_time != TraceOptions::OpTime::kSchedule) stretch_over_kernels();
    assign_lanes();
    for (std::uint32_t id = 0; id < profile_.tensors.size(); ++id) {
      const Interval made = drawn_[profile_.tensors[id].node].time;
      producers_[strings_[profile_.tensors[id].name]].insert_or_assign(made.start, id);
      last_uses_.push_back(made.end);
    }
    for (std::uint32_t node = 0; node < drawn_.size(); ++node) {
      write_op(node);
      for (const StringId input : profile_.nodes[node].inputs) consume(strings_[input], node);
    }
    if (!options_.show_memory) return;
    for (std::uint32_t id = 0; id < profile_.tensors.size(); ++id) write_life(id);
    write_memory_counters();
  }

 private:
  struct Drawn {
    Interval time;
    std::int64_t pid = 0;
    std::int64_t lane = 0;
  };

  void stretch_over_kernels() {
    std::map<EventRef, Interval> kernels;
    for (const Track& track : profile_.tracks) {
      for (EventIndex event = 0; event < track.origin.size(); ++event) {
        if (profile_.label_of(track, event).kind == Kind::kCopy) continue;
        Interval& all =
            kernels.try_emplace(track.origin[event].execution, track.interval(event)).first->second;
        all = {std::min(all.start, track.start[event]), std::max(all.end, track.end(event))};
      }
    }
    for (size_t node = 0; node < drawn_.size(); ++node) {
      const auto found = kernels.find(profile_.nodes[node].event);
      if (found == kernels.end()) continue;
      Interval& time = drawn_[node].time;
      if (options_.op_time == TraceOptions::OpTime::kGpu) time.start = found->second.start;
      time.end = std::max(time.end, found->second.end);
    }
  }

  void assign_lanes() {
    std::vector<std::pair<std::int64_t, Lanes>*> rows;
    for (const std::string& device : profile_.processes) {
      const std::int64_t pid = (2 * std::ssize(canvas_.rows)) + 1;
      const auto [row, is_new] = canvas_.rows.try_emplace(device, pid, Lanes());
      if (is_new) canvas_.trace.name_process(pid, device + " Compute");
      if (is_new) canvas_.trace.name_process(pid + 1, device + " Tensors");
      rows.push_back(&row->second);
    }
    for (size_t node = 0; node < drawn_.size(); ++node) {
      auto& [pid, lanes] = *rows[profile_.tracks[profile_.nodes[node].event.track].process];
      const Duration shift = narrow(profile_.offset);
      const Interval time = drawn_[node].time;
      drawn_[node].pid = pid;
      drawn_[node].lane = lanes.place({time.start + shift, time.end + shift});
    }
  }

  TracePoint point(const Drawn& on, Duration time) const {
    return {on.pid, on.lane, profile_.origin + time};
  }

  void write_op(std::uint32_t id) {
    const Node& node = profile_.nodes[id];
    const Label& label = profile_.label_of(node.event);
    const Op op = label.op == kNone ? Op{label.name, 0} : profile_.ops[label.op];
    const std::string_view type = op.type == 0 ? "unknown" : strings_[op.type];
    // Timeline calls all that has no type "unknown"; its own name says more.
    JsonWriter& json = canvas_.trace.begin('X', "Op", op.type == 0 ? strings_[op.name] : type,
                                           point(drawn_[id], drawn_[id].time.start));
    json.key("dur").microseconds(drawn_[id].time.length()).key("args").begin_object();
    json.key("name").string(strings_[op.name]).key("op").string(type);
    if (is_work(label.kind) && label.name != op.type)
      json.key("kernel").string(strings_[label.name]);
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] == 0) continue;
      json.key(fmt::format("input{}", i)).string(strings_[node.inputs[i]]);
    }
    json.end_object().end_object();
  }

  void consume(std::string_view name, std::uint32_t consumer) {
    // Partitioning renames a tensor that crosses devices to "name/_12".
    if (!producers_.contains(name)) name = name.substr(0, name.rfind("/_"));
    const auto runs = producers_.find(name);
    if (runs == producers_.end()) return;
    const Drawn& to = drawn_[consumer];
    auto run = runs->second.upper_bound(to.time.start);
    if (run != runs->second.begin()) --run;
    last_uses_[run->second] = std::max(last_uses_[run->second], to.time.end - kTick);

    const Drawn& from = drawn_[profile_.tensors[run->second].node];
    if (!options_.show_dataflow || (from.pid == to.pid && from.lane == to.lane)) return;
    for (const auto& [phase, at] :
         {std::pair('s', point(from, from.time.end)), std::pair('t', point(to, to.time.start))}) {
      canvas_.trace.begin(phase, "DataFlow", name, at)
          .key("id")
          .integer(canvas_.flows)
          .end_object();
    }
    ++canvas_.flows;
  }

  void write_life(std::uint32_t id) {
    const Tensor& tensor = profile_.tensors[id];
    Drawn on = drawn_[tensor.node];
    ++on.pid;
    const auto begin = [&](char phase, Duration time) -> JsonWriter& {
      JsonWriter& json =
          canvas_.trace.begin(phase, "Tensor", strings_[tensor.name], point(on, time));
      return json.key("id").integer(canvas_.objects);
    };
    begin('N', on.time.start).end_object();
    JsonWriter& json = begin('O', on.time.end - kTick).key("args").begin_object();
    json.key("snapshot")
        .begin_object()
        .key("tensor_description")
        .string(describe(tensor, strings_));
    json.end_object().end_object().end_object();
    on.lane = 0;
    begin('D', last_uses_[id]).end_object();
    ++canvas_.objects;
  }

  void write_memory_counters() {
    using Change = std::tuple<Duration, std::int64_t, std::string_view>;
    std::map<std::string_view, std::vector<Change>> by_allocator;
    for (std::uint32_t id = 0; id < profile_.tensors.size(); ++id) {
      const Tensor& tensor = profile_.tensors[id];
      const std::int64_t bytes = std::max<std::int64_t>(tensor.requested_bytes, 0);
      std::vector<Change>& changes = by_allocator[strings_[tensor.allocator]];
      changes.emplace_back(drawn_[tensor.node].time.start, bytes, strings_[tensor.name]);
      changes.emplace_back(last_uses_[id], -bytes, strings_[tensor.name]);
    }
    for (auto& [allocator, changes] : by_allocator) {
      std::ranges::sort(changes);
      Int128 in_use = 0;
      for (const auto& [time, bytes, name] : changes) {
        in_use += bytes;
        JsonWriter& json =
            canvas_.trace.begin('C', "Memory", allocator, point({.pid = kAllocatorsPid}, time));
        json.key("args").begin_object().key(allocator).integer(static_cast<std::int64_t>(in_use));
        json.end_object().end_object();
      }
    }
  }

  const Profile& profile_;
  const StringPool& strings_;
  const TraceOptions& options_;
  Canvas& canvas_;
  std::vector<Drawn> drawn_;         // By node.
  std::vector<Duration> last_uses_;  // By tensor.
  // By name and start: a loop, or a second step, makes a tensor of one name again.
  std::map<std::string_view, std::map<Duration, std::uint32_t>> producers_;
};

}  // namespace

void write_tensorflow_timeline(std::span<const Profile> profiles, const TraceOptions& options,
                               TraceWriter& trace) {
  trace.name_process(kAllocatorsPid, "Allocators");
  Canvas canvas{trace};
  for (const Profile& profile : profiles) TimelineWriter(profile, options, canvas).write();
}

}  // namespace opscope
