#include "features/steps/steps.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/roofline/roofline_facts.h"
#include "features/steps/idle_facts.h"
#include "features/steps/kinds_table.h"
#include "features/steps/rank_waits.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

// Beyond this gap between the two, the mean alone would mislead.
constexpr double kNotableMedianGap = 0.1;

constexpr double kLeastShownShare = 0.0005;

struct PartText {
  std::string_view heading;
  std::string_view meaning;
};

constexpr std::array<PartText, kParts.size()> kPartTexts{{
    {"compute", "A kernel ran"},
    {"comm", "Else, a collective ran"},
    {"copy", "Else, a copy or memset ran"},
    {"profiler", "The part of other_us in which the profiler did its own work"},
    {"loading", "The part of other_us in which CUDA loaded a kernel for its first use"},
    {"input", "Else, the program waited for its next batch"},
    {"compile", "Else, the host traced or compiled"},
    {"queued", "The part of other_us in which the next work was launched, and had not started"},
    {"host", "Else, the host ran an op or other code of the framework's"},
    {"other", "The rest: Python, what is not traced, and the next three"},
}};

const PartText& text_of(Part part) { return kPartTexts[static_cast<size_t>(part)]; }

TableSchema steps_schema(bool per_device) {
  TableSchema schema{
      per_device ? "device_steps" : "steps",
      per_device ? "Each step's parts on each device"
                 : "Each step's parts, averaged over the devices that work",
      {{"host", Unit::kText, "Its machine"},
       {"rank", Unit::kId, "Its rank"},
       {"step", Unit::kId, "The program's own number, or a count from 0"},
       {"inferred", Unit::kFlag, "Whether it was found without a marker"},
       {"start_us", Unit::kMicroseconds, "Since the first event of its host or rank"},
       {"duration_us", Unit::kMicroseconds, "The sum of the next seven"}}};
  if (per_device)
    schema.columns.insert(schema.columns.begin() + 2, {"device", Unit::kText, "The device"});
  for (const Part part : kParts) {
    schema.columns.push_back(
        {column_of(part), Unit::kMicroseconds, std::string(text_of(part).meaning)});
  }
  schema.columns.insert(schema.columns.end(),
                        {{"file", Unit::kId, "Its file's number"},
                         {"kind", Unit::kText, "train, eval, prefill, decode or mixed"},
                         {"tokens", Unit::kCount,
                          "What a serving step processes: prompts' tokens, and one for each "
                          "request that it decodes"}});
  return schema;
}

Table steps_table(const std::vector<StepRow>& steps, bool per_device) {
  Table table{steps_schema(per_device)};
  for (const StepRow& step : steps) {
    Row row{text_or_null(per_device ? step.host : step.participant.host),
            step.participant.rank,
            step.number,
            step.inferred,
            step.place.start,
            step.place.length()};
    if (per_device) row.insert(row.begin() + 2, step.device);
    Parts parts = step.parts;
    parts[Part::kOther] += parts[Part::kQueued] + parts[Part::kLoading] + parts[Part::kProfiler];
    for (const Part part : kParts) row.emplace_back(parts[part]);
    row.insert(row.end(), {step.place.file, text_or_null(name_of(step.kind)), step.tokens});
    table.rows.push_back(std::move(row));
  }
  return table;
}

Table breakdown_table(const StepSummary& summary, const std::string& accelerator) {
  std::array parts = kParts;
  std::ranges::stable_sort(parts, {}, [&](Part part) { return -summary.mean[part]; });
  Table table{breakdown_schema()};
  for (const Part part : parts) {
    if (summary.mean[part] == Duration()) continue;
    table.rows.push_back(
        {name_of(part), label_of(part, accelerator), summary.mean[part], summary.share_of(part)});
  }
  return table;
}

