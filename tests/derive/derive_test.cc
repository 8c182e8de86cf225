#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::ElementsAre;

std::vector<Interval> step_times(const Profile& profile) {
  std::vector<Interval> times;
  times.reserve(profile.steps.size());
  for (const Step& step : profile.steps) times.push_back(step.time);
  return times;
}

TEST(Nesting, SelfTimeLeavesOutOnlyTheOpsInside) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .op("outer", 0us, 100us)
                              .span(Kind::kOther, "python", 10us, 90us)
                              .op("inner", 20us, 50us)
                              .build();

  EXPECT_THAT(profile.tracks[0].self, ElementsAre(70us, 0us, 30us));
  EXPECT_THAT(profile.tracks[0].parent, ElementsAre(kNone, 0, 1));
}

TEST(Nesting, KernelsThatOverlapOnAStreamKeepTheirWholeTime) {
  const Profile profile =
      TestProfile().stream("GPU:0").kernel("a", 0us, 100us).kernel("b", 10us, 30us).build();

  EXPECT_THAT(profile.tracks[0].self, ElementsAre(100us, 20us));
  EXPECT_EQ(cell_where(ask("info", profile).table("devices"), "device", "GPU:0", "busy_us"),
            Cell(100.0));
}

TEST(StepBounds, AStepEndsWithItsLastKernelAndTheNextStartsThere) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 20us)
                              .launch(1, 5us, 6us)
                              .step(20us, 40us)
                              .launch(2, 25us, 26us)
                              .stream("GPU:0")
                              .kernel("gemm", 10us, 110us, 1)
                              .kernel("gemm", 110us, 210us, 2)
                              .build();

  EXPECT_THAT(step_times(profile), ElementsAre(Interval{0us, 110us}, Interval{110us, 210us}));
}

TEST(StepBounds, ReplicasThatMarkOneStepMakeOne) {
  TestProfile drawing;
  const LabelSpec marker{.name = "train", .kind = Kind::kStepMarker, .step_number = 3};
  drawing.thread("first").event(marker, 0us, 50us).thread("second").event(marker, 10us, 70us);

  EXPECT_THAT(step_times(drawing.build()), ElementsAre(Interval{0us, 70us}));
}

TEST(StepBounds, WithoutMarkersAStepRunsFromOneCallToTheNext) {
  TestProfile drawing;
  drawing.thread("main");
  for (const Duration start : {0us, 100us, 200us}) {
    drawing.span(Kind::kCall, "train_function", start, start + 80us);
  }
  const Profile profile = drawing.build();

  EXPECT_THAT(step_times(profile),
              ElementsAre(Interval{0us, 100us}, Interval{100us, 200us}, Interval{200us, 280us}));
  EXPECT_TRUE(profile.steps.front().inferred);
}

TEST(StepBounds, WithoutCallsRepeatedOpsMakeSteps) {
  TestProfile drawing;
  drawing.thread("main");
  for (const Duration start : {0us, 100us, 200us, 300us}) {
    drawing.op("conv", start, start + 30us).op("relu", start + 30us, start + 40us);
    drawing.op("conv", start + 40us, start + 70us).op("loss", start + 70us, start + 90us);
  }
  const Profile profile = drawing.build();

  ASSERT_EQ(profile.steps.size(), 4U);
  EXPECT_EQ(profile.steps[1].time, (Interval{100us, 200us}));
}

TEST(StepBounds, InferredStepsThatMissMostWorkAreDropped) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .span(Kind::kCall, "metrics", 0us, 10us)
                              .launch(1, 20us, 21us)
                              .stream("GPU:0")
                              .kernel("gemm", 30us, 500us, 1)
                              .build();

  EXPECT_THAT(profile.steps, testing::IsEmpty());
}

}  // namespace
}  // namespace opscope
