#include "features/diff/diff.h"

#include <array>
#include <cmath>
#include <random>

#include "base/error.h"
#include "features/diff/gate.h"
#include "features/diff/statistics.h"
#include "features/inventory.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;
using Values = std::vector<double>;
using Profiles = std::vector<const Profile*>;

Diff diff(const Profiles& before, const Profiles& after, const DiffOptions& options = {},
          const Filter& filter = {}) {
  const Request request{filter};
  const auto reduce = [&](const Profiles& profiles) {
    Needs types = diff_needs();
    types.push_back(fact_type<Inventory>());
    Facts facts;
    for (const Profile* one : profiles) facts.merge(Facts::of(Selection(*one, request), types));
    return facts;
  };
  const std::vector<RunListing> runs{{"a", "a"}, {"b", "b"}};
  return present_diff(std::array{Context{runs, runs[0], request, reduce(before)}},
                      std::array{Context{runs, runs[1], request, reduce(after)}}, options);
}

Diff diff(const Profile& before, const Profile& after, const DiffOptions& options = {}) {
  return diff({&before}, {&after}, options);
}

// Each step runs the ops one after the other, 10 us each.
TestProfile& add_steps(TestProfile& test, const std::vector<int>& lengths_us,
                       const std::vector<std::string>& ops = {}) {
  test.thread("main");
  Duration start{};
  for (const int length : lengths_us) {
    test.step(start, start + (length * 1us));
    Duration at = start;
    for (const std::string& op : ops) {
      test.op(op, at, at + 10us);
      at += 10us;
    }
    start += length * 1us;
  }
  return test;
}

Profile steps(const std::vector<int>& lengths_us, const std::vector<std::string>& ops = {}) {
  TestProfile test;
  return add_steps(test, lengths_us, ops).build();
}

Profile even(int length_us, const std::vector<std::string>& ops = {}) {
  return steps(std::vector(6, length_us), ops);
}

Cell metric(const Result& result, const char* column, const char* name = "step_us") {
  return cell_where(result.table("summary"), "metric", name, column);
}

Cell op(const Result& result, const char* name, const char* column) {
  return cell_where(result.table("op_changes"), "name", name, column);
}

TEST(Diff, RunsOfDifferentLengthsCompareTheirMedianSteps) {
  const Result result =
      diff(steps({100, 101, 99, 100, 100}), steps({120, 121, 119, 120, 120, 121, 119, 120}));

  EXPECT_EQ(metric(result, "before"), 100.0);
  EXPECT_EQ(metric(result, "after"), 120.0);
  EXPECT_EQ(metric(result, "change_share"), 0.2);
  EXPECT_EQ(metric(result, "verdict"), "worse");
  EXPECT_EQ(metric(diff(even(120), even(100)), "verdict"), "better");
}

TEST(Diff, AChangeWithinTheAllowanceForNoiseIsTheSame) {
  const DiffOptions measured = DiffOptions::parse({{"noise", "2%"}});

  EXPECT_EQ(metric(diff(even(1000), even(1019), measured), "verdict"), "same");
  EXPECT_EQ(metric(diff(even(1000), even(1021), measured), "verdict"), "worse");
  EXPECT_EQ(metric(diff(even(1000), even(1090), {.noise = {0.1, 0, 0}}), "verdict"), "same");
}

TEST(Diff, OneRunASideClaimsNoChangeThatWholeRunsCouldMake) {
  const Result result = diff(even(1000), even(1100));

  EXPECT_EQ(metric(result, "verdict"), "unsure");
  EXPECT_THAT(format_cell(metric(result, "headline"), Unit::kText),
              testing::Not(HasSubstr("confidence")));
}

// Steps that are nothing but layers on the CPU.
Profile layers(int count, Duration each) {
  TestProfile test;
  test.thread("main");
  for (int i = 0; i < 6 * count; ++i) {
    if (i % count == 0) test.step(i * each, (i + count) * each);
    test.op("layer:L", i * each, (i + 1) * each);
  }
  return test.build();
}

