#include "features/shapes/shapes.h"

#include <fmt/format.h>
#include <fmt/ranges.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "features/shapes/padding.h"
#include "features/shapes/seen_sizes.h"
#include "features/shapes/shape_facts.h"
#include "result/table_list.h"

namespace opscope {
namespace {

TableSchema episodes_schema() {
  return {"episodes",
          "Each time that an op tried algorithms for a new shape",
          {{"episode", Unit::kId, "Its number"},
           {"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"device", Unit::kText, "The device"},
           {"step", Unit::kId, "The step that it falls in"},
           {"op", Unit::kText, "The op"},
           {"shape", Unit::kText, "Its inputs, where recorded"},
           {"start_us", Unit::kMicroseconds, "When it began"},
           {"duration_us", Unit::kMicroseconds, "From then to the end of its last kernel"},
           {"kernels", Unit::kCount, "Kernels that it ran"},
           {"cost_us", Unit::kMicroseconds,
            "Its duration less a steady run's; null within a compilation"},
           {"steady_us", Unit::kMicroseconds, "The winner's run for real"},
           {"candidates", Unit::kCount, "Timed runs, where kernels have names"},
           {"algorithms", Unit::kText, "The kinds of algorithm tried"},
           {"winner", Unit::kText, "The kind that won"},
           {"winner_kernel", Unit::kText, "The winner's longest kernel"},
           {"found_by", Unit::kText, "markers, kernel_names or host_waits"},
           {"phase", Unit::kText, "warm_up, one_off or churn"}}};
}

TableSchema candidates_schema() {
  return {"candidates",
          "Each timed run within an episode",
          {{"episode", Unit::kId, "The episode"},
           {"algorithm", Unit::kText, "Its kind, going by its kernels' names"},
           {"kernel", Unit::kText, "Its longest kernel"},
           {"kernels", Unit::kCount, "Kernels that it ran"},
           {"total_us", Unit::kMicroseconds, "Their time"}}};
}

TableSchema compilations_schema() {
  return {"compilations",
          "Each time that a function was traced or compiled",
          {{"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"step", Unit::kId, "The step that it falls in"},
           {"name", Unit::kText, "The function"},
           {"kind", Unit::kText, "trace or compile"},
           {"start_us", Unit::kMicroseconds, "When it began"},
           {"duration_us", Unit::kMicroseconds, "How long it took"},
           {"cost_us", Unit::kMicroseconds, "The part within steps that no device work hid"},
           {"phase", Unit::kText, "warm_up, one_off or churn"},
           {"reason", Unit::kText,
            "The guard that failed or the argument that changed, if `record` saw it"},
           {"source", Unit::kText, "The line of that"}}};
}

std::vector<TableSchema> shapes_schemas() {
  std::vector<TableSchema> schemas{episodes_schema(), candidates_schema(), compilations_schema()};
  std::ranges::move(padding_schemas(), std::back_inserter(schemas));
  return schemas;
}

std::string algorithms_tried(const ShapeFacts::Episode& episode) {
  std::vector<std::string> kinds;
  for (const ShapeFacts::Candidate& candidate : episode.candidates) {
    if (!candidate.algorithm.empty() && std::ranges::count(kinds, candidate.algorithm) == 0) {
      kinds.push_back(candidate.algorithm);
    }
  }
  return join(kinds, ", ");
}

void fill_episodes(const ShapeFacts& facts, const Recurrence& recurrence, Table& episodes,
                   Table& candidates) {
  for (size_t i = 0; i < facts.episodes.size(); ++i) {
    const ShapeFacts::Episode& episode = facts.episodes[i];
    const bool has_names = episode.has_markers || !episode.candidates.empty();
    const WideDuration duration = episode.place.length();
    episodes.rows.push_back(
        {i, text_or_null(episode.participant.host), episode.participant.rank, episode.device,
         episode.step, episode.name, text_or_null(episode.shape), episode.place.start, duration,
         episode.kernels, episode.is_in_compilation ? Cell() : Cell(duration - episode.steady),
         episode.steady > Duration() ? Cell(episode.steady) : Cell(),
         has_names ? Cell(episode.candidates.size()) : Cell(),
         text_or_null(algorithms_tried(episode)), text_or_null(episode.winner.algorithm),
         text_or_null(episode.winner.kernel),
         episode.has_markers ? "markers" : (has_names ? "kernel_names" : "host_waits"),
         name_of(recurrence.phases[i])});
    for (const ShapeFacts::Candidate& candidate : episode.candidates) {
      candidates.rows.push_back({i, text_or_null(candidate.algorithm), candidate.kernel,
                                 candidate.kernels, candidate.time});
    }
  }
}

void fill_compilations(const ShapeFacts& facts, const Recurrence& recurrence, Table& table) {
  for (size_t i = 0; i < facts.compilations.size(); ++i) {
    const ShapeFacts::Compilation& each = facts.compilations[i];
    table.rows.push_back({text_or_null(each.participant.host), each.participant.rank, each.step,
                          each.name, each.is_trace ? "trace" : "compile", each.place.start,
                          each.place.length(), each.added, name_of(recurrence.phases[i]),
                          each.cause ? each.cause->reason : Cell(),
                          text_or_null(each.cause ? each.cause->source : "")});
  }
}

std::string shapes_headline(const ShapeFacts& facts, WideDuration lost, const StepFacts& steps) {
  const auto traces =
      std::ranges::count(facts.compilations, true, &ShapeFacts::Compilation::is_trace);
  std::vector<std::string> parts;
  for (const auto& [count, noun] :
       {std::pair(std::ssize(facts.episodes), "tuning episode"), std::pair(traces, "trace"),
        std::pair(std::ssize(facts.compilations) - traces, "compilation")}) {
    if (count > 0) parts.push_back(count_of(count, noun));
  }
  if (parts.empty()) return "Nothing is tuned, traced or compiled in this profile.";
  return fmt::format(
      "Tuning, tracing and compiling cost {}, or {} of the {}: {}.", format_duration(lost),
      format_share(share(lost, steps.summary().duration() * std::ssize(steps.rows()))),
      steps.steps.empty() ? "recorded time" : "time within steps", join(parts, ", "));
}

void add_shapes_views(Result& result) {
  using enum ViewColumn::Show;
  result.layout.emplace_back(TableView{"Tuning episodes",
                                       "episodes",
                                       {{"host", "host", kIfVaries},
                                        {"rank", "rank", kIfVaries},
                                        {"device", "device", kIfVaries},
                                        {"step", "step", kIfVaries},
                                        {"op", "op"},
                                        {"cost_us", "cost"},
                                        {"steady_us", "steady"},
                                        {"candidates", "tried"},
                                        {"winner", "winner"},
                                        {"phase", "phase", kIfVaries},
                                        {"shape", "shape", kIfRoom},
                                        {"kernels", "kernels", kIfRoom},
                                        {"algorithms", "algorithms", kIfRoom}}});
  result.layout.emplace_back(TableView{"Traces and compilations",
                                       "compilations",
                                       {{"host", "host", kIfVaries},
                                        {"rank", "rank", kIfVaries},
                                        {"step", "step"},
                                        {"name", "function"},
                                        {"kind", "kind"},
                                        {"start_us", "start"},
                                        {"duration_us", "duration"},
                                        {"phase", "phase", kIfVaries},
                                        {"source", "line", kIfRoom},
                                        {"reason", "reason", kIfRoom}}});
  result.layout.emplace_back(FindingList{});
}

void plan_for_seen_sizes(const Context& context, bool shapes_cost_time, Result& result) {
  if (const auto* seen = context.facts.get<SeenSizes>().most_seen()) {
    const auto& [input, counts] = *seen;
    const std::string origin = fmt::format(
        "The input of {} varies from step to step, along {} {}. A profile sees few of a data "
        "set's sizes: --sizes FILE plans for all of them.",
        input.op, input.axes.size() > 1 ? "axes" : "axis", fmt::join(input.axes, " and "));
    // Sizes that cost nothing are best left as they are.
    const Options& options = context.request.options;
    if (!shapes_cost_time && !kBuckets.in(options)) {
      result.layout.emplace_back(
          Paragraph{fmt::format("The input of {} has {}, at no recurring cost. --buckets N plans "
                                "padding all the same.",
                                printable(input.op), count_of(std::ssize(counts), "size")),
                    Paragraph::Style::kQuiet});
      return;
    }
    add_padding_plan({origin, counts, static_cast<int>(input.axes.size()), input.axes}, options,
                     MeasuredRun::of(context.facts), result);
  } else if (shapes_cost_time || kBuckets.in(context.request.options)) {
    result.layout.emplace_back(
        Paragraph{"This profile shows no varying size to plan padding for. Add --sizes FILE, with "
                  "each sample's size on a line. PyTorch records sizes with record_shapes=True.",
                  Paragraph::Style::kQuiet});
  }
}

Result present_shapes(const Context& context) {
  const auto& facts = context.facts.get<ShapeFacts>();
  const auto& steps = context.facts.get<StepFacts>();
  const Recurrence tuning = Recurrence::of_tuning(facts, steps);
  const Recurrence compiling = Recurrence::of_compiling(facts, steps);
  const WideDuration later = tuning.later.added + compiling.later.added;

  Result result{.tables = empty_tables(shapes_schemas()), .layout = {run_heading(context)}};
  fill_episodes(facts, tuning, result.tables[0], result.tables[1]);
  fill_compilations(facts, compiling, result.tables[2]);
  result.layout.emplace_back(Paragraph{
      shapes_headline(facts, tuning.warm_up.added + compiling.warm_up.added + later, steps),
      Paragraph::Style::kStrong});
  add_shapes_views(result);
  if (!context.request.options.contains("sizes")) {
    const auto churns = [](const Recurrence& kind) {
      return kind.later_phase == Recurrence::Phase::kChurn;
    };
    plan_for_seen_sizes(context, churns(tuning) || churns(compiling), result);
  }
  return result;
}

}  // namespace

Analysis shapes_analysis() {
  return {.name = "shapes",
          .summary = "What do autotuning and retracing cost, and how should I pad?",
          .options = padding_options(),
          .tables = shapes_schemas(),
          .uses_match = false,
          .needs = [](const Options&) { return needs<ShapeFacts, SeenSizes, StepFacts>(); },
          .present = present_shapes,
          .advisors = {tuning_advisor(), compiling_advisor()},
          .has_data =
              [](const Profile& profile) {
                return has_label(profile, {Kind::kCompile, Kind::kKernel}) ||
                       std::ranges::any_of(profile.labels, &Label::shapes);
              }};
}

}  // namespace opscope
