#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;
using testing::IsEmpty;

constexpr std::string_view kSwapKernel = "SwapDimension1And2InTensor3UsingTiles<float, 256>";

// A second kernel cannot take the place of a first that is removed: it was launched this much
// later.
constexpr Duration kLaunchGap = 2us;

struct LayoutWork {
  std::string op;  // "name:Type", or a PyTorch op.
  Duration time{};
  std::string kernel = "kernel";
  bool on_tensor_cores = false;
};

LayoutWork entry_before(const std::string& node, Duration time) {
  return {node + "-0-TransposeNHWCToNCHW-LayoutOptimizer:Transpose", time};
}

LayoutWork exit_after(const std::string& node, Duration time) {
  return {node + "-0-0-TransposeNCHWToNHWC-LayoutOptimizer:Transpose", time};
}

// One step in which the host launches everything at once, and the GPU runs it back to back. The
// host then goes on for `host_time`, if that is longer.
Profile step_of_work(const std::vector<LayoutWork>& work, int compute_major = 6,
                     Framework framework = Framework::kTensorFlow, Duration host_time = 0us) {
  TestProfile drawing(framework);
  const Duration issued = 2us * std::ssize(work);
  drawing.thread("main").step(0us, std::max(issued, host_time));
  for (std::int64_t i = 0; i < std::ssize(work); ++i) {
    drawing.op(work[i].op, 2us * i, 2us * (i + 1)).launch(i + 1, 2us * i, 2us * i + 1us);
  }
  if (host_time > issued) drawing.op("python:EagerPyFunc", issued, host_time);
  drawing.stream("GPU:0");
  Duration now = issued;
  for (std::uint64_t link = 0; const LayoutWork& each : work) {
    drawing.event(
        {.name = each.kernel, .kind = Kind::kKernel, .work = {.tensor_core = each.on_tensor_cores}},
        now, now + each.time, ++link);
    now += each.time;
  }
  ProfileBuilder& builder = drawing.builder();
  builder.profile().devices[builder.device("GPU:0")].compute_major = compute_major;
  return drawing.build();
}

std::vector<LayoutWork> one_region(Duration transpose) {
  return {entry_before("conv", transpose),
          {"conv:Conv2D", 10ms - 2 * transpose},
          exit_after("conv", transpose)};
}

std::vector<LayoutWork> two_regions(const std::vector<LayoutWork>& between) {
  std::vector<LayoutWork> work{entry_before("a", 100us), {"a:Conv2D", 3ms}, exit_after("a", 500us)};
  work.insert(work.end(), between.begin(), between.end());
  work.insert(work.end(), {entry_before("b", 700us), {"b:Conv2D", 3ms}, exit_after("b", 200us)});
  return work;
}

TEST(LayoutTransposes, CostWhatTheStepWouldLose) {
  const Result result = ask("report", step_of_work(one_region(600us)));

  const Finding* finding = finding_in(result, "layout-transposes");
  ASSERT_NE(finding, nullptr);
  EXPECT_EQ(finding->cost, 1200us - kLaunchGap);
  EXPECT_THAT(finding->fix, HasSubstr("channels_first"));
  EXPECT_THAT(finding->fix, testing::Not(HasSubstr("mixed_float16")));
  EXPECT_EQ(finding_in(result, "layout-break"), nullptr);
}

TEST(LayoutTransposes, AreSilentJustUnderATwentiethOfKernelTime) {
  EXPECT_THAT(ask("layout", step_of_work(one_region(245us))).findings, IsEmpty());
}

TEST(LayoutTransposes, SaveNothingBehindASlowerHost) {
  const Profile profile = step_of_work(one_region(600us), 6, Framework::kTensorFlow, 50ms);

  EXPECT_EQ(ask("layout", profile).findings.at(0).cost, 0us);
}

TEST(LayoutTransposes, OfferHalfPrecisionWhereTheGpuHasTensorCores) {
  EXPECT_THAT(ask("layout", step_of_work(one_region(600us), 7)).findings.at(0).fix,
              HasSubstr("mixed_float16"));
}

TEST(LayoutTransposes, OfferNoTensorCoresOnAGpuThatHasOnlyTheirCapability) {
  for (const char* model : {"NVIDIA GeForce GTX 1660", "AMD Instinct MI250X"}) {
    Profile profile = step_of_work(one_region(600us), 7);
    profile.devices.back().model = model;
    const Result result = ask("layout", profile);

    const Finding* finding = finding_in(result, "layout-transposes");
    ASSERT_NE(finding, nullptr);
    EXPECT_THAT(finding->fix, testing::Not(HasSubstr("mixed_float16"))) << model;
  }
}