TEST(Diff, OneRunShowsMoreWorkButNotASlowerCpu) {
  const auto verdict = [](const Profile& after) {
    return metric(diff(layers(20, 100us), after), "verdict");
  };

  EXPECT_EQ(verdict(layers(20, 125us)), "unsure");
  EXPECT_EQ(verdict(layers(25, 100us)), "worse");
  EXPECT_EQ(verdict(layers(25, 85us)), "worse");
  EXPECT_EQ(verdict(layers(16, 100us)), "better");
  EXPECT_EQ(verdict(layers(25, 70us)), "unsure");
  EXPECT_EQ(verdict(layers(20, 150us)), "worse");
}

TEST(Diff, AChangeWithinTheSpreadOfTheStepsIsUnsure) {
  const Result result = diff(steps({80, 120, 100, 70, 130}), steps({90, 140, 115, 85, 150}));

  EXPECT_EQ(metric(result, "verdict"), "unsure");
  EXPECT_LT(metric(result, "change_low_share").number(), 0);
}

TEST(Diff, TwoStepsAreTooFewHoweverLargeTheChange) {
  const Diff result = diff(steps({100, 100}), even(900));

  EXPECT_EQ(metric(result, "verdict"), "unsure");
  EXPECT_EQ(metric(result, "change_low_share"), Cell());
  EXPECT_EQ(metric(diff(steps({100, 100, 100}), even(900)), "verdict"), "worse");
}

TEST(Diff, WarmUpAndItsOpsAreLeftOut) {
  TestProfile cold;
  add_steps(cold, {900, 300, 100, 100, 100, 100}, {"a:A"}).op("autotune:A", 20us, 800us);
  const Profile before = cold.build();

  const Result result = diff(before, even(100, {"a:A"}));
  EXPECT_EQ(cell_where(result.table("compared_runs"), "which", "before", "warm_up_steps"), 2);
  EXPECT_EQ(metric(result, "before", "mean_step_us"), 100.0);
  EXPECT_EQ(result.table("op_changes").rows.size(), 1U);

  EXPECT_EQ(op(diff(before, even(100), {.warm_up = 0}), "autotune", "before_us"), 130.0);
  EXPECT_THROW(diff(before, even(100), {.warm_up = 6}), Error);
}

TEST(Diff, OnlyClearlySlowStepsAtTheStartAreWarmUp) {
  EXPECT_EQ(count_warm_up(Values{109, 100, 100, 100}), 0U);
  EXPECT_EQ(count_warm_up(Values{111, 100, 100, 100}), 1U);
  EXPECT_EQ(count_warm_up(Values{100, 900, 100, 100}), 0U);
  EXPECT_EQ(count_warm_up(Values{130, 100, 100, 80, 100, 120}), 0U);
  EXPECT_EQ(count_warm_up(Values{900}), 0U);
}

TEST(Diff, AnOccasionalSlowStepMovesTheMeanAndNotTheMedian) {
  std::vector<int> lengths(40, 100);
  for (size_t i = 3; i < lengths.size(); i += 4) lengths[i] = 300;
  const Result result = diff(even(100), steps(lengths));

  EXPECT_EQ(metric(result, "verdict"), "same");
  EXPECT_EQ(metric(result, "after", "mean_step_us"), 150.0);
  EXPECT_EQ(metric(result, "verdict", "mean_step_us"), "worse");
}

TEST(Diff, OpsComeGoAndRunMoreOften) {
  const Result result = diff(even(100, {"kept:K", "old:O", "twice:T"}),
                             even(100, {"kept:K", "added:N", "twice:T", "twice:T"}));

  EXPECT_EQ(op(result, "kept", "verdict"), "same");
  EXPECT_EQ(op(result, "old", "presence"), "gone");
  EXPECT_EQ(op(result, "old", "change_us"), -10.0);
  EXPECT_EQ(op(result, "added", "presence"), "new");
  EXPECT_EQ(op(result, "added", "change_share"), Cell());
  EXPECT_EQ(op(result, "twice", "after_us"), 20.0);
  EXPECT_EQ(op(result, "twice", "after_count"), 2.0);
  EXPECT_EQ(op(result, "twice", "verdict"), "worse");
}

