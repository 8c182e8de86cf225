#include "import/step_stats/records.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/lanes.h"
#include "base/median.h"
#include "base/text/json_writer.h"
#include "import/names/traceme.h"
#include "import/step_stats/lifetimes.h"
#include "import/step_stats/rows.h"
#include "import/step_stats/tensors.h"
#include "import/step_stats/variables.h"
#include "import/wire.h"

namespace opscope::step_stats {
namespace {

WideDuration microseconds(std::int64_t count) { return WideDuration(Int128{count} * 1'000'000); }

// A record's only argument that the model does not already hold is its label.
class LabelDecoder final : public ArgumentDecoder {
 public:
  std::string_view keep(std::string_view label) { return labels_[labels_.intern(label)]; }

  void write(std::string_view label, JsonWriter& json) const override {
    json.begin_object();
    if (!label.empty()) json.key("label").string(label);
    json.end_object();
  }

 private:
  StringPool labels_;
};

// Takes apart the "id=1,iter_num=0" of a host trace's label. What describes it is added to `key`.
void add_label_fields(std::string_view label, Fields& fields, LinkFields& links, std::string& key) {
  for (const std::string_view pair : split(before_first(label, "#"), ",")) {
    const std::string_view name = before_first(pair, "=");
    const std::string_view value = pair.substr(std::min(name.size() + 1, pair.size()));
    const Field field = field_named(name);
    if (is_descriptive(field)) {
      fields.set(field, value);
      key.append("#").append(pair);
    }
    if (const auto id = parse_id(value); id && is_link(field)) links.set(field, *id);
  }
}

class RowReader {
 public:
  RowReader(const Row& row, const RowRecords& source, Reading& reading, TraceMeEvents& trace_me,
            std::shared_ptr<LabelDecoder> decoder, NodeMemory& memory)
      : row_(row),
        source_(source),
        reading_(reading),
        builder_(reading.builder),
        trace_me_(trace_me),
        decoder_(std::move(decoder)),
        memory_(memory),
        process_(builder_.process(row.name)) {}

  void add(const Record& record) {
    ++reading_.profile().file.events;
    const WideDuration start = record.start - reading_.profile().origin;
    if (!within_time_limit(start, record.duration)) {
      reading_.faults.untimed.add(record.offset);
      return;
    }
    const Interval time{narrow(start), narrow(start + record.duration)};
    const bool by_thread = row_.content == Row::Content::kHostTrace;
    const TrackId id = track_numbered(by_thread ? record.thread : lanes_.place(time));
    Track& track = builder_.track(id);
    LinkFields links;
    const KnownNode* const node = by_thread ? nullptr : &known_node(record);
    const Meaning meaning = by_thread ? host_meaning(record, links) : Meaning{.label = node->label};
    const EventIndex event = track.add(time.start, time.length(), meaning.label);
    if (!links.empty()) add_links(track, event, meaning, links);
    if (reading_.details) {
      track.arguments.push_back(by_thread ? decoder_->keep(record.label) : node->arguments);
    }
    if (has_dataflow()) {
      add_node(record, *node, {id, event});
    } else if (reading_.details) {
      reading_.profile().nodes.push_back({.event = {id, event}});
    }
  }

 private:
  // What is the same each time that a node runs.
  struct KnownNode {
    LabelId label = kNone;
    std::string_view arguments;
    std::vector<StringId> inputs;
  };

  bool has_dataflow() const { return reading_.memory && row_.content == Row::Content::kExecutor; }

  TrackId track_numbered(std::uint32_t number) {
    const auto [entry, is_new] = tracks_.try_emplace(number, kNone);
    if (!is_new) return entry->second;
    std::string name = fmt::format("lane {}", number);
    if (row_.content == Row::Content::kHostTrace) {
      const auto named = source_.thread_names.find(number);
      name = named == source_.thread_names.end() ? fmt::format("thread {}", number) : named->second;
    }
    const TrackId id =
        builder_.add_track(process_, builder_.device(row_.device, row_.task), name, row_.role);
    builder_.track(id).is_lane = row_.content != Row::Content::kHostTrace;
    if (reading_.details) builder_.track(id).decoder = decoder_;
    return tracks_[number] = id;
  }

  Meaning host_meaning(const Record& record, LinkFields& links) {
    Fields fields;
    const std::string_view name = before_first(record.node_name, "#");
    key_.assign(name);
    add_label_fields(record.label, fields, links, key_);
    if (name.size() < record.node_name.size()) {
      add_label_fields(record.node_name.substr(name.size() + 1), fields, links, key_);
    }
    const auto known = host_meanings_.find(key_);
    if (known != host_meanings_.end()) return known->second;
    return host_meanings_[key_] = trace_me_.interpret(LineType::kHost, name, fields);
  }

