#include "features/steps/step_facts.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

Parts first_step(const Profile& profile) { return facts_of<StepFacts>(profile).steps.at(0).parts; }

TEST(Steps, InputHiddenBehindComputeCostsNothing) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .input(10us, 40us)
                              .stream("GPU:0")
                              .kernel("gemm", 0us, 100us)
                              .build();

  EXPECT_EQ(first_step(profile)[Part::kInput], 0us);
}

TEST(Steps, EachInstantGoesToTheFirstActivePart) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .input(0us, 45us)
                              .span(Kind::kCompile, "trace", 45us, 60us)
                              .op("a:Add", 60us, 80us)
                              .stream("GPU:0")
                              .kernel("gemm", 0us, 10us)
                              .stream("GPU:0")
                              .collective("nccl", 5us, 22us)
                              .stream("GPU:0")
                              .copy(CopyKind::kHostToDevice, 8, 20us, 35us)
                              .build();

  const Parts parts = first_step(profile);
  EXPECT_EQ(parts[Part::kDeviceCompute], 10us);
  EXPECT_EQ(parts[Part::kCommunication], 12us);
  EXPECT_EQ(parts[Part::kCopy], 13us);
  EXPECT_EQ(parts[Part::kInput], 10us);
  EXPECT_EQ(parts[Part::kCompile], 15us);
  EXPECT_EQ(parts[Part::kHost], 20us);
  EXPECT_EQ(parts[Part::kOther], 20us);
}

TEST(Steps, PartsAreAveragedOverTheDevicesThatWork) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .stream("GPU:0")
                              .kernel("gemm", 0us, 80us)
                              .stream("GPU:1")
                              .kernel("gemm", 0us, 40us)
                              .stream("GPU:2")
                              .build();

  EXPECT_EQ(first_step(profile)[Part::kDeviceCompute], 60us);
}

TEST(Steps, AWaitWhileTheModelsOpsRunIsNotInputTime) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .input(0us, 50us)
                              .thread("pool")
                              .op("a:MatMul", 20us, 90us)
                              .build();

  EXPECT_EQ(first_step(profile)[Part::kInput], 20us);
}

TEST(Steps, ThePipelinesOwnOpsDoNotEndAWait) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .input(0us, 50us)
                              .thread("data")
                              .span(Kind::kIterator, "Iterator::Root::Map", 0us, 50us)
                              .op("decode:DecodeJpeg", 5us, 45us)
                              .build();

  EXPECT_EQ(first_step(profile)[Part::kInput], 50us);
}

TEST(Steps, TheFilterKeepsStepsByTheirNumbers) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 10us)
                              .step(10us, 30us)
                              .step(30us, 60us)
                              .step(60us, 100us)
                              .build();

  const Table steps = ask("steps", profile, {{"steps", "1:2"}}).table("steps");
  ASSERT_EQ(steps.rows.size(), 2U);
  EXPECT_EQ(cell_where(steps, "step", 2, "duration_us"), Cell(30.0));
}

}  // namespace
}  // namespace opscope