TEST(Diff, OpsThatOnlyChangedTheirCountersAreTheSameOps) {
  const Result result = diff(
      even(100, {"net/dense_9/mm:M", "net/dense_10/mm:M", "conv1:C", "fusion.1:F"}),
      even(100,
           {"net_1/dense_2/mm:M", "net_1/dense_3/mm:M", "conv2:C", "fusion.2:F", "fusion.3:F"}));

  EXPECT_EQ(op(result, "net_1/dense_2/mm", "before_name"), "net/dense_9/mm");
  EXPECT_EQ(op(result, "net_1/dense_3/mm", "before_name"), "net/dense_10/mm");
  EXPECT_EQ(op(result, "conv2", "presence"), "new");
  EXPECT_EQ(op(result, "fusion.1", "presence"), "gone");
}

TEST(Diff, APipelinesEpochsAreOneOp) {
  const Result result =
      diff(even(100, {"Repeat[1]::Range", "Repeat[2]::Range"}), even(100, {"Repeat[30]::Range"}));

  EXPECT_EQ(op(result, "Repeat::Range", "presence"), "both");
  EXPECT_EQ(op(result, "Repeat::Range", "before_count"), 2.0);
}

TEST(Diff, ByTypeAddsUpOpsWhateverTheirNames) {
  const Result result = diff(even(100, {"a:M", "b:M"}), even(100, {"c:M"}), {.by = "type"});

  EXPECT_EQ(op(result, "M", "before_us"), 20.0);
  EXPECT_EQ(op(result, "M", "after_us"), 10.0);
}

// One op a step launches two kernels, which run on after the step's marker has ended.
Profile on_gpu(Duration kernel) {
  TestProfile test;
  test.thread("main");
  for (int i = 0; i < 5; ++i) {
    const Duration at = i * 1000us;
    test.step(at, at + 20us).op("mm:MatMul", at, at + 10us).launch(i + 1, at + 1us, at + 2us);
  }
  test.stream("GPU:0");
  for (int i = 0; i < 5; ++i) {
    const Duration at = (i * 1000us) + 30us;
    test.kernel("gemm", at, at + kernel, i + 1);
    test.kernel("bias", at + kernel, at + kernel + 10us, i + 1);
  }
  return test.build();
}

TEST(Diff, DeviceWorkGoesWithTheStepAndOpThatLaunchedIt) {
  const Result result = diff(on_gpu(90us), on_gpu(40us));
  const Table& ops = result.table("op_changes");

  EXPECT_EQ(metric(result, "before", "device_us"), 100.0);
  EXPECT_EQ(metric(result, "after", "device_us"), 50.0);
  EXPECT_EQ(cell_where(ops, "side", "device", "change_us"), -50.0);
  EXPECT_EQ(cell_where(ops, "side", "device", "after_count"), 1.0);
  EXPECT_EQ(cell_where(ops, "side", "host", "change_us"), 0.0);
}

TEST(Diff, RanksThatRunTheSameStepAreOneSampleInAnyOrder) {
  const Profile first = steps({100, 100}, {"a:A", "b:B"});
  Profile second = steps({200, 200}, {"b:B"});
  second.participant = second.file_number = 1;

  const Result result = diff({&first, &second}, {&second, &first});
  EXPECT_EQ(metric(result, "before"), 150.0);
  EXPECT_EQ(metric(result, "verdict"), "unsure");
  for (const char* column : {"before_us", "after_us"}) {
    EXPECT_EQ(op(result, "a", column), 5.0);
    EXPECT_EQ(op(result, "b", column), 10.0);
  }
}

TEST(Diff, StepsThatReuseANumberStayApart) {
  Profile epochs = even(100);
  for (Step& step : epochs.steps) step.number %= 2;

  EXPECT_EQ(cell_where(diff(epochs, even(100)).table("compared_runs"), "which", "before", "steps"),
            6);
}

TEST(Diff, TheFilterOnStepsAppliesToBothRuns) {
  const Profile before = steps({100, 100, 50, 50}, {"a:A"});
  const Profile after = steps({100, 100, 70, 70}, {"a:A"});
  const Result result = diff({&before}, {&after}, {}, {.steps = StepRange{2, 3}});

  EXPECT_EQ(metric(result, "change_share"), 0.4);
  EXPECT_EQ(op(result, "a", "after_us"), 10.0);
}

TEST(Diff, WithoutStepsTheSpansAreComparedButNeverWithAStep) {
  const Profile span = TestProfile().thread("main").op("a:A", 0us, 70us).build();

  EXPECT_EQ(metric(diff(span, span), "before"), 70.0);
  EXPECT_EQ(metric(diff(span, span), "verdict"), "unsure");
  EXPECT_EQ(metric(diff(span, even(100)), "before"), Cell());
  EXPECT_EQ(diff(span, even(100)).warnings.at(0).id, "steps-differ");
}

