#include "features/python/python_facts.h"

#include <fmt/format.h>

#include "derive/activity/activity.h"
#include "derive/activity/python_time.h"
#include "features/entries_by.h"

namespace opscope {
namespace {

// The share of `time` in which the mean device had no work, and none queued.
Duration exposed_part(const Activity& activity, Interval time) {
  WideDuration hidden{};
  for (const Activity::OnDevice& device : activity.devices) {
    hidden += device.busy.length_within(time) + device.queued.length_within(time);
  }
  return time.length() - narrow(hidden / std::max<std::int64_t>(std::ssize(activity.devices), 1));
}

// On a device, a step's end lies after the host has gone on. Time then goes to where it is lost.
void add_to_steps(const Selection& selection, const std::vector<Interval>& windows,
                  const PythonTime::Piece& piece, std::string_view source, PythonFacts& facts) {
  const auto& activity = selection.shared<Activity>();
  for (auto window = std::ranges::upper_bound(windows, piece.time.start, {}, &Interval::end);
       window != windows.end() && window->start < piece.time.end; ++window) {
    const Interval time{std::max(piece.time.start, window->start),
                        std::min(piece.time.end, window->end)};
    PythonFacts::Spent& spent = facts.steps[window - windows.begin()].lines[std::string(source)];
    const Duration in_input = activity.input.length_within(time);
    spent.all += time.length();
    spent.in_input += in_input;
    spent.elsewhere += std::max(exposed_part(activity, time) - in_input, Duration());
  }
}

}  // namespace

void PythonFacts::Line::merge(const Line& other) {
  total += other.total;
  longest.keep_longer(other.longest);
  if (longest == other.longest) callee = other.callee;
}

PythonFacts PythonFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  const std::vector<Interval> windows = selection.windows();
  PythonFacts facts;
  for (const Interval& window : windows)
    facts.steps.push_back({profile.participant, selection.place_of(window)});
  const IntervalSet in_steps = IntervalSet::of(windows);
  const Interval priced = selection.shared<Activity>().priced_time(profile);
  const auto& [sites, pieces] = selection.shared<PythonTime>();
  std::vector<Line*> lines(sites.size());
  for (PythonTime::Piece piece : pieces) {
    const auto& [source, function, callee, cause] = sites[piece.site];
    const Duration time =
        selection.request().filter.steps ? in_steps.length_within(piece.time) : piece.time.length();
    if (time <= Duration() || (source.empty() && cause != PythonCause::kGc)) continue;
    Line*& line = lines[piece.site];
    if (line == nullptr) line = &facts.lines[{std::string(source), std::string(function), cause}];
    line->total += time;
    if (piece.time.length() > line->longest.length()) {
      line->longest = selection.place_of(piece.time, piece.track);
      line->callee = callee;
    }
    piece.time = {std::max(piece.time.start, priced.start), std::min(piece.time.end, priced.end)};
    if (piece.stands_out && piece.time.start < piece.time.end)
      add_to_steps(selection, windows, piece, source, facts);
  }
  for (const PythonSample& pause : profile.pauses) {
    if (selection.request().filter.steps) break;
    facts.pauses.push_back({pause.phase, std::string(profile.strings[pause.source]),
                            selection.place_of(pause.time, pause.track)});
  }
  std::ranges::sort(facts.pauses);
  return facts;
}

void PythonFacts::merge(PythonFacts&& other) {
  merge_values(lines, std::move(other.lines));
  merge_sorted(steps, std::move(other.steps), &StepLines::order);
  merge_sorted(pauses, std::move(other.pauses));
}

const std::pair<const PythonFacts::Key, PythonFacts::Line>& PythonFacts::main_entry(
    const std::string& source) const {
  auto best = lines.lower_bound({source});
  for (auto each = best; each != lines.end() && each->first.source == source; ++each) {
    if (each->second.total > best->second.total) best = each;
  }
  return *best;
}

std::string PythonFacts::describe(const std::string& source) const {
  if (source.empty()) return "garbage collection";
  const std::string& function = main_entry(source).first.function;
  return function.empty() || function.starts_with('<') ? source
                                                       : fmt::format("{} ({})", source, function);
}

TableSchema python_schema() {
  return {
      "python",
      "The host's time in no op, by the program's own line",
      {{"source", Unit::kText, "The line; null for garbage collection that Python began by itself"},
       {"function", Unit::kText, "The function that it is in"},
       {"cause", Unit::kText, "code, gc or blocked"},
       {"total_us", Unit::kMicroseconds, "Its time"},
       {"total_share", Unit::kShare, "Its share of the time in these rows"},
       {"callee", Unit::kText, "The library function that it called, in its longest stretch"},
       {"file", Unit::kId, "The file of its longest piece"},
       {"track", Unit::kId, "That piece's thread"},
       {"start_us", Unit::kMicroseconds, "Its start"},
       {"end_us", Unit::kMicroseconds, "Its end"}}};
}

Table python_table(const PythonFacts& facts) {
  WideDuration all{};
  for (const auto& [key, line] : facts.lines) all += line.total;
  Table table{python_schema()};
  for (const auto& [key, line] :
       entries_by(facts.lines, [](const auto&, const auto& each) { return -each.total; })) {
    table.rows.push_back({text_or_null(key.source), text_or_null(key.function), name_of(key.cause),
                          line.total, share(line.total, all), text_or_null(line.callee),
                          line.longest.file, line.longest.track, line.longest.start,
                          line.longest.end});
  }
  return table;
}

}  // namespace opscope
