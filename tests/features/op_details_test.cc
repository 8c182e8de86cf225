// Shapes, source lines and FLOPs, from each framework's way of recording them.

#include <fmt/format.h>

#include "support/test_plane.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

std::string kineto_event(std::string_view category, std::string_view name, int start, int length,
                         std::string_view arguments = "", int thread = 1) {
  return fmt::format(
      R"({{"ph":"X","cat":"{}","name":"{}","pid":1,"tid":{},"ts":{},"dur":{},"args":{{{}}}}},)",
      category, name, thread, start, length, arguments);
}

Profile open_kineto(std::string events) {
  events.pop_back();
  return open_content(R"({"deviceProperties":[{"id":0,"name":"Tesla T4"}],"traceEvents":[)" +
                      events + "]}");
}

TEST(SourceLines, AnOpAndItsGradientBelongToTheUsersInnermostFrame) {
  const Profile profile = open_kineto(
      kineto_event("python_function", "train.py(3): main", 0, 100) +
      kineto_event("python_function", "model.py(20): forward", 0, 40) +
      kineto_event("python_function", "torch/nn/modules/linear.py(9): forward", 0, 30) +
      kineto_event("cpu_op", "aten::addmm", 0, 10, R"("Sequence number":7,"Fwd thread id":0)") +
      kineto_event("cpu_op", "aten::sum", 45, 3) +
      kineto_event("cpu_op", "AddmmBackward0", 50, 25, R"("Sequence number":7,"Fwd thread id":1)",
                   2));

  const Table ops = ask("ops", profile, {{"by", "source"}}).table("ops");
  EXPECT_EQ(cell_where(ops, "name", "model.py:20", "self_us"), Cell(35.0));
  EXPECT_EQ(cell_where(ops, "name", "train.py:3", "self_us"), Cell(3.0));
}

TEST(SourceLines, AKernelTakesTheLineInItsOpsCallStack) {
  const Profile profile = open_kineto(
      kineto_event("cpu_op", "aten::mm", 0, 10,
                   R"("Call stack":"/x/site-packages/a/b.py(1): f;run.py(46): <module>")") +
      kineto_event("cuda_runtime", "cudaLaunchKernel", 1, 2, R"("correlation":1)") +
      kineto_event("kernel", "gemm", 5, 50, R"("correlation":1,"device":0)", 7));

  const Table ops = ask("ops", profile, {{"by", "source"}, {"devices", "GPU"}}).table("ops");
  EXPECT_EQ(cell_where(ops, "name", "run.py:46", "self_us"), Cell(50.0));
}

TEST(Roofline, AMatmulsRateIsOverItsKernelsTimeAndBesideThePeak) {
  const Profile profile = open_kineto(
      kineto_event("cpu_op", "aten::mm", 0, 10,
                   R"("Input Dims":[[1000,500],[500,2000]],"Input type":["float","float"])") +
      kineto_event("cuda_runtime", "cudaLaunchKernel", 1, 2, R"("correlation":1)") +
      kineto_event("kernel", "volta_sgemm", 5, 1000, R"("correlation":1,"device":0)", 7));

  const Table roofline = ask("roofline", profile).table("roofline");
  ASSERT_EQ(roofline.rows.size(), 1U);
  EXPECT_EQ(roofline.at(0, "flops"), Cell(2e9));
  EXPECT_DOUBLE_EQ(*roofline.at(0, "tflops_per_second").number(), 2);
  EXPECT_DOUBLE_EQ(*roofline.at(0, "gigabytes_per_second").number(), 14);
  EXPECT_DOUBLE_EQ(*roofline.at(0, "peak_share").number(), 2 / 8.1);
  EXPECT_EQ(roofline.at(0, "bound"), Cell("compute"));
}

TEST(Roofline, AConvolutionNeedsItsStride) {
  const auto flops_with = [](std::string_view more) {
    const std::string shapes = R"("Input Dims":[[8,3,32,32],[16,3,5,5]],"Input type":["float"])";
    const Profile profile =
        open_kineto(kineto_event("cpu_op", "aten::convolution", 0, 10, shapes + std::string(more)));
    return ask("roofline", profile).table("roofline").at(0, "flops");
  };

  EXPECT_EQ(flops_with(R"(,"Concrete Inputs":["","","","[2, 2]","[2, 2]","[1, 1]","False"])"),
            Cell(2.0 * (8 * 16 * 16 * 16) * (3 * 5 * 5)));
  EXPECT_TRUE(flops_with("").is_null());
}

TEST(Roofline, ATensorFlowMatmulIsKnownOnlyIfOneDimensionCanBeShared) {
  const Profile profile =
      open_content(TestPlane("/host:CPU")
                       .line("main")
                       .event("a:MatMul", 0us, 10us, {{"shape", "(float[64,8];float[64,10])"}})
                       .event("b:MatMul", 10us, 30us, {{"shape", "(float[64,8];float[8,64])"}})
                       .encode());

  const Table roofline = ask("roofline", profile).table("roofline");
  EXPECT_EQ(cell_where(roofline, "name", "a", "flops"), Cell(2.0 * 8 * 64 * 10));
  EXPECT_TRUE(cell_where(roofline, "name", "b", "flops").is_null());
  EXPECT_EQ(cell_where(ask("ops", profile, {{"by", "shape"}}).table("ops"), "name",
                       "MatMul float[64,8];float[8,64]", "self_us"),
            Cell(20.0));
}

TEST(Input, TheStagesMakeATreeAndFeedsAreListed) {
  const Profile pipeline = TestProfile()
                               .thread("main")
                               .step(0ms, 10ms)
                               .input(0ms, 8ms)
                               .span(Kind::kIterator, "Iterator::Batch", 0ms, 8ms)
                               .span(Kind::kIterator, "Iterator::Batch::Zip", 0ms, 7ms)
                               .span(Kind::kIterator, "Iterator::Batch::Zip[1]::Map", 1ms, 7ms)
                               .build();
  const Profile session = TestProfile(Framework::kTensorFlow1)
                              .thread("lane")
                              .op("_arg_images_0_1:_Arg", 0us, 5us)
                              .build();

  const Table stages = ask("input", pipeline).table("stages");
  EXPECT_EQ(cell_where(stages, "bottleneck", true, "stage"), Cell("Map"));
  EXPECT_EQ(cell_where(stages, "stage", "Map", "depth"), Cell(2));
  EXPECT_EQ(cell_where(stages, "stage", "Map", "blocking_us"), Cell(6000.0));
  EXPECT_EQ(cell_where(stages, "stage", "Batch", "self_us"), Cell(1000.0));
  EXPECT_EQ(cell_where(ask("input", session).table("stages"), "name", "feed_dict: images", "count"),
            Cell(1));
}

}  // namespace
}  // namespace opscope
