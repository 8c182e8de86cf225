#include "export/tensorflow_timeline.h"

#include <fmt/compile.h>
#include <fmt/format.h>

#include <algorithm>

#include "base/parallel/parallel.h"
#include "base/text/text.h"
#include "export/timeline_layout.h"
#include "export/trace_writer.h"

// Events are formatted from templates, in parallel: a RunMetadata becomes nine events a node, and
// a call to a JsonWriter for each key and value takes several times as long.
namespace opscope {
namespace {

constexpr std::int64_t kAllocatorsPid = 0;

// What the files of one run share.
struct Canvas {
  JsonWriter& json;
  std::map<std::string, TimelineLayout::Row> rows;
  std::int64_t flows = 0;
  std::int64_t objects = 0;
};

// The inside of a JSON string.
std::string escaped(std::string_view text) {
  StringOutput output;
  JsonWriter(output).string(text).flush();
  return output.text().substr(1, output.text().size() - 2);
}

// Events, each after a comma.
class EventText {
 public:
  // Through a bare pointer, which spares a call and a check of the room for each piece.
  template <class Format, class... Values>
  void add(const Format& format, const Values&... values) {
    constexpr size_t kLongestFormat = 128;
    static_assert(fmt::string_view(Format()).size() <= kLongestFormat);
    const size_t most = size_ + (kLongestFormat + ... + most_chars(values));
    if (most > text_.size()) text_.resize(2 * most);
    size_ = fmt::format_to(text_.data() + size_, format, values...) - text_.data();
  }

  void add_time(WideDuration time) {
    std::array<char, kMostMicrosecondsChars> digits{};
    add(FMT_COMPILE("{}"), write_microseconds(time, digits));
  }

  // `kind` is the event's first members, and `name` is escaped.
  void begin(std::string_view kind, std::string_view name, TracePoint at) {
    add(FMT_COMPILE(",\n{{{},\"name\":\"{}\",\"pid\":{},\"tid\":{},\"ts\":"), kind, name, at.pid,
        at.tid);
    add_time(at.time);
  }

  std::string_view without_first_comma() const { return {text_.data() + 1, size_ - 1}; }
  void clear() { size_ = 0; }

 private:
  static size_t most_chars(std::string_view text) { return text.size(); }
  static size_t most_chars(std::integral auto /*number*/) { return 20; }

  std::string text_;
  size_t size_ = 0;
};

class TimelineWriter {
 public:
  TimelineWriter(const Profile& profile, const TraceOptions& options, Canvas& canvas)
      : profile_(profile),
        options_(options),
        canvas_(canvas),
        layout_(TimelineLayout::of(profile, options.op_time, add_rows(profile, canvas))) {
    for (StringId id = 0; id < profile.strings.size(); ++id) {
      strings_.push_back(escaped(profile.strings[id]));
    }
  }

  void write() {
    write_each(profile_.nodes.size(), [&](size_t node, EventText& text) { add_op(node, text); });
    if (options_.show_dataflow) {
      write_each(layout_.arrows.size(), [&](size_t id, EventText& text) { add_arrow(id, text); });
      canvas_.flows += std::ssize(layout_.arrows);
    }
    if (!options_.show_memory) return;
    write_each(profile_.tensors.size(), [&](size_t id, EventText& text) { add_life(id, text); });
    canvas_.objects += std::ssize(profile_.tensors);
    const std::vector<TimelineLayout::Level> levels = layout_.memory_levels(profile_);
    write_each(levels.size(), [&](size_t id, EventText& text) { add_level(levels[id], text); });
  }

 private:
  using Box = TimelineLayout::Box;

  static std::vector<TimelineLayout::Row*> add_rows(const Profile& profile, Canvas& canvas) {
    std::vector<TimelineLayout::Row*> rows;
    for (const std::string& device : profile.processes) {
      const std::int64_t pid = (2 * std::ssize(canvas.rows)) + 1;
      const auto [row, is_new] = canvas.rows.try_emplace(device, TimelineLayout::Row{pid});
      if (is_new) TraceWriter(canvas.json).name_process(pid, device + " Compute");
      if (is_new) TraceWriter(canvas.json).name_process(pid + 1, device + " Tensors");
      rows.push_back(&row->second);
    }
    return rows;
  }

  template <class Add>
  void write_each(size_t count, Add add) {
    constexpr size_t kItemsAtOnce = 2048;
    struct Batch {
      size_t first = 0;
      EventText text;
    };
    size_t next = 0;
    ordered_pipeline<Batch>(
        [&](Batch& batch) {
          batch.first = std::exchange(next, next + kItemsAtOnce);
          return batch.first < count;
        },
        [&](Batch& batch) {
          batch.text.clear();
          for (size_t id = batch.first; id < std::min(batch.first + kItemsAtOnce, count); ++id) {
            add(id, batch.text);
          }
        },
        [&](Batch& batch) { canvas_.json.raw(batch.text.without_first_comma()); });
  }

  TracePoint point(const Box& on, Duration time) const {
    return {on.pid, on.lane, profile_.origin + time};
  }