std::string headline(const StepSummary& summary, const std::string& kinds,
                     const std::string& accelerator) {
  const std::string mean = format_duration(summary.duration());
  std::string text;
  if (summary.steps == 0) {
    text = fmt::format("The profile spans {}, with no steps to be seen.", mean);
  } else if (!kinds.empty()) {
    text = kinds;
  } else if (summary.steps == 1) {
    text = fmt::format("The step takes {}.", mean);
  } else if (format_duration(summary.shortest) == format_duration(summary.longest)) {
    text = fmt::format("A step takes {}.", mean);
  } else {
    const bool is_skewed =
        std::abs(share(summary.median, summary.duration()) - 1) > kNotableMedianGap;
    text = fmt::format("A step takes {}{} ({} to {}{}).", mean, is_skewed ? " on average" : "",
                       format_duration(summary.shortest), format_duration(summary.longest),
                       is_skewed ? "; median " + format_duration(summary.median) : "");
  }
  if (accelerator.empty()) return text;
  return fmt::format("{} The {} works for {} of {}.", text, accelerator,
                     format_share(share(summary.mean.device_work(), summary.duration())),
                     kinds.empty() ? "it" : "the steps' time");
}

TableView steps_view() {
  TableView view{"Steps",
                 "steps",
                 {{"host", "host", kIfVaries},
                  {"rank", "rank", kIfVaries},
                  {"step", "step"},
                  {"kind", "kind", kIfVaries},
                  {"tokens", "tokens"},
                  {"start_us", "start", kIfRoom},
                  {"duration_us", "duration"},
                  {"duration_us", "", kAsBar}}};
  for (const Part part : kParts) {
    view.columns.push_back({column_of(part), std::string(text_of(part).heading), kIfNotZero});
    if (part == Part::kOther) break;
  }
  return view;
}

TableView idle_view() {
  return {"Why the device is idle",
          "idle",
          {{"host", "host", kIfVaries},
           {"rank", "rank", kIfVaries},
           {"device", "device"},
           {"cause", "cause"},
           {"total_us", "idle"},
           {"total_share", "of steps"},
           {"total_share", "", kAsBar},
           {"meaning", "the host was", kIfRoom}}};
}

TableView ranks_view() {
  return {"Who waits for whom, in a step",
          "ranks",
          {{"host", "host", kIfVaries},
           {"rank", "rank", kIfVaries},
           {"device", "device", kIfVaries},
           {"step_us", "step"},
           {"communication_us", "in collectives"},
           {"exposed_us", "exposed"},
           {"waiting_us", "waits"},
           {"holding_up_us", "holds others up"}}};
}

Result present_steps(const Context& context) {
  const auto& facts = context.facts.get<StepFacts>();
  Result result{.tables = {steps_table(facts.steps, false), steps_table(facts.device_steps, true),
                           idle_table(context.facts.get<IdleFacts>()),
                           ranks_table(RankWaits::of(Matching(context.facts.get<JobFacts>())))},
                .layout = {run_heading(context)}};
  add_step_overview(context, result);
  result.layout.insert(result.layout.end(),
                       {steps_view(), idle_view(), ranks_view(), FindingList{}});
  if (facts.steps.empty() || facts.summary().inferred) {
    result.layout.emplace_back(Paragraph{
        fmt::format(
            "{} To mark steps, use tf.profiler.experimental.Trace(\"train\", step_num=i, _r=1), "
            "jax.profiler.StepTraceAnnotation(\"train\", step_num=i), or PyTorch's schedule and "
            "prof.step().",
            facts.steps.empty()
                ? "This profile has no step markers, and no loop that holds its work."
                : "This profile has no step markers, so its steps are inferred."),
        Paragraph::Style::kQuiet});
  }
  return result;
}

}  // namespace

