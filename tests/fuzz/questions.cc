#include "fuzz/questions.h"

#include <numeric>

#include "app/server/open_run.h"
#include "app/server/timeline_json.h"
#include "base/io/output.h"
#include "base/text/json_writer.h"
#include "base/text/text.h"
#include "export/chrome_trace.h"
#include "session/diff_runs.h"
#include "session/registry.h"
#include "sql/sql.h"
#include "timeline/excerpt.h"
#include "timeline/totals.h"

namespace opscope::fuzz {
namespace {

Request any_request(const Analysis& analysis, Choices& choices) {
  static const std::vector<Options> kVariants{
      {},
      {{"at", "1us"}, {"speedup", "inf"}, {"buckets", "3"}},
      {{"without", "input,compile,eager,communication,copies,sync,launch,stalls"}},
      {{"match", "a"}},
      {{"steps", "1:2"}},
      {{"devices", "GPU"}}};
  Options given = choices.below(2) == 0 ? Options() : choices.among(kVariants);
  for (const OptionSpec& spec : analysis.options) {
    if (!spec.choices.empty()) given[spec.name] = choices.among(spec.choices);
  }
  return make_request(analysis, given);
}

void check_model(const Profile& profile) {
  for (const Track& track : profile.tracks) {
    require(std::ranges::is_sorted(track.start), "events are in start order");
    require(track.size() == 0 || std::ranges::min(track.duration) >= Duration(),
            "no duration is negative");
  }
  Duration previous_end = Duration::min();
  for (const Step& step : profile.steps) {
    require(previous_end <= step.time.start && step.time.start <= step.time.end,
            "steps are in order and apart");
    previous_end = step.time.end;
  }
}

void export_trace(const LoadedRun& run, Choices& choices) {
  StringOutput output;
  write_chrome_trace(
      run.profiles(),
      {.show_memory = true, .op_time = static_cast<TraceOptions::OpTime>(choices.below(3))},
      output);
  require_json(output.text());
}

std::vector<std::uint32_t> first_numbers(size_t count) {
  std::vector<std::uint32_t> numbers(std::min(count, server::kMostLinesInWindow));
  std::iota(numbers.begin(), numbers.end(), 0);
  return numbers;
}

void browse_timeline(const server::OpenRun& run, Choices& choices) {
  const timeline::Timeline& timeline = run.timeline();
  timeline::Span span = timeline.span();
  span.end = span.start + std::max(span.length() / choices.among(std::array{1.0, 7.0}), 1.0);
  require_json(server::window_json(run, {.span = span,
                                         .pixels = choices.among(std::array{3.0, 500.0}),
                                         .levels = first_numbers(timeline.levels().size()),
                                         .counters = first_numbers(timeline.counters().size()),
                                         .query = {.text = "a"}}));
  totals_within(timeline, span, first_numbers(timeline.rows().size()));
  choose_excerpt(timeline, timeline.hosts(), 20, {{.span = span}});

  StringOutput output;
  JsonWriter json(output);
  server::write_layout(timeline, server::Outline::of(timeline, {}), json.begin_array());
  for (int i = 0; i < 4 && timeline.events().size() > 0; ++i) {
    const auto id = static_cast<timeline::EventId>(choices.below(timeline.events().size()));
    server::write_event(run, id, true, json);
  }
  json.end_array().flush();
  require_json(output.text());
}

void query_model(const LoadedRun& run, Choices& choices) {
  for (const std::string table : {"events", "arguments", "tracks", "allocations", "counters"}) {
    if (choices.one_in(3)) run_sql(run.run(), "SELECT * FROM " + table);
  }
}

// As `serve` and the Python package do, with every detail.
void question_open_run(const ChosenRun& chosen, Choices& choices) {
  std::optional<server::OpenRun> run;
  try {
    run.emplace(chosen, false, nullptr);
  } catch (const Error& error) {
    require(contains(error.what(), kInputName), "a refusal names the file");
    return;
  }
  const LoadedRun& loaded = run->loaded();
  for (const Profile& profile : loaded.profiles()) check_model(profile);
  for (const Analysis& analysis : analyses()) {
    if (!choices.one_in(analyses().size())) continue;
    attempt([&] { render(loaded.analyse(analysis, any_request(analysis, choices)), choices); });
  }
  if (choices.one_in(16))
    attempt([&] { render(diff_runs({&loaded.run(), 1}, {&loaded.run(), 1}, {}, {}), choices); });
  if (choices.one_in(6)) export_trace(loaded, choices);
  if (choices.one_in(6)) browse_timeline(*run, choices);
  if (choices.one_in(24)) query_model(loaded, choices);
}

// As a command does, which reads only what it needs.
void question_files(const ChosenRun& chosen, Choices& choices) {
  const Analysis& analysis = choices.among(analyses());
  attempt([&] { render(analyse(analysis, any_request(analysis, choices), chosen), choices); });
}

}  // namespace

ChosenRun run_of(const RunFile& file) {
  const RunListing listing{"run", file.source.path, 1};
  return {.run = {.name = listing.name, .path = listing.path, .files = {file}},
          .listing = listing,
          .all = {listing}};
}

void read_and_question(const RunFile& file, Choices& choices) {
  ChosenRun chosen = run_of(file);
  question_open_run(chosen, choices);
  if (!choices.one_in(8)) return;
  // Twice over, as the next step or as another rank, so that facts merge.
  chosen.run.files.push_back(file);
  chosen.run.files.back().participant = static_cast<std::uint32_t>(choices.below(2));
  question_files(chosen, choices);
}

}  // namespace opscope::fuzz
