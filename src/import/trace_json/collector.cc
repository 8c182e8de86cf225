#include "import/trace_json/collector.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/median.h"
#include "base/text/text.h"

namespace opscope::trace_json {
namespace {

bool is_one_of(char phase, std::string_view phases) {
  return std::ranges::count(phases, phase) > 0;
}

bool is_timeline_row(std::string_view process) {
  return (process.starts_with('/') || process.starts_with("unknown ")) &&
         (process.ends_with(" Compute") || process.ends_with(" Tensors"));
}

// What the two ends of a span or of a flow share.
std::string whole_id(const Record& record, const RecordBatch& batch) {
  const std::string_view id = batch.strings[record.id];
  if (record.phase == 'C' || (record.id_scope == 0 && !record.has_local_id)) return std::string(id);
  return fmt::format(
      "{}\n{}\n{}", id, batch.strings[record.id_scope],
      record.has_local_id ? decode_thread(batch.strings[record.thread]).process : "\n");
}

}  // namespace

// The median, since any one record's time may be garbage.
void Collector::choose_origin(const RecordBatch& batch) {
  std::vector<WideDuration> times;
  for (const Record& record : batch.records) {
    if (record.has_time && record.phase != 'M') times.push_back(record.time);
  }
  if (times.empty()) return;
  trace_.origin = upper_median_of(std::move(times));
  has_origin_ = true;
}

std::uint32_t Collector::process_of(std::string_view id) {
  if (const auto known = processes_.find(id); known != processes_.end()) return known->second;
  trace_.processes.push_back({.id = std::string(id), .name = std::string(id)});
  return processes_[std::string(id)] = static_cast<std::uint32_t>(trace_.processes.size() - 1);
}

std::uint32_t Collector::thread_of(std::uint32_t process, std::string_view id) {
  const auto [entry, is_new] = threads_.try_emplace(
      {process, std::string(id)}, static_cast<std::uint32_t>(trace_.threads.size()));
  if (is_new) trace_.threads.push_back({.process = process, .id = std::string(id)});
  return entry->second;
}

std::uint32_t Collector::thread_in(const Record& record, const RecordBatch& batch) {
  std::uint32_t& thread = batch_threads_[record.thread];
  if (thread == kNone) {
    const ThreadKey key = decode_thread(batch.strings[record.thread]);
    thread = thread_of(process_of(key.process), key.thread);
  }
  return thread;
}

[[gnu::flatten]] void Collector::add(RecordBatch& batch,
                                     const std::function<std::uint64_t(size_t)>& offset_of) {
  if (!has_origin_) choose_origin(batch);
  batch_threads_.assign(batch.strings.size(), kNone);
  batch.collected.resize(batch.signatures.size(), kNone);
  for (size_t i = 0; i < batch.records.size(); ++i) {
    const Record& record = batch.records[i];
    if (is_one_of(record.phase, "XBiI")) ++reading_.profile().file.events;
    if (record.phase == 'M') {
      add_metadata(record, batch);
    } else if (record.phase == '\0') {
      if (!record.is_empty) reading_.faults.damaged.add(offset_of(i));
    } else if (reading_.details || is_one_of(record.phase, "XBEiIRbenSTpF")) {
      add_timed(record, batch, offset_of(i));
    } else if (record.has_time) {
      thread_in(record, batch);  // Tracks have the same numbers with details and without.
    }
  }
}

[[gnu::noinline]] void Collector::add_metadata(const Record& record, const RecordBatch& batch) {
  const Fields fields = decode_signature(batch.signatures[record.signature]);
  const ThreadKey key = decode_thread(batch.strings[record.thread]);
  const std::string_view what = fields[Field::kEventName];
  const std::string name(trim(fields[Field::kName]));
  if (what == "thread_name") {
    trace_.threads[thread_of(process_of(key.process), key.thread)].name = name;
  } else if (what == "process_labels") {
    trace_.processes[process_of(key.process)].labels = fields[Field::kLabels];
  } else if (what == "process_name" && is_timeline_row(name)) {
    // Timelines that were pasted together give one pid to several devices in turn.
    const auto [row, is_new] = timeline_rows_.try_emplace(name, process_of(key.process));
    if (RawProcess& named = trace_.processes[row->second]; is_new && named.name == named.id) {
      named.name = name;
    } else if (is_new) {
      row.value() = static_cast<std::uint32_t>(trace_.processes.size());
      trace_.processes.push_back({.id = std::string(key.process), .name = name});
    }
    processes_[std::string(key.process)] = row->second;
    std::ranges::fill(batch_threads_, kNone);
  } else if (what == "process_name" && !name.empty()) {
    trace_.processes[process_of(key.process)].name = name;
  }
}

void Collector::add_timed(const Record& record, RecordBatch& batch, std::uint64_t offset) {
  const WideDuration time = record.time - trace_.origin;
  const WideDuration duration = record.phase == 'X' ? record.duration : WideDuration{};
  if (!record.has_time || record.has_bad_duration || !within_time_limit(time, duration)) {
    // PyTorch is known to stamp this bookend with nonsense.
    const Fields fields = decode_signature(batch.signatures[record.signature]);
    if (fields[Field::kEventName] != "Record Window End") reading_.faults.untimed.add(offset);
    return;
  }
  const std::uint32_t thread = thread_in(record, batch);
  StringId& signature = batch.collected[record.signature];
  if (signature == kNone) signature = trace_.signatures.intern(batch.signatures[record.signature]);
  latest_ = std::max(latest_, narrow(time + duration));

  Edge edge{.stack = 0,
            .thread = thread,
            .time = narrow(time),
            .begins = is_one_of(record.phase, "BbS"),
            .signature = signature,
            .arguments = trace_.arguments.copy(record.arguments),
            .links = batch.links[record.links],
            .offset = offset};
  if (is_one_of(record.phase, "XiIR")) {
    add_slice(edge, narrow(duration));
  } else if (is_one_of(record.phase, "BE")) {
    edge.stack = stacks_.intern(std::to_string(thread));
    edges_.push_back(edge);
  } else if (is_one_of(record.phase, "benSTpF")) {
    add_async(record, batch, edge);
  } else {
    trace_.marks.push_back({.phase = record.phase,
                            .binds_to_enclosing = record.binds_to_enclosing,
                            .track = thread,
                            .time = edge.time,
                            .name = signature,
                            .id = trace_.mark_ids.intern(whole_id(record, batch)),
                            .arguments = edge.arguments});
  }
}

[[gnu::noinline]] void Collector::add_async(const Record& record, const RecordBatch& batch,
                                            Edge edge) {
  const std::string_view category = trace_.fields_of(edge.signature)[Field::kEventCategory];
  const std::uint32_t process = trace_.threads[edge.thread].process;
  const std::string name =
      category.ends_with("(async)") ? std::string(category) : fmt::format("{} (async)", category);
  edge.thread = thread_of(process, name);
  trace_.threads[edge.thread].is_async = true;
  trace_.threads[edge.thread].name = trim(name);
  if (is_one_of(record.phase, "nTp")) {
    add_slice(edge, {});
    return;
  }
  edge.stack = stacks_.intern(fmt::format("{}\n{}", category, whole_id(record, batch)));
  edges_.push_back(edge);
}

void Collector::add_slice(const Edge& begin, Duration duration) {
  Track& events = trace_.threads[begin.thread].events;
  const EventIndex event = events.add(begin.time, duration, begin.signature);
  if (reading_.details) events.arguments.push_back(begin.arguments);
  if (begin.links.empty()) return;
  for (auto field = static_cast<std::uint32_t>(Field::kAsync); is_link(static_cast<Field>(field));
       ++field) {
    if (!begin.links.has(static_cast<Field>(field))) continue;
    events.causes.push_back({begin.links[static_cast<Field>(field)], field, event});
  }
}

// A later key overrides an earlier one, as an end's arguments must.
std::string_view Collector::joined(std::string_view first, std::string_view second) {
  if (!contains(second, ":")) return first;
  if (!contains(first, ":")) return second;
  return trace_.arguments.copy(
      fmt::format("{},{}", first.substr(0, first.size() - 1), second.substr(1)));
}

void Collector::pair_edges() {
  std::ranges::stable_sort(edges_, {}, [](const Edge& e) { return std::pair(e.stack, e.time); });
  // A slice is added when it begins, so that of two with equal times the outer stays first.
  std::vector<std::pair<const Edge*, EventIndex>> open;
  for (size_t i = 0; i < edges_.size(); ++i) {
    const Edge& edge = edges_[i];
    if (edge.begins) {
      open.emplace_back(&edge, trace_.threads[edge.thread].events.size());
      add_slice(edge, std::min(latest_ - edge.time, kTimeLimit));
    } else if (open.empty()) {
      reading_.faults.unopened.add(edge.offset);
    } else {
      // Spans that share an id need not nest. An end takes the latest of its name, if that is near.
      if (trace_.threads[edge.thread].is_async) {
        constexpr std::ptrdiff_t kNear = 64;
        const auto name_of = [&](const Edge& e) {
          return trace_.fields_of(e.signature)[Field::kEventName];
        };
        const auto far = open.rbegin() + std::min(std::ssize(open), kNear);
        const auto named = std::find_if(open.rbegin(), far, [&](const auto& each) {
          return name_of(*each.first) == name_of(edge);
        });
        if (named != far) std::rotate(open.rbegin(), named, named + 1);
      }
      const auto [begin, event] = open.back();
      open.pop_back();
      Track& events = trace_.threads[begin->thread].events;
      events.duration[event] = std::min(edge.time - begin->time, kTimeLimit);
      if (reading_.details) events.arguments[event] = joined(begin->arguments, edge.arguments);
    }
    if (i + 1 < edges_.size() && edges_[i + 1].stack == edge.stack) continue;
    for (const auto& [begin, event] : open) reading_.faults.unclosed.add(begin->offset);
    open.clear();
  }
}

RawTrace Collector::finish() && {
  pair_edges();
  return std::move(trace_);
}

}  // namespace opscope::trace_json
