#include "app/server/embedded_timeline.h"

#include <algorithm>

#include "app/server/http.h"
#include "app/server/timeline_json.h"
#include "session/registry.h"
#include "timeline/totals.h"

namespace opscope::server {
namespace {

using namespace timeline;

// Outside the excerpt, and in a counter with very many samples, the shape is enough.
constexpr double kCounterBuckets = 2000;
constexpr size_t kMostExactSamples = 100'000;

class EmbeddedWriter {
 public:
  EmbeddedWriter(const OpenRun& run, const ShownPart& shown, const Excerpt* excerpt,
                 JsonWriter& json)
      : run_(run), timeline_(run.timeline()), shown_(shown), excerpt_(excerpt), json_(json) {}

  void write(const EmbeddedLinks& links) {
    const Outline& outline = shown_.outline();
    write_layout(timeline_, outline, json_.begin_object().key("layout"));
    if (excerpt_ != nullptr) write_excerpt();
    json_.key("levels").begin_array();
    for (const timeline::Row& row : outline.rows) write_row(row);
    json_.end_array().key("counters").begin_array();
    for (const NamedCounter* counter : outline.counters) write_counter(counter->values);
    json_.end_array().key("strings").begin_array();
    for (StringId id = 0; id < strings_.size(); ++id) json_.string(strings_[id]);
    json_.end_array().key("links").begin_object();
    for (const std::string& name : links.names) write_link(link_named(name), links.filter);
    json_.end_object().end_object();
  }

 private:
  // Each row's events, as differences from the id before.
  void write_link(const RowLink& link, const Filter& filter) {
    json_.key(link.name).begin_object();
    for (const auto& [row, ids] : events_by_row(timeline_.events(), link, filter, &is_written_)) {
      json_.key(row).begin_array();
      for (EventId previous = 0; const EventId id : ids)
        json_.integer(id - std::exchange(previous, id));
      json_.end_array();
    }
    json_.end_object();
  }

  void write_excerpt() {
    json_.key("excerpt").begin_object().key("steps").begin_array();
    for (const std::int64_t step : excerpt_->steps) json_.integer(step);
    json_.end_array().key("opening").begin_array().number(excerpt_->opening.start);
    json_.number(excerpt_->opening.end).end_array().key("windows").begin_array();
    for (const auto& [participant, windows] : excerpt_->windows) {
      for (const Span& window : windows) {
        json_.begin_array()
            .integer(participant)
            .number(window.start)
            .number(window.end)
            .end_array();
      }
    }
    json_.end_array().end_object();
  }

  std::vector<EventId> kept_in(const Level& level, std::uint32_t participant) const {
    std::vector<EventId> kept;
    std::uint32_t next = 0;
    for (const Span& window :
         excerpt_ == nullptr ? std::vector{timeline_.span()} : excerpt_->windows.at(participant)) {
      const auto [first, last] = level.within(window);
      for (next = std::max(next, first); next < last; ++next) {
        if (shown_.has(level.id(next))) kept.push_back(level.id(next));
      }
    }
    return kept;
  }

  void write_row(const timeline::Row& row) {
    std::vector<std::vector<EventId>> levels;
    HashMap<EventId, std::vector<Span>> own;
    for (std::uint32_t i = 0; i < row.levels; ++i) {
      levels.push_back(kept_in(*shown_.levels()[row.first_level + i], row.participant));
      for (const EventId id : levels.back()) own[id];
    }
    for (const Strand* strand : row.strands) {
      for_each_own_span(*strand, [&](EventIndex index, Span span) {
        const auto kept = own.find(strand->first + index);
        if (kept != own.end()) kept.value().push_back(span);
      });
    }
    for (const std::vector<EventId>& level : levels) {
      json_.begin_array();
      for (const EventId id : level) write_record(id, own.at(id));
      json_.end_array();
    }
  }

  void write_text(std::string_view text) { json_.integer(strings_.intern(text)); }

  // The fields of `Record` in the page, in order.
  void write_record(EventId id, const std::vector<Span>& own) {
    const Event event = timeline_.events()[id];
    const StringPool& strings = event.profile().strings;
    const Op op = event.op() == kNone ? Op{} : event.profile().ops[event.op()];
    is_written_[id] = true;
    json_.begin_array().integer(id);
    json_.microseconds(event.profile().drawn_offset() + event.track().start[event.index]);
    json_.microseconds(event.track().duration[event.index])
        .integer(run_.appearance().colour(event));
    for (const std::string_view text :
         {run_.appearance().caption(event), strings[event.label().name],
          name_of(event.label().kind), strings[op.name], strings[op.type]}) {
      write_text(text);
    }
    write_text(json_text([&](JsonWriter& json) { write_arguments(event, json); }));
    const std::optional<std::int64_t> step = step_of(event);
    step ? json_.integer(*step) : json_.null();
    json_.begin_array();
    for (const Arrow& arrow : run_.arrows().leaving(id)) {
      if (!shown_.has(arrow.to)) continue;
      json_.integer(arrow.to);
      write_text(arrow.label);
    }
    json_.end_array();
    write_own(event, own);
    json_.end_array();
  }

  // False for an event with no self time, true where that is all of it, else starts and ends.
  void write_own(const Event& event, const std::vector<Span>& own) {
    if (!is_counted(event) || own == std::vector{event.span()}) {
      json_.boolean(is_counted(event));
      return;
    }
    json_.begin_array();
    for (const Span& span : own) json_.number(span.start).number(span.end);
    json_.end_array();
  }

  void write_counter(const Counter& counter) {
    const bool is_exact =
        excerpt_ == nullptr || counter.size() <= kMostExactSamples / timeline_.counters().size();
    json_.begin_array();
    for (const CounterPoint& point : counter.points(
             timeline_.span(), is_exact ? 0 : timeline_.span().length() / kCounterBuckets)) {
      json_.number(point.time_us).number(point.highest).number(point.last);
    }
    json_.end_array();
  }

  const OpenRun& run_;
  const Timeline& timeline_;
  const ShownPart& shown_;
  const Excerpt* excerpt_;
  JsonWriter& json_;
  StringPool strings_;
  std::vector<bool> is_written_ = std::vector<bool>(timeline_.events().size());
};

}  // namespace

void write_embedded_timeline(const OpenRun& run, const ShownPart& shown, const Excerpt* excerpt,
                             const EmbeddedLinks& links, JsonWriter& json) {
  EmbeddedWriter(run, shown, excerpt, json).write(links);
}

}  // namespace opscope::server
