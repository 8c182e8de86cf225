#include "support/test_profile.h"

namespace opscope {
namespace {

Cell step_after(const Profile& profile, const Options& given) {
  const Table prediction = ask("whatif", profile, given).table("prediction");
  EXPECT_EQ(prediction.at(0, "before_us"), prediction.at(0, "recorded_us"));
  return prediction.at(0, "after_us");
}

// The host launches two kernels at once, and waits for them.
Profile device_bound_step() {
  return TestProfile()
      .thread("main")
      .step(0us, 1100us)
      .launch(1, 0us, 10us)
      .launch(2, 10us, 20us)
      .span(Kind::kWait, "cudaDeviceSynchronize", 20us, 1010us)
      .op("log", 1010us, 1100us)
      .stream("GPU:0")
      .kernel("gemm", 10us, 810us, 1)
      .kernel("relu", 810us, 1010us, 2)
      .build();
}

TEST(Replay, AFasterKernelMovesWhatFollowsAndTheHostThatWaits) {
  EXPECT_EQ(step_after(device_bound_step(), {{"match", "gemm"}}), Cell(700.0));
  EXPECT_EQ(step_after(device_bound_step(), {{"speedup", "4"}}), Cell(350.0));
  EXPECT_EQ(step_after(device_bound_step(), {{"match", "log"}, {"speedup", "inf"}}), Cell(1010.0));
}

TEST(Replay, TheCriticalPathFillsTheStep) {
  const Result result = ask("whatif", device_bound_step());

  const Table& path = result.table("critical_path");
  ASSERT_EQ(path.rows.size(), 4U);
  EXPECT_EQ(cell_where(path, "name", "cudaLaunchKernel", "total_us"), Cell(10.0));
  EXPECT_EQ(cell_where(path, "name", "gemm", "total_us"), Cell(800.0));
  EXPECT_EQ(cell_where(path, "name", "relu", "total_us"), Cell(200.0));
  EXPECT_EQ(cell_where(path, "name", "log", "side"), Cell("host"));
  EXPECT_EQ(cell_where(result.table("critical_spans"), "name", "relu", "start_us"), Cell(810.0));
}

TEST(Replay, WorkHiddenBehindOtherWorkSavesNothing) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 30us)
                              .launch(1, 0us, 10us)
                              .launch(2, 10us, 20us)
                              .stream("GPU:0")
                              .kernel("gemm", 10us, 1000us, 1)
                              .stream("GPU:0")
                              .collective("nccl", 20us, 600us, 2)
                              .build();

  EXPECT_EQ(step_after(profile, {{"match", "nccl"}}), Cell(1000.0));
  EXPECT_EQ(step_after(profile, {{"match", "gemm"}, {"speedup", "10"}}), Cell(600.0));
}

TEST(Replay, KernelsThatWaitForTheirLaunchesGainOnlyAtTheEnd) {
  TestProfile drawing;
  drawing.thread("main").step(0us, 1000us);
  for (int i = 1; i <= 10; ++i) drawing.launch(i, i * 100us - 10us, i * 100us);
  drawing.stream("GPU:0");
  for (int i = 1; i <= 10; ++i) drawing.kernel("add", i * 100us, i * 100us + 40us, i);

  EXPECT_EQ(step_after(drawing.build(), {{"match", "add"}}), Cell(1020.0));
}

TEST(Replay, AKernelStaysBehindTheCopyThatItFollowed) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 30us)
                              .launch(1, 0us, 10us)
                              .launch(2, 10us, 20us)
                              .stream("GPU:0")
                              .copy(CopyKind::kHostToDevice, 64, 10us, 410us, 1)
                              .stream("GPU:0")
                              .kernel("gemm", 410us, 510us, 2)
                              .build();

  EXPECT_EQ(step_after(profile, {{"match", "Memcpy"}}), Cell(310.0));
}

TEST(Replay, AHostThatWakesAsTheDeviceFinishesWasWaitingForIt) {
  const auto waking_at = [](Duration end) {
    return TestProfile()
        .thread("main")
        .step(0us, end)
        .span(Kind::kCall, "train", 0us, end)
        .launch(1, 0us, 10us)
        .stream("GPU:0")
        .kernel("gemm", 10us, 2010us, 1)
        .build();
  };

  EXPECT_EQ(step_after(waking_at(2050us), {{"match", "gemm"}}), Cell(1050.0));
  EXPECT_EQ(step_after(waking_at(3000us), {{"match", "gemm"}}), Cell(3000.0));
}

TEST(Replay, OnACpuAnOpBesideAnotherSavesOnlyWhereItRunsAlone) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .op("a:Conv", 0us, 100us)
                              .thread("pool")
                              .op("b:Add", 0us, 60us)
                              .build();

  EXPECT_EQ(step_after(profile, {{"match", "Conv"}}), Cell(80.0));
  EXPECT_EQ(step_after(profile, {{"match", "Add"}}), Cell(100.0));
}

TEST(Replay, WithoutInputAStepStillWaitsForItsDevice) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 1000us)
                              .launch(1, 0us, 10us)
                              .input(10us, 990us)
                              .stream("GPU:0")
                              .kernel("gemm", 10us, 700us, 1)
                              .build();

  EXPECT_EQ(step_after(profile, {{"without", "input"}}), Cell(700.0));
}

TEST(Idle, EachGapIsBlamedOnWhatTheHostWasDoing) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 2000us)
                              .input(0us, 100us)
                              .op("sort", 100us, 300us)
                              .op("dense", 600us, 1000us)
                              .launch(1, 990us, 1000us)
                              .stream("GPU:0")
                              .kernel("gemm", 1007us, 2000us, 1)
                              .build();

  const Table idle = ask("steps", profile).table("idle");
  ASSERT_EQ(idle.rows.size(), 5U);
  EXPECT_EQ(cell_where(idle, "cause", "input", "total_us"), Cell(100.0));
  EXPECT_EQ(cell_where(idle, "cause", "host_op", "total_us"), Cell(200.0));
  EXPECT_EQ(cell_where(idle, "cause", "python", "total_us"), Cell(300.0));
  EXPECT_EQ(cell_where(idle, "cause", "launch", "total_us"), Cell(400.0));
  EXPECT_EQ(cell_where(idle, "cause", "latency", "total_us"), Cell(7.0));
}

}  // namespace
}  // namespace opscope