  const KnownNode& known_node(const Record& record) {
    key_.assign(record.node_name).append("\n").append(record.label);
    const StringId id = keys_.intern(key_);
    if (id < known_.size()) return known_[id];
    KnownNode& node = known_.emplace_back();
    node.label =
        builder_.label(row_.content == Row::Content::kExecutor
                           ? describe_node(record.node_name, parse_node_label(record.label).type)
                           : describe_gpu_record(row_, record.node_name, record.label));
    if (reading_.details) node.arguments = decoder_->keep(record.label);
    if (!has_dataflow()) return node;
    for (const std::string_view input : parse_node_label(record.label).inputs) {
      node.inputs.push_back(builder_.intern(input));
    }
    return node;
  }

  void add_node(const Record& record, const KnownNode& node, EventRef event) {
    Profile& profile = reading_.profile();
    profile.nodes.push_back({event, node.inputs});
    for (WireReader reader(record.message); reader.next();) {
      if (reader.key() == bytes_field(6)) add_memory(reader.bytes(), record);
      if (reader.key() != bytes_field(7)) continue;
      Tensor tensor = parse_tensor(bytes_in(reader.bytes(), 3), builder_);
      const std::uint64_t slot = varint_in(reader.bytes(), 1);
      tensor.name = slot == 0 ? builder_.intern(record.node_name)
                              : builder_.intern(fmt::format("{}:{}", record.node_name, slot));
      tensor.node = static_cast<std::uint32_t>(profile.nodes.size() - 1);
      profile.tensors.push_back(tensor);
    }
  }

  void add_memory(std::string_view memory, const Record& record) {
    const Profile& profile = reading_.profile();
    const auto node = static_cast<std::uint32_t>(profile.nodes.size() - 1);
    const StringId allocator = builder_.intern(bytes_in(memory, 1));
    if (const auto in_use = static_cast<std::int64_t>(varint_in(memory, 5));
        is_byte_count(in_use)) {
      memory_.levels.push_back({node, allocator, in_use});
    }
    for (WireReader reader(memory); reader.next(bytes_field(6));) {
      const WideDuration time =
          microseconds(static_cast<std::int64_t>(varint_in(reader.bytes(), 1))) - profile.origin;
      if (!within_time_limit(time, {})) {
        reading_.faults.untimed.add(record.offset);
        continue;
      }
      const auto bytes = static_cast<std::int64_t>(varint_in(reader.bytes(), 2));
      memory_.changes.push_back({node, allocator, narrow(time), bytes});
    }
  }

  const Row& row_;
  const RowRecords& source_;
  Reading& reading_;
  ProfileBuilder& builder_;
  TraceMeEvents& trace_me_;
  std::shared_ptr<LabelDecoder> decoder_;
  NodeMemory& memory_;
  std::uint32_t process_;
  Lanes lanes_;
  HashMap<std::uint32_t, TrackId> tracks_;
  std::string key_;
  HashMap<std::string, Meaning> host_meanings_;  // By key.
  StringPool keys_;
  std::vector<KnownNode> known_ = std::vector<KnownNode>(1);  // By key.
};

// The median, since any one record's time may be garbage.
WideDuration choose_origin(const Rows& rows) {
  std::vector<WideDuration> starts;
  for (const RowRecords& row : rows.all()) {
    for (const Record& record : row.records) starts.push_back(record.start);
  }
  if (starts.empty()) return {};
  return upper_median_of(std::move(starts));
}

}  // namespace

RowRecords& Rows::named(std::string_view name) {
  const auto [entry, is_new] = index_.try_emplace(std::string(name), rows_.size());
  if (is_new) rows_.push_back({.name = std::string(name)});
  return rows_[entry->second];
}

// Nanoseconds are left aside: GPU rows never have them, and Timeline JSON of the same run must
// agree.
bool parse_record(std::string_view message, Record& record) {
  record.message = message;
  WireReader reader(message);
  while (reader.next()) {
    switch (reader.key()) {
      case bytes_field(1):
        record.node_name = reader.bytes();
        break;
      case varint_field(2):
        record.start = microseconds(reader.signed_value());
        break;
      case varint_field(5):
        record.duration = microseconds(reader.signed_value());
        break;
      case bytes_field(8):
        record.label = reader.bytes();
        break;
      case varint_field(10):
        record.thread = static_cast<std::uint32_t>(reader.unsigned_value());
        break;
      default:
        break;
    }
  }
  return !reader.damaged();
}

void add_rows(const Rows& rows, const Graphs& graphs, Reading& reading) {
  std::vector<Row> parsed;
  for (const RowRecords& row : rows.all()) {
    parsed.push_back(parse_row(row.name));
    parsed.back().has_records = !row.records.empty();
  }
  assign_roles(parsed);
  Profile& profile = reading.profile();
  profile.origin = choose_origin(rows);
  TraceMeEvents trace_me(reading.builder);
  const auto decoder = std::make_shared<LabelDecoder>();
  NodeMemory memory;
  for (size_t i = 0; i < parsed.size(); ++i) {
    RowReader reader(parsed[i], rows.all()[i], reading, trace_me, decoder, memory);
    for (const Record& record : rows.all()[i].records) reader.add(record);
  }
  finish_rows(profile);
  trace_me.finish();
  if (!reading.memory) return;
  add_variables(graphs, reading.builder);
  add_lifetimes(memory, profile);
}

}  // namespace opscope::step_stats
