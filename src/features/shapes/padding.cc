#include "features/shapes/padding.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "features/shapes/bucket_code.h"
#include "features/shapes/shape_facts.h"
#include "result/table_list.h"

namespace opscope {
namespace {

// Each bucket also holds a compiled program and a half-filled batch, so more are seldom wise.
constexpr int kBucketsTried = 32;
// A mid-sized model and a short run. The plan says so whenever it assumes them.
constexpr double kAssumedShapeUs = 5e6;
constexpr double kAssumedStepUs = 1e5;
constexpr std::int64_t kAssumedRunSteps = 10'000;

constexpr Option kMultipleOf{"multiple-of", "N", "Make every bucket's size a multiple of this",
                             CountValue{1, 1'000'000}};
constexpr Option kExponent{"exponent", "P",
                           "Work grows as the size to this power: 1, or 2 for attention",
                           NumberValue{0.5, 4}};
constexpr Option kShapeCost{"shape-cost", "TIME",
                            "What one new shape costs, as 2s; by default from the profile",
                            TimeValue{}};
constexpr Option kStepTime{"step-time", "TIME",
                           "What a step takes, as 80ms; by default from the profile", TimeValue{}};
constexpr Option kRunSteps{"run-steps", "N", "How many steps the real run has; 10000 unless told",
                           CountValue{1, 1'000'000'000'000}};
constexpr Option kFramework{"framework", "", "Whose code to print",
                            ChoiceValue{"auto,tensorflow,jax,pytorch"}, "auto"};

struct PaddingOptions {
  std::optional<int> buckets;
  std::int64_t multiple = 1;
  double exponent = 1;
  std::optional<double> shape_us;
  std::optional<double> step_us;
  std::optional<std::int64_t> run_steps;
};

PaddingOptions parse_padding_options(const Options& options) {
  const auto in_us = [](std::optional<Duration> time) {
    return time ? std::optional(to_microseconds(*time)) : std::nullopt;
  };
  return {kBuckets.in(options),
          kMultipleOf.in(options).value_or(1),
          kExponent.in(options).value_or(1),
          in_us(kShapeCost.in(options)),
          in_us(kStepTime.in(options)),
          kRunSteps.in(options)};
}

Framework framework_to_write(const Options& options, const MeasuredRun& run) {
  const std::string name = *kFramework.in(options);
  if (name == "pytorch") return Framework::kPyTorch;
  if (name == "jax") return Framework::kJax;
  const bool is_known = name != "tensorflow" && run.framework != Framework::kUnknown;
  return is_known ? run.framework : Framework::kTensorFlow;
}

std::vector<int> axes_to_pad(const SizesToPad& sizes, Framework framework) {
  if (!sizes.axes.empty()) return sizes.axes;
  if (sizes.dimensions == 1) return {1};
  return framework == Framework::kPyTorch ? std::vector{2, 3} : std::vector{1, 2};
}

std::string explain_choice(const PaddingChoice& choice, const PaddingOptions& given,
                           const MeasuredRun& run) {
  const auto source = [](bool is_given, bool is_measured, std::string_view flag) {
    if (is_given) return std::string();
    return fmt::format(" ({}; {})", is_measured ? "measured" : "assumed", flag);
  };
  return fmt::format(
      "The times are for a run of {}{} of {} each{}, and {} for each new shape{}.{}",
      count_of(choice.run_steps, "step"), source(given.run_steps.has_value(), false, "--run-steps"),
      format_microseconds(choice.step_us),
      source(given.step_us.has_value(), run.step_us.has_value(), "--step-time"),
      format_microseconds(choice.shape_us),
      source(given.shape_us.has_value(), run.shape_us.has_value(), "--shape-cost"),
      given.buckets ? "" : " The plan is the one with the least total; --buckets N picks another.");
}

std::string summarise_plan(const SizesToPad& sizes, const PaddingChoice& choice) {
  const BucketPlan& plan = choice.plans[choice.chosen];
  std::string text = fmt::format(
      "Pad {} to {}: padding is then {} of the work", count_of(std::ssize(sizes.counts), "size"),
      count_of(std::ssize(plan.buckets), "bucket"), format_share(plan.total().padding_share()));
  if (choice.chosen == 0) return text + ".";
  return fmt::format("{}, against {} with one fixed size.", text,
                     format_share(choice.plans.front().total().padding_share()));
}

void fill_plan_tables(const SizesToPad& sizes, const PaddingChoice& choice, Table& buckets,
                      Table& tradeoff) {
  const BucketPlan& plan = choice.plans[choice.chosen];
  const auto samples = static_cast<double>(plan.total().samples);
  for (const Bucket& bucket : plan.buckets) {
    buckets.rows.push_back({bucket.size[0], sizes.dimensions > 1 ? Cell(bucket.size[1]) : Cell(),
                            bucket.samples, static_cast<double>(bucket.samples) / samples,
                            bucket.padding_share()});
  }
  for (const BucketPlan& each : choice.plans) {
    tradeoff.rows.push_back(
        {each.buckets.size(), each.total().padding_share(),
         choice.padding_us_per_step(each) * static_cast<double>(choice.run_steps),
         choice.warm_up_us(each), choice.total_us(each), &each == &plan});
  }
}

}  // namespace

MeasuredRun MeasuredRun::of(const Facts& facts) {
  const auto& shapes = facts.get<ShapeFacts>();
  const auto& steps = facts.get<StepFacts>();
  MeasuredRun run{.framework = facts.get<Inventory>().framework()};
  WideDuration lost{};
  for (const Recurrence& kind :
       {Recurrence::of_tuning(shapes, steps), Recurrence::of_compiling(shapes, steps)}) {
    lost += kind.warm_up.added + kind.later.added;
    // The very first shape also pays for loading libraries.
    const Recurrence::Group& group = kind.later.rounds > 0 ? kind.later : kind.warm_up;
    if (group.added <= Duration()) continue;
    run.shape_us = run.shape_us.value_or(0) + to_microseconds(group.added / group.rounds);
  }
  const StepSummary summary = steps.summary();
  if (summary.steps > 1 && summary.duration() > lost / summary.steps) {
    run.step_us = to_microseconds(summary.duration() - lost / summary.steps);
  }
  return run;
}

PaddingChoice PaddingChoice::of(const SizesToPad& sizes, const Options& options,
                                const MeasuredRun& run) {
  const PaddingOptions given = parse_padding_options(options);
  PaddingChoice choice{
      .shape_us = given.shape_us.value_or(run.shape_us.value_or(kAssumedShapeUs)),
      .step_us = given.step_us.value_or(run.step_us.value_or(kAssumedStepUs)),
      .run_steps = given.run_steps.value_or(kAssumedRunSteps),
      .plans = plan_buckets(sizes.counts, {sizes.dimensions, given.multiple, given.exponent},
                            std::max(kBucketsTried, given.buckets.value_or(0)))};
  for (size_t i = 1; i < choice.plans.size(); ++i) {
    const BucketPlan& plan = choice.plans[i];
    if (given.buckets ? std::ssize(plan.buckets) <= *given.buckets
                      : choice.total_us(plan) < choice.total_us(choice.plans[choice.chosen])) {
      choice.chosen = i;
    }
  }
  return choice;
}

double PaddingChoice::padding_us_per_step(const BucketPlan& plan) const {
  const Bucket total = plan.total();
  return step_us * (total.padded_work - total.work) / total.work;
}

double PaddingChoice::warm_up_us(const BucketPlan& plan) const {
  return shape_us * static_cast<double>(plan.buckets.size());
}

double PaddingChoice::total_us(const BucketPlan& plan) const {
  return padding_us_per_step(plan) * static_cast<double>(run_steps) + warm_up_us(plan);
}

std::vector<OptionSpec> padding_options() {
  // SQL takes them in this order, as a table's arguments.
  return {kBuckets, kMultipleOf, kShapeCost, kStepTime, kRunSteps, kFramework, kExponent};
}

std::vector<TableSchema> padding_schemas() {
  return {{"buckets",
           "The sizes to pad to; a sample goes to the first that holds it",
           {{"size", Unit::kId, "The padded size"},
            {"second_size", Unit::kId, "The same in the second dimension, if two vary"},
            {"samples", Unit::kCount, "Samples that it takes; steps, for a profile's sizes"},
            {"samples_share", Unit::kShare, "Those as a share of all"},
            {"padding_share", Unit::kShare, "The share of its work that is padding"}}},
          {"tradeoff",
           "The best plan for each number of buckets",
           {{"buckets", Unit::kCount, "How many"},
            {"padding_share", Unit::kShare, "The share of all work that is padding"},
            {"padding_us", Unit::kMicroseconds, "What padding adds to the run"},
            {"warm_up_us", Unit::kMicroseconds, "Tuning, tracing and compiling for each bucket"},
            {"total_us", Unit::kMicroseconds, "Both together"},
            {"chosen", Unit::kFlag, "Whether this is the plan"}}},
          {"bucket_code",
           "Python that pads to the buckets and warms each one up",
           {{"framework", Unit::kText, "Whose it is"}, {"code", Unit::kText, "A whole module"}}}};
}

void add_padding_plan(const SizesToPad& sizes, const Options& options, const MeasuredRun& run,
                      Result& result) {
  constexpr size_t kRowsPastChosen = 4;
  const PaddingChoice choice = PaddingChoice::of(sizes, options, run);
  const BucketPlan& plan = choice.plans[choice.chosen];
  const Framework framework = framework_to_write(options, run);
  const std::string code = bucket_code(plan, axes_to_pad(sizes, framework), framework);
  fill_plan_tables(sizes, choice, table_named(result.tables, "buckets"),
                   table_named(result.tables, "tradeoff"));
  table_named(result.tables, "bucket_code").rows.push_back({name_of(framework), code});

  std::vector<Block>& layout = result.layout;
  layout.emplace_back(Paragraph{printable(sizes.origin), Paragraph::Style::kQuiet});
  layout.emplace_back(Paragraph{summarise_plan(sizes, choice), Paragraph::Style::kStrong});
  layout.emplace_back(TableView{.title = "Buckets",
                                .table = "buckets",
                                .columns = {{"size", "size"},
                                            {"second_size", "by"},
                                            {"samples", "samples"},
                                            {"samples_share", "", ViewColumn::Show::kAsBar},
                                            {"padding_share", "padding"}},
                                .top = plan.buckets.size()});
  layout.emplace_back(TableView{.title = "More buckets pad less, and take longer to warm up",
                                .table = "tradeoff",
                                .columns = {{"buckets", "buckets"},
                                            {"padding_share", "padding"},
                                            {"padding_share", "", ViewColumn::Show::kAsBar},
                                            {"padding_us", "padding costs"},
                                            {"warm_up_us", "warm-up"},
                                            {"total_us", "total"},
                                            {"chosen", "chosen"}},
                                .top = choice.chosen + 1 + kRowsPastChosen});
  layout.emplace_back(Paragraph{explain_choice(choice, parse_padding_options(options), run),
                                Paragraph::Style::kQuiet});
  layout.emplace_back(Paragraph{fmt::format(
      "For {} (--framework picks another; --code prints this alone). Mask the padding wherever it "
      "would change the result.\n\n  {}",
      name_of(framework), replace_all(trim(code), "\n", "\n  "))});
}

}  // namespace opscope