Profile allocating(std::int64_t bytes) {
  TestProfile test;
  add_steps(test, {100, 100});
  const StringId gpu = test.builder().intern("GPU_0_bfc");
  test.builder().profile().allocations = {
      {.time = 1us,
       .track = 0,
       .allocator = gpu,
       .bytes = bytes,
       .address = 1,
       .in_use_bytes = 500 + bytes},
      {.time = 2us,
       .track = 0,
       .allocator = gpu,
       .bytes = -bytes,
       .address = 1,
       .in_use_bytes = 500},
      {.time = 3us,
       .track = 0,
       .allocator = test.builder().intern("bfc_cpu_allocator_for_gpu"),
       .bytes = 9000}};
  return test.build();
}

TEST(Diff, ThePeakIsTheAcceleratorsWithinTheCapture) {
  const Result result = diff(allocating(500), allocating(1000));

  EXPECT_EQ(metric(result, "before", "peak_bytes"), 1000);
  EXPECT_EQ(metric(result, "after", "peak_bytes"), 1500);
  EXPECT_EQ(metric(result, "verdict", "peak_bytes"), "worse");
  EXPECT_EQ(metric(diff(allocating(500), even(100)), "after", "peak_bytes"), Cell());
}

TEST(Gate, FailsOnlyForARealChangeOverTheLimit) {
  Diff over = diff(even(100), even(131));
  Diff under = diff(even(100), even(130));
  Diff unsure_but_faster = diff(even(100), even(92));
  const Gate gate{.limit = 0.3, .fails_if_unsure = true};

  EXPECT_EQ(gate.apply(over).reason, "step_us rose by 31%, over the limit of 30%");
  EXPECT_EQ(gate.apply(under).kind, Gate::Outcome::kPassed);
  EXPECT_THAT(under.warnings, IsEmpty());
  EXPECT_EQ(Gate{0.01}.apply(unsure_but_faster).kind, Gate::Outcome::kPassed);
}

TEST(Gate, WhatCannotBeJudgedNeverPasses) {
  for (const char* name : {"step_us", "peak_bytes"}) {
    Diff result = diff(steps({100, 100}), steps({100, 100}));

    EXPECT_EQ((Gate{0.05, {name}}.apply(result).kind), Gate::Outcome::kUndecided);
    EXPECT_EQ(result.warnings.at(0).id, "gate-undecided");
    EXPECT_EQ((Gate{0.05, {name}, true}.apply(result).kind), Gate::Outcome::kFailed);
  }
}

TEST(DiffOptions, APercentageNeedsItsSign) {
  EXPECT_EQ(DiffOptions::parse({{"noise", "12.5%"}}).noise.allowance, 0.125);
  for (const char* text : {"0.05", "5", "-1%", "%", "", "nan%", "inf%", "5,5%"}) {
    EXPECT_THROW(DiffOptions::parse({{"noise", text}}), Error) << text;
  }
}

// The share of 2,000 pairs of equal programs whose interval misses zero. Each step keeps `memory`
// of the last one's deviation.
double miss_rate(size_t count, Statistic statistic, double memory) {
  constexpr int kTrials = 2000;
  std::mt19937 random(1);  // NOLINT(*-msc51-cpp,*-msc32-c,*-random-generator-seed)
  std::normal_distribution<double> normal(0, 0.1);
  const auto draw = [&] {
    Values values(count);
    double deviation = normal(random);
    for (double& value : values)
      value = std::exp(deviation = (memory * deviation) + normal(random));
    return values;
  };
  int misses = 0;
  for (int trial = 0; trial < kTrials; ++trial) {
    const EstimatedChange change =
        compare_samples({draw()}, {draw()}, statistic, Confidence::k95, {0, 0, 0});
    if (std::abs(change.difference()) > change.margin) ++misses;
  }
  return static_cast<double>(misses) / kTrials;
}