TEST(LayoutTransposes, InsideCudnnCallForChannelsLast) {
  const std::string op = "aten::cudnn_convolution";
  const Result result = ask("layout", step_of_work({{op, 1ms, "cudnn::nchwToNhwcKernel<float>"},
                                                    {op, 8ms, "xmma_fprop", true},
                                                    {op, 500us, "cudnn::nhwcToNchwKernel<float>"}},
                                                   8, Framework::kPyTorch));

  const Table& transposes = result.table("transposes");
  EXPECT_EQ(cell_where(transposes, "direction", "NCHW_to_NHWC", "total_us"), Cell(1000.0));
  EXPECT_EQ(cell_where(transposes, "direction", "NHWC_to_NCHW", "source"), Cell("kernel"));
  EXPECT_EQ(result.findings.at(0).cost, 1500us - kLaunchGap);
  EXPECT_THAT(result.findings.at(0).fix, HasSubstr("torch.channels_last"));
}

TEST(LayoutTransposes, InsideATuningEpisodeAreChargedToTuningAlone) {
  TestProfile drawing;
  drawing.thread("main").step(0ms, 10ms).op("conv:Conv2D", 0ms, 9ms).launch(1, 0ms, 1us);
  drawing.stream("GPU:0");
  for (const Duration start : {0ms, 3ms, 6ms}) {
    drawing.kernel("cudnn::nchwToNhwcKernel<float>", start, start + 1ms, 1)
        .kernel("volta_scudnn_128x64_relu_small_nn_v1", start + 1ms, start + 2ms, 1)
        .kernel("redzone_checker", start + 2ms, start + 3ms, 1);
  }
  drawing.kernel("volta_scudnn_128x64_relu_small_nn_v1", 9ms, 10ms, 1);
  const Profile profile = drawing.build();

  const Result result = ask("layout", profile);

  ASSERT_EQ(ask("shapes", profile).table("episodes").rows.size(), 1U);
  EXPECT_EQ(result.table("transposes").at(0, "total_us"), Cell(3000.0));
  EXPECT_THAT(result.findings, IsEmpty());
}

TEST(LayoutTransposes, TakeTheirSizeFromAnInputOfAnyType) {
  for (const auto& [dtype, width] : {std::pair("uint8", 1), {"half", 2}, {"double", 8}}) {
    const std::string name = "conv-0-TransposeNHWCToNCHW-LayoutOptimizer";
    const Profile profile = TestProfile()
                                .thread("main")
                                .step(0us, 100us)
                                .event({.name = name,
                                        .kind = Kind::kOp,
                                        .op_name = name,
                                        .op_type = "Transpose",
                                        .shapes = std::string(dtype) + "[2,5,5,3];int32[4]"},
                                       0us, 10us)
                                .launch(1, 1us, 2us)
                                .stream("GPU:0")
                                .kernel("swap", 10us, 20us, 1)
                                .build();

    EXPECT_EQ(ask("layout", profile).table("transposes").at(0, "bytes"), Cell(150 * width))
        << dtype;
  }
}

TEST(LayoutTransposes, LeaveOutFiltersAndTheStepsOfAnFft) {
  const Result result = ask(
      "layout", step_of_work({{"a:Conv2D", 2ms, "ShuffleInTensor3Simple<float, 2, 1, 0, false>"},
                              {"a:Conv2D", 2ms, "transpose_readWrite_alignment_kernel<float2>"},
                              {"a:Conv2D", 2ms, "fft2d_r2c"}}));

  ASSERT_EQ(result.table("transposes").rows.size(), 1U);
  EXPECT_EQ(result.table("transposes").at(0, "direction"), Cell("filter"));
  EXPECT_THAT(result.findings, IsEmpty());
}

TEST(LayoutTransposes, OfAModelWithNoConvolutionsAreListedButNoFinding) {
  const Result result =
      ask("layout", step_of_work({{"heads:Transpose", 2ms}, {"scores:BatchMatMulV2", 2ms}}));

  EXPECT_EQ(cell_where(result.table("transposes"), "op", "heads", "source"), Cell("model"));
  EXPECT_THAT(result.findings, IsEmpty());
}

