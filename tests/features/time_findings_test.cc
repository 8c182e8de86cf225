// Each finding about time: once with a known cost, and once just short of firing.

#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

std::vector<std::string> ids_in(const Result& result) {
  std::vector<std::string> ids;
  ids.reserve(result.findings.size());
  for (const Finding& finding : result.findings) ids.push_back(finding.id);
  return ids;
}

// A hundred ops of 100 µs, each of which launches a kernel at its end.
Result launching_kernels_of(Duration kernel) {
  TestProfile drawing(Framework::kPyTorch);
  drawing.thread("main").step(0us, 10ms);
  for (int i = 1; i <= 100; ++i) {
    drawing.op("aten::add", (i - 1) * 100us, i * 100us).launch(i, i * 100us - 10us, i * 100us);
  }
  drawing.stream("GPU:0");
  for (int i = 1; i <= 100; ++i) drawing.kernel("add", i * 100us, i * 100us + kernel, i);
  return ask("report", drawing.build());
}

TEST(LaunchBound, CostsTheGapsBetweenKernels) {
  const Result result = launching_kernels_of(20us);

  ASSERT_THAT(ids_in(result), ElementsAre("launch-bound"));
  // The first gap is a whole op long, and a microsecond stays between any two kernels.
  EXPECT_EQ(result.findings[0].cost, 100us + 99 * 79us);
  EXPECT_THAT(result.findings[0].fix, HasSubstr("torch.compile"));
  EXPECT_THAT(ids_in(launching_kernels_of(91us)), IsEmpty());
}

Result stalling_for(Duration stall) {
  return ask("report",
             TestProfile(Framework::kPyTorch)
                 .thread("main")
                 .step(0us, stall + 10us)
                 .event({.name = "save", .kind = Kind::kPython, .source = "train.py:9"}, 0us, stall)
                 .launch(1, stall, stall + 10us)
                 .stream("GPU:0")
                 .kernel("gemm", stall + 10us, 100ms, 1)
                 .build());
}

TEST(DeviceIdle, CostsALongGapAndNamesItsLine) {
  const Result result = stalling_for(30ms);

  ASSERT_THAT(ids_in(result), ElementsAre("device-idle"));
  EXPECT_EQ(result.findings[0].cost, 30010us);
  EXPECT_THAT(result.findings[0].evidence.at(0).text, HasSubstr("save (train.py:9)"));
  EXPECT_THAT(ids_in(stalling_for(9900us)), IsEmpty());
}

// The host waits for a kernel of 10 ms, and only then takes `python` to launch the next.
Result synchronising_before(Duration python) {
  const Duration second = 10010us + python;
  return ask("report", TestProfile(Framework::kPyTorch)
                           .thread("main")
                           .step(0us, second)
                           .launch(1, 0us, 10us)
                           .op("aten::item", 10us, 10010us)
                           .span(Kind::kWait, "cudaStreamSynchronize", 10us, 10010us)
                           .launch(2, second - 10us, second)
                           .stream("GPU:0")
                           .kernel("gemm", 10us, 10010us, 1)
                           .kernel("gemm", second, second + 10ms, 2)
                           .build());
}

TEST(HostSync, CostsTheTimeThatTheHostCouldHaveBeenAhead) {
  const Result result = synchronising_before(5ms);

  ASSERT_THAT(ids_in(result), ElementsAre("host-sync"));
  EXPECT_EQ(result.findings[0].cost, 4999us);
  EXPECT_EQ(result.findings[0].subject, "aten::item");
  EXPECT_THAT(ids_in(synchronising_before(1ms)), IsEmpty());
}

// Dispatches of 100 µs with 20 µs of Python between them, and an op of `work` inside each.
Result dispatching(int count, Duration work) {
  TestProfile drawing;
  drawing.thread("main").step(0us, count * 120us - 20us);
  for (int i = 0; i < count; ++i) {
    drawing.span(Kind::kEager, "EagerExecute", i * 120us, i * 120us + 100us);
    drawing.op("Add:Add", i * 120us, i * 120us + work);
  }
  return ask("report", drawing.build());
}

TEST(EagerOps, CostAllButTheOpsThemselves) {
  const Result result = dispatching(50, 30us);

  ASSERT_THAT(ids_in(result), ElementsAre("eager-ops"));
  EXPECT_EQ(result.findings[0].cost, 50 * 70us + 49 * 20us);
  EXPECT_THAT(result.findings[0].fix, HasSubstr("tf.function"));
  EXPECT_THAT(ids_in(dispatching(19, 30us)), IsEmpty());
}

// A step of 100 ms: `first` on one stream, and a kernel that starts when it ends, or at once.
Result with_first(const LabelSpec& first, Duration length, bool overlaps) {
  return ask("report", TestProfile(Framework::kPyTorch)
                           .thread("main")
                           .step(0us, 20us)
                           .launch(1, 0us, 10us)
                           .launch(2, 10us, 20us)
                           .stream("GPU:0")
                           .event(first, 20us, 20us + length, 1)
                           .stream("GPU:0")
                           .kernel("gemm", overlaps ? 20us : 21us + length, 100ms, 2)
                           .build());
}

