#include "features/input/input.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/input/input_facts.h"
#include "features/inventory.h"
#include "features/steps/step_facts.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

// Below this, a stage is not worth calling the bottleneck of anything.
constexpr double kLeastBottleneckShare = 0.01;

TableSchema stages_schema() {
  return {"stages",
          "The input pipeline, each stage before those that it draws on",
          {{"name", Unit::kText, "The stage; in tf.data, its path from the root"},
           {"count", Unit::kCount, "Elements asked of it"},
           {"self_us", Unit::kMicroseconds, "Its time on all threads, without its inputs' there"},
           {"blocking_us", Unit::kMicroseconds, "How long the model stood waiting for it"},
           {"bottleneck", Unit::kFlag, "Whether it is the stage that blocks most"},
           {"blocking_share", Unit::kShare, "Its blocking time as a share of the steps"},
           {"stage", Unit::kText, "Its short name"},
           {"parent", Unit::kText, "The stage that consumes its elements"},
           {"depth", Unit::kId, "How many stages lie between it and the model"}}};
}

Table stages_table(const InputFacts& facts, WideDuration span) {
  std::vector<std::string_view> names;
  names.reserve(facts.stages.size());
  for (const auto& [name, stage] : facts.stages) names.emplace_back(name);
  // So that "Zip::A" and "Zip[0]::B" both come before "ZipLater".
  std::ranges::sort(names, {}, [](std::string_view name) {
    return replace_all(replace_all(name, "::", "\1"), "[", "\2");
  });
  const std::string bottleneck = facts.bottleneck();
  std::map<std::string_view, int> depths;
  Table table{stages_schema()};
  for (const std::string_view name : names) {
    std::string_view parent = stage_parent(name);
    while (!parent.empty() && !depths.contains(parent)) parent = stage_parent(parent);
    const int depth = depths[name] = parent.empty() ? 0 : depths[parent] + 1;
    const InputFacts::Stage& stage = facts.stages.at(std::string(name));
    const double blocking_share = share(stage.blocking, span);
    table.rows.push_back(
        {name, stage.count > 0 ? Cell(stage.count) : Cell(), stage.self, stage.blocking,
         name == bottleneck && blocking_share >= kLeastBottleneckShare, blocking_share,
         names::kDatasetStages.has(name) ? stage_kind(name) : name, text_or_null(parent), depth});
  }
  return table;
}

std::string_view how_to_record_input(Framework framework) {
  if (framework == Framework::kPyTorch) {
    return "It shows no DataLoader. Start the profiler around the loop that draws the batches, "
           "with ProfilerActivity.CPU.";
  }
  if (framework == Framework::kJax) {
    return "JAX records no input pipeline unless it is tf.data; `opscope steps` shows a slow "
           "loader as time in Python.";
  }
  if (framework == Framework::kTensorFlow1) return "It shows no iterator, queue or feed.";
  return "It shows no tf.data iterator. TensorFlow records the stages from "
         "host_tracer_level=2.";
}

Result present_input(const Context& context) {
  const auto& facts = context.facts.get<InputFacts>();
  const auto& steps = context.facts.get<StepFacts>();
  const StepSummary summary = steps.summary();
  Result result{.tables = {stages_table(facts, summary.duration() * std::ssize(steps.rows()))},
                .layout = {run_heading(context)}};
  if (facts.stages.empty()) {
    result.layout.emplace_back(
        Paragraph{fmt::format("This profile says nothing about input. {}",
                              how_to_record_input(context.facts.get<Inventory>().framework()))});
    return result;
  }
  result.layout.emplace_back(Paragraph{
      fmt::format("{} waits {} for input: {} of its {}.", summary.steps > 0 ? "A step" : "The run",
                  format_duration(summary.mean[Part::kInput]),
                  format_share(summary.share_of(Part::kInput)),
                  format_duration(summary.duration())),
      Paragraph::Style::kStrong});
  result.layout.emplace_back(TableView{"The pipeline, over all steps",
                                       "stages",
                                       {{"stage", "stage", kAsTree},
                                        {"count", "elements"},
                                        {"self_us", "self"},
                                        {"blocking_us", "blocking"},
                                        {"blocking_share", "of steps"},
                                        {"blocking_share", "", kAsBar},
                                        {"bottleneck", "bottleneck", kIfVaries}}});
  result.layout.emplace_back(
      FindingList{facts.has_feeds() ? "" : "Input is not what limits this run."});
  if (facts.has_feeds()) {
    result.layout.emplace_back(Paragraph{
        "A feed's time here is only that of copying it to the device. Python prepares it between "
        "two runs of the session, which TensorFlow 1 does not record: set `opscope steps` beside "
        "a stopwatch, and if they differ, replace feed_dict with tf.data and prefetch().",
        Paragraph::Style::kQuiet});
  }
  return result;
}

}  // namespace

Analysis input_analysis() {
  return {.name = "input",
          .summary = "Is the input pipeline the limit, and which stage?",
          .tables = {stages_schema()},
          .uses_match = false,
          .needs = [](const Options&) { return needs<InputFacts, StepFacts>(); },
          .present = present_input,
          .advisors = {input_bound_advisor()},
          .links = {{"stages", {"stages"}, {"name"}, gather_stages}},
          .has_data =
              [](const Profile& profile) {
                return has_label(profile, {Kind::kIterator, Kind::kInputWait}) ||
                       profile.framework == Framework::kTensorFlow1;
              }};
}

}  // namespace opscope