TEST(DiffStatistics, TheIntervalMissesAtMostOnceInTwentyButNotNever) {
  for (const Statistic statistic : {Statistic::kMedian, Statistic::kMean}) {
    for (const size_t count : {3, 4, 5, 7, 8, 10, 19, 60}) {
      EXPECT_LT(miss_rate(count, statistic, 0), 0.07) << count;
    }
    EXPECT_LT(miss_rate(200, statistic, 0.7), 0.08);
    EXPECT_GT(miss_rate(60, statistic, 0), 0.005);
  }
}

TEST(DiffStatistics, TheIntervalOfMeansIsWelchs) {
  // Each mean has a variance of 0.5, on 8 degrees of freedom in all; t(0.995, 8) is 3.355.
  const EstimatedChange change = compare_samples({{1, 2, 3, 4, 5}}, {{11, 12, 13, 14, 15}},
                                                 Statistic::kMean, Confidence::k99, {0, 0, 0});

  EXPECT_NEAR(change.margin.value_or(0), 3.355, 1e-3);
}

TEST(DiffStatistics, SeveralRunsAreTheSamplesHoweverSteadyTheirSteps) {
  const auto runs = [](const Values& levels) {
    Samples samples;
    for (const double level : levels) samples.emplace_back(50, level);
    return samples;
  };
  const auto compare = [&](const Values& before, const Values& after) {
    return compare_samples(runs(before), runs(after), Statistic::kMedian, Confidence::k95, {});
  };

  // A pooled deviation of 10 on 4 degrees of freedom; t(0.975, 4) is 2.776.
  const EstimatedChange noisy = compare({90, 100, 110}, {110, 120, 130});
  EXPECT_NEAR(noisy.margin.value_or(0), 2.776 * 10 * std::sqrt(2.0 / 3), 0.01);
  EXPECT_EQ(noisy.verdict, Verdict::kUnsure);
  EXPECT_EQ(compare({99, 100, 101}, {105, 106, 107}).verdict, Verdict::kWorse);
  EXPECT_EQ(compare({99, 100, 101}, {80}).verdict, Verdict::kBetter);
}

TEST(Diff, CountsExecutionsAsOpsDoes) {
  const auto instruction = [](const char* name) {
    return LabelSpec{.name = "fusion",
                     .kind = Kind::kKernel,
                     .op_name = "add",
                     .op_type = "add",
                     .instruction = name};
  };
  const Profile profile = TestProfile(Framework::kPyTorch)
                              .thread("main")
                              .step(0us, 100us)
                              .op("aten::linear", 0us, 10us)
                              .op("aten::div", 1us, 9us)
                              .op("aten::div", 2us, 8us)
                              .launch(1, 3us, 4us)
                              .stream("GPU:0")
                              .kernel("div", 10us, 20us, 1)
                              .event(instruction("forward/fusion"), 20us, 30us)
                              .event(instruction("backward/fusion"), 30us, 40us)
                              .build();

  const Table ops = ask("ops", profile, {{"devices", "GPU"}}).table("ops");
  const Table changes = diff({&profile}, {&profile}, {}, {.devices = {"GPU"}}).table("op_changes");
  for (const char* name : {"aten::div", "add"}) {
    EXPECT_EQ(cell_where(ops, "name", name, "count"), Cell(2)) << name;
    EXPECT_EQ(cell_where(changes, "name", name, "before_count"), Cell(2.0)) << name;
  }
  EXPECT_EQ(changes.rows.size(), 2U);
}

TEST(Diff, AnOpAlsoCountsInAStepWhereItOnlyEnclosesAnother) {
  const Profile profile = TestProfile(Framework::kPyTorch)
                              .thread("main")
                              .step(0us, 100us)
                              .op("aten::mul_", 1us, 9us)
                              .launch(1, 3us, 4us)
                              .step(100us, 200us)
                              .op("aten::mul_", 101us, 109us)
                              .op("aten::mul", 102us, 108us)
                              .launch(2, 103us, 104us)
                              .stream("GPU:0")
                              .kernel("mul", 10us, 20us, 1)
                              .kernel("mul", 110us, 120us, 2)
                              .build();

  const Table changes = diff({&profile}, {&profile}, {}, {.devices = {"GPU"}}).table("op_changes");
  EXPECT_EQ(cell_where(changes, "name", "aten::mul_", "before_count"), Cell(1.0));
  EXPECT_EQ(cell_where(changes, "name", "aten::mul_", "before_us"), Cell(5.0));
}

}  // namespace
}  // namespace opscope