TableSchema summary_schema() {
  return {"summary",
          "The run in one row; with no steps, the times are of its whole span",
          {{"run", Unit::kText, "Its name"},
           {"framework", Unit::kText, "The framework that ran"},
           {"participants", Unit::kCount, "Its hosts or ranks"},
           {"accelerator", Unit::kText, "GPU or TPU"},
           {"steps", Unit::kCount, "Steps over all hosts or ranks"},
           {"inferred", Unit::kFlag, "Whether they were found without markers"},
           {"mean_us", Unit::kMicroseconds, "The mean step"},
           {"median_us", Unit::kMicroseconds, "The median step"},
           {"min_us", Unit::kMicroseconds, "The shortest step"},
           {"max_us", Unit::kMicroseconds, "The longest step"},
           {"device_share", Unit::kShare, "How much of a step the accelerator works"},
           {"headline", Unit::kText, "The same in words"},
           {"flops_share", Unit::kShare,
            "A step's counted FLOPs over the devices' peak, if most are counted"}}};
}

TableSchema breakdown_schema() {
  return {"breakdown",
          "The parts of the mean step, largest first",
          {{"part", Unit::kText, "As in the columns of steps, without _us"},
           {"label", Unit::kText, "The same in words"},
           {"mean_us", Unit::kMicroseconds, "Its mean time"},
           {"mean_share", Unit::kShare, "Its share of the step"}}};
}

void add_step_overview(const Context& context, Result& result) {
  const auto& inventory = context.facts.get<Inventory>();
  const auto& facts = context.facts.get<StepFacts>();
  const StepSummary summary = facts.summary();
  const std::string accelerator = inventory.accelerator();
  const std::string kinds = describe_kinds(facts);
  const std::optional<double> flops_share = context.facts.get<RooflineFacts>().flops_share();
  const std::string sentence =
      headline(summary, kinds, accelerator) +
      (flops_share
           ? fmt::format(" Its matrix math reaches {} of the peak.", format_share(*flops_share))
           : "");
  result.tables.push_back(
      {summary_schema(),
       {{context.run.name, text_or_null(name_of(inventory.framework())), inventory.participants(),
         text_or_null(accelerator), summary.steps, summary.steps > 0 ? summary.inferred : Cell(),
         summary.duration(), summary.median, summary.shortest, summary.longest,
         accelerator.empty() ? Cell() : share(summary.mean.device_work(), summary.duration()),
         sentence, flops_share}}});
  result.tables.push_back(breakdown_table(summary, accelerator));
  result.tables.push_back(step_kinds_table(facts));
  result.layout.emplace_back(Paragraph{sentence, Paragraph::Style::kStrong});
  if (!kinds.empty()) result.layout.emplace_back(step_kinds_view());
  if (std::ranges::count(facts.steps, StepKind::kPrefill, &StepRow::kind) > 0) {
    result.layout.emplace_back(
        Paragraph{"Apart from queueing, a prefill is the time to the first token, and a decode "
                  "step the time for each one after.",
                  Paragraph::Style::kQuiet});
  }
  result.layout.emplace_back(TableView{
      .table = "breakdown",
      .columns = {{"label", ""}, {"mean_share", "", kAsBar}, {"mean_us", ""}, {"mean_share", ""}},
      .top = std::ranges::count_if(
          kParts, [&](Part part) { return summary.share_of(part) >= kLeastShownShare; })});
}

Analysis steps_analysis() {
  return {.name = "steps",
          .summary = "Where does a step go, and why is the device idle?",
          .tables = {steps_schema(false), steps_schema(true), idle_schema(), ranks_schema(),
                     summary_schema(), breakdown_schema(), step_kinds_schema()},
          .uses_match = false,
          .needs =
              [](const Options&) { return needs<StepFacts, IdleFacts, JobFacts, RooflineFacts>(); },
          .present = present_steps,
          .advisors = {eager_ops_advisor(), slow_copies_advisor(), device_copies_advisor(),
                       host_sync_advisor(), launch_bound_advisor(), device_idle_advisor(),
                       queued_work_advisor(), slow_kernels_advisor(), slow_python_advisor()}};
}

}  // namespace opscope