  void add_op(size_t id, EventText& text) const {
    const Node& node = profile_.nodes[id];
    const Box& box = layout_.boxes[id];
    const Label& label = profile_.label_of(node.event);
    const Op op = label.op == kNone ? Op{label.name, 0} : profile_.ops[label.op];
    // Timeline calls all that has no type "unknown"; its own name says more.
    text.begin(R"("ph":"X","cat":"Op")", strings_[op.type == 0 ? op.name : op.type],
               point(box, box.time.start));
    text.add(FMT_COMPILE(R"(,"dur":)"));
    text.add_time(box.time.length());
    text.add(FMT_COMPILE(R"(,"args":{{"name":"{}","op":"{}")"), strings_[op.name],
             op.type == 0 ? std::string_view("unknown") : strings_[op.type]);
    if (is_work(label.kind) && label.name != op.type) {
      text.add(FMT_COMPILE(R"(,"kernel":"{}")"), strings_[label.name]);
    }
    for (size_t i = 0; i < node.inputs.size(); ++i) {
      if (node.inputs[i] != 0)
        text.add(FMT_COMPILE(R"(,"input{}":"{}")"), i, strings_[node.inputs[i]]);
    }
    text.add(FMT_COMPILE("}}}}"));
  }

  void add_arrow(size_t id, EventText& text) const {
    const TimelineLayout::Arrow& arrow = layout_.arrows[id];
    const Box& from = layout_.boxes[arrow.from];
    const Box& to = layout_.boxes[arrow.to];
    for (const auto& [kind, at] :
         {std::pair(R"("ph":"s","cat":"DataFlow")", point(from, from.time.end)),
          std::pair(R"("ph":"t","cat":"DataFlow")", point(to, to.time.start))}) {
      text.begin(kind, strings_[arrow.tensor], at);
      text.add(FMT_COMPILE(R"(,"id":{}}})"), canvas_.flows + id);
    }
  }

  void add_life(size_t id, EventText& text) const {
    const Tensor& tensor = profile_.tensors[id];
    Box on = layout_.boxes[tensor.node];
    ++on.pid;
    const auto begin = [&](std::string_view kind, Duration time) {
      text.begin(kind, strings_[tensor.name], point(on, time));
      text.add(FMT_COMPILE(R"(,"id":{})"), canvas_.objects + id);
    };
    begin(R"("ph":"N","cat":"Tensor")", on.time.start);
    text.add(FMT_COMPILE("}}"));
    begin(R"("ph":"O","cat":"Tensor")", on.time.end - TimelineLayout::kTick);
    text.add(FMT_COMPILE(R"(,"args":{{"snapshot":{{"tensor_description":")"));
    add_type_and_shape(tensor, text);
    add_allocation(tensor, text);
    text.add(FMT_COMPILE(R"("}}}}}})"));
    on.lane = 0;
    begin(R"("ph":"D","cat":"Tensor")", layout_.last_uses[id]);
    text.add(FMT_COMPILE("}}"));
  }

  // Timeline prints a TensorDescription as protobuf text without its quotes.
  void add_type_and_shape(const Tensor& tensor, EventText& text) const {
    if (tensor.dtype != 0) {
      // Our own name for the type, which has no escapes to spoil.
      std::string name = strings_[tensor.dtype];
      for (char& c : name) c = is_lower(c) ? static_cast<char>(c - 'a' + 'A') : c;
      text.add(FMT_COMPILE(R"(dtype: DT_{}\n)"), name);
    }
    const std::string_view shape = strings_[tensor.shape];
    if (shape.empty()) return;
    text.add(FMT_COMPILE(R"(shape {{\n)"));
    for (const std::string_view size : split(shape.substr(1, shape.size() - 2), ",")) {
      if (size == "0") {
        text.add(FMT_COMPILE(R"(  dim {{\n  }}\n)"));
      } else if (!size.empty()) {
        text.add(FMT_COMPILE(R"(  dim {{\n    size: {}\n  }}\n)"), size);
      }
    }
    text.add(FMT_COMPILE(R"(}}\n)"));
  }

  void add_allocation(const Tensor& tensor, EventText& text) const {
    bool is_open = false;
    const auto add = [&](bool is_set, std::string_view name, const auto& value) {
      if (!is_set) return;
      if (!std::exchange(is_open, true)) text.add(FMT_COMPILE(R"(allocation_description {{\n)"));
      text.add(FMT_COMPILE(R"(  {}: {}\n)"), name, value);
    };
    add(tensor.requested_bytes != 0, "requested_bytes", tensor.requested_bytes);
    add(tensor.allocated_bytes != 0, "allocated_bytes", tensor.allocated_bytes);
    add(tensor.allocator != 0, "allocator_name", strings_[tensor.allocator]);
    add(tensor.allocation_id != 0, "allocation_id", tensor.allocation_id);
    add(tensor.has_single_reference, "has_single_reference", true);
    add(tensor.address != 0, "ptr", tensor.address);
    if (is_open) text.add(FMT_COMPILE(R"(}}\n)"));
  }

  void add_level(const TimelineLayout::Level& level, EventText& text) const {
    const std::string& allocator = strings_[level.allocator];
    text.begin(R"("ph":"C","cat":"Memory")", allocator, point({.pid = kAllocatorsPid}, level.time));
    text.add(FMT_COMPILE(R"(,"args":{{"{}":{}}}}})"), allocator, level.bytes);
  }

  const Profile& profile_;
  const TraceOptions& options_;
  Canvas& canvas_;
  TimelineLayout layout_;
  std::vector<std::string> strings_;  // The profile's, escaped.
};

}  // namespace

void write_tensorflow_timeline(std::span<const Profile> profiles, const TraceOptions& options,
                               JsonWriter& json) {
  TraceWriter(json).name_process(kAllocatorsPid, "Allocators");
  Canvas canvas{json};
  for (const Profile& profile : profiles) TimelineWriter(profile, options, canvas).write();
}

}  // namespace opscope