TEST(LayoutBreak, IsChargedItsOwnTwoTransposesAndNoOthers) {
  const Result result =
      ask("layout", step_of_work(two_regions({{"mask:RandomUniform", 10us}, {"norm:LRN", 1ms}})));

  const Finding* finding = finding_in(result, "layout-break");
  ASSERT_NE(finding, nullptr);
  EXPECT_EQ(finding->subject, "norm");
  EXPECT_EQ(finding->cost, 1200us);
  EXPECT_THAT(finding->fix, HasSubstr("BatchNormalization"));
  EXPECT_EQ(finding_in(result, "layout-transposes")->cost, 300us);
  EXPECT_EQ(result.table("regions").rows.size(), 2U);
  EXPECT_EQ(cell_where(result.table("breaks"), "op", "norm", "resumes_at"), Cell("b"));
}

TEST(LayoutBreak, IsNotTheDenseHead) {
  const Result result = ask("layout", step_of_work(two_regions({{"dense:MatMul", 1ms}})));

  EXPECT_EQ(finding_in(result, "layout-break"), nullptr);
  EXPECT_EQ(finding_in(result, "layout-transposes")->cost, 1500us);
}

TEST(LayoutBreak, IsNotBlamedOnAnOpThatTheOptimizerCouldConvert) {
  const Result result = ask("layout", step_of_work(two_regions({{"act:Relu", 1ms}})));

  EXPECT_EQ(result.table("breaks").at(0, "op"), Cell("(op after a)"));
  EXPECT_EQ(finding_in(result, "layout-break"), nullptr);
}

TEST(LayoutCrossings, DoNotNameWhatMerelyRanBeforeAnEntry) {
  std::vector<LayoutWork> work = one_region(600us);
  work.insert(work.begin(), {"labels:ArgMax", 10us});

  const Result result = ask("layout", step_of_work(work));

  EXPECT_EQ(cell_where(result.table("crossings"), "enters", true, "op"), Cell());
}

TEST(LayoutBreak, FollowsRecordedInputsRatherThanTheOrder) {
  const std::string out = "a-0-0-TransposeNCHWToNHWC-LayoutOptimizer";
  const std::string in = "b-0-TransposeNHWCToNCHW-LayoutOptimizer";
  const std::vector<std::pair<std::string, std::string>> ops_and_inputs{
      {"a:Conv2D", "image"}, {out + ":Transpose", "a"},   {"aside:Softmax", "other"},
      {"norm:LRN", out},     {in + ":Transpose", "norm"}, {"b:Conv2D", in}};
  TestProfile drawing(Framework::kTensorFlow1);
  drawing.thread("executor");
  for (EventIndex event = 0; const auto& [op, input] : ops_and_inputs) {
    drawing.op(op, 1us * event, 1us * (event + 1));
    drawing.builder().profile().nodes.push_back({{0, event++}, {drawing.builder().intern(input)}});
  }

  const Result result = ask("layout", drawing.build());

  ASSERT_EQ(result.table("breaks").rows.size(), 1U);
  EXPECT_EQ(cell_where(result.table("breaks"), "op", "norm", "inferred"), Cell(false));
}

std::vector<LayoutWork> self_converting(const std::string& first, const std::string& second) {
  return {{first + ":Conv2D", 400us, std::string(kSwapKernel)},
          {first + ":Conv2D", 3ms},
          {"dropout/SelectV2:SelectV2", 100us},
          {second + ":Conv2D", 600us, std::string(kSwapKernel)},
          {second + ":Conv2D", 3ms}};
}

TEST(LayoutFails, WhenAGraphsConvolutionsAllConvertForThemselves) {
  const Result result = ask("layout", step_of_work(self_converting("a/Conv2D", "b/Conv2D")));

  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(result.findings[0].id, "layout-fails");
  EXPECT_EQ(result.findings[0].subject, "dropout/SelectV2");
  EXPECT_EQ(result.findings[0].cost, 1ms);
}

TEST(LayoutFails, IsNotSaidOfEagerOps) {
  const Result result = ask("layout", step_of_work(self_converting("Conv2D", "Conv2D")));

  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(result.findings[0].id, "layout-transposes");
  EXPECT_THAT(result.findings[0].fix, HasSubstr("tf.function"));
}

}  // namespace
}  // namespace opscope