TEST(SlowCopies, CostOnlyWhatNoKernelHides) {
  const LabelSpec copy{.name = "Memcpy",
                       .kind = Kind::kCopy,
                       .work = {.is_pageable = true, .copy_kind = CopyKind::kHostToDevice}};
  const Result result = with_first(copy, 20ms, false);

  ASSERT_THAT(ids_in(result), ElementsAre("slow-copies"));
  EXPECT_NEAR(to_microseconds(*result.findings[0].cost), 20'000, 10);
  EXPECT_THAT(result.findings[0].fix, HasSubstr("pin_memory"));
  EXPECT_THAT(ids_in(with_first(copy, 20ms, true)), IsEmpty());
  EXPECT_THAT(ids_in(with_first(copy, 4900us, false)), IsEmpty());
}

TEST(ExposedCommunication, CostsOnlyWhatNoKernelHides) {
  const LabelSpec collective{.name = "nccl", .kind = Kind::kCollective};
  const Result result = with_first(collective, 20ms, false);

  ASSERT_THAT(ids_in(result), ElementsAre("exposed-communication"));
  EXPECT_NEAR(to_microseconds(*result.findings[0].cost), 20'000, 5);
  EXPECT_THAT(ids_in(with_first(collective, 20ms, true)), IsEmpty());
}

// Two steps of 100 ms that end in a collective; a rank computes until it joins.
Profile rank_joining_at(std::int64_t rank, std::array<Duration, 2> joins) {
  TestProfile drawing(Framework::kPyTorch);
  drawing.rank(rank).thread("main");
  for (int step = 0; step < 2; ++step) {
    const Duration start = step * 100ms;
    drawing.step(start, start + 20us).launch(1 + step, start, start + 10us);
  }
  drawing.stream("GPU:0");
  for (int step = 0; step < 2; ++step) {
    const Duration start = step * 100ms;
    drawing.kernel("gemm", start + 10us, start + joins.at(step), 1 + step);
    drawing.collective("nccl", start + joins.at(step), start + 100ms, 1 + step);
  }
  return drawing.build();
}

TEST(Straggler, IsTheRankThatAlwaysJoinsLast) {
  std::vector<Profile> ranks;
  ranks.reserve(3);
  for (const Duration joins : {70ms, 99ms, 70ms}) {
    ranks.push_back(rank_joining_at(std::ssize(ranks), {joins, joins}));
  }
  const Result result = ask("steps", ranks);

  ASSERT_THAT(ids_in(result), ElementsAre("straggler"));
  EXPECT_EQ(result.findings[0].subject, "rank 1");
  EXPECT_EQ(result.findings[0].cost, 29ms);
  EXPECT_EQ(cell_where(result.table("ranks"), "rank", 2, "waiting_us"), Cell(29'000.0));
}

TEST(Straggler, RanksThatTakeTurnsAreNone) {
  std::vector<Profile> ranks;
  ranks.push_back(rank_joining_at(0, {70ms, 99ms}));
  ranks.push_back(rank_joining_at(1, {99ms, 70ms}));

  EXPECT_THAT(ids_in(ask("report", ranks)), ElementsAre("exposed-communication"));
}

Result computing_on(int major, bool uses_tensor_cores, Duration busy) {
  TestProfile drawing;
  drawing.thread("main").step(0us, 100ms - busy).launch(1, 100ms - busy - 10us, 100ms - busy);
  drawing.stream("GPU:0").event(
      {.name = "gemm",
       .kind = Kind::kKernel,
       .work = {.tensor_core = uses_tensor_cores, .misses_tensor_cores = !uses_tensor_cores}},
      100ms - busy, 100ms, 1);
  drawing.builder().profile().devices.back().compute_major = major;
  return ask("report", drawing.build());
}

TEST(TensorCores, AreAdvisedOnlyToABusyGpuThatHasThemAndLeavesThemUnused) {
  const Result result = computing_on(7, false, 96ms);

  ASSERT_THAT(ids_in(result), ElementsAre("tensor-cores-unused"));
  EXPECT_EQ(result.findings[0].cost, 48ms);
  EXPECT_TRUE(result.findings[0].estimated);
  EXPECT_THAT(ids_in(computing_on(6, false, 96ms)), IsEmpty());
  EXPECT_THAT(ids_in(computing_on(7, true, 96ms)), IsEmpty());
  EXPECT_THAT(ids_in(computing_on(7, false, 59ms)), ElementsAre("device-idle"));
}

Result with_steps(const std::vector<Duration>& lengths) {
  TestProfile drawing;
  drawing.thread("main");
  Duration start{};
  for (const Duration length : lengths) {
    drawing.step(start, start + length).op("a:MatMul", start, start + length);
    start += length;
  }
  return ask("report", drawing.build());
}

TEST(UnsteadySteps, CostWhatSlowStepsAddToTheMean) {
  const Result result = with_steps({10ms, 10ms, 60ms, 10ms, 10ms});

  ASSERT_THAT(ids_in(result), ElementsAre("unsteady-steps"));
  EXPECT_EQ(result.findings[0].cost, 10ms);
  EXPECT_EQ(result.findings[0].subject, "step 2");
  EXPECT_THAT(ids_in(with_steps({10ms, 10ms, 30ms, 10ms, 10ms})), IsEmpty());
}

TEST(UnsteadySteps, AWarmUpIsPaidOnce) {
  const Finding finding = with_steps({60ms, 10ms, 10ms}).findings.at(0);

  EXPECT_EQ(finding.severity, Severity::kLow);
  EXPECT_EQ(finding.cost, 50ms);
  EXPECT_EQ(finding.cost_per, Finding::Per::kRun);
}

}  // namespace
}  // namespace opscope
