#include "support/test_files.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::IsEmpty;

using NamedKernels = std::vector<std::pair<std::string, Duration>>;

// 14 ms of candidates and 1 ms of markers, after which Winograd runs for 2 ms.
NamedKernels tuning_kernels(bool with_markers) {
  NamedKernels kernels{{"volta_scudnn_128x64_relu_small_nn_v1", 3ms},
                       {"fft2d_r2c_32x32<float>", 1ms},
                       {"volta_cgemm_32x32_tn", 3ms},
                       {"fft2d_c2r_32x32<float>", 1ms},
                       {"volta_scudnn_winograd_128x128", 2ms},
                       {"implicit_convolve_sgemm<float>", 4ms},
                       {"volta_scudnn_winograd_128x128", 2ms}};
  if (!with_markers) return kernels;
  for (const int after : {6, 5, 4, 1}) {
    kernels.insert(kernels.begin() + after, {"redzone_checker", 250us});
  }
  return kernels;
}

// Each step is one op, which launches its kernels back to back.
Profile conv_steps(const std::vector<NamedKernels>& steps, bool host_waits = true,
                   const std::string& op = "conv:Conv2D") {
  TestProfile drawing;
  for (const bool on_host : {true, false}) {
    on_host ? drawing.thread("main") : drawing.stream("GPU:0");
    Duration now{};
    std::uint64_t link = 0;
    for (const NamedKernels& kernels : steps) {
      const Duration start = now;
      ++link;
      for (const auto& [name, time] : kernels) {
        if (!on_host) drawing.kernel(name, now, now + time, link);
        now += time;
      }
      if (!on_host) continue;
      const Duration host_end = host_waits ? now - kernels.back().second : start;
      drawing.step(start, now).op(op, start, host_end + 10us).launch(link, start, start + 1us);
    }
  }
  return drawing.build();
}

// One character a step: 'n' meets a new shape.
Profile tuning_steps(std::string_view pattern) {
  std::vector<NamedKernels> steps;
  for (const char step : pattern) {
    steps.push_back(step == 'n' ? tuning_kernels(true) : NamedKernels{tuning_kernels(true).back()});
  }
  return conv_steps(steps);
}

// Steps of 10 ms, which take 30 ms more for 'n'.
Profile compiling_steps(std::string_view pattern, Framework framework = Framework::kTensorFlow) {
  const bool is_jax = framework == Framework::kJax;
  TestProfile drawing(framework);
  drawing.thread("main");
  Duration now{};
  int size = 10;
  for (const char step : pattern) {
    const Duration ready = now + (step == 'n' ? 30ms : 0ms);
    drawing.step(now, ready + 10ms);
    drawing.span(Kind::kCall, is_jax ? "PjitFunction(train)" : "train", now, ready + 10ms);
    if (step == 'n' && is_jax) drawing.span(Kind::kCompile, "backend_compile", now + 5ms, ready);
    if (step == 'n' && !is_jax) {
      drawing.span(Kind::kCompile, "tf.function-graph_building", now, now + 20ms);
    }
    drawing.span(Kind::kOther, "EagerKernelExecute", ready, ready + 10ms);
    if (step == 'n') size += 10;
    drawing.event({.name = "a",
                   .kind = Kind::kOp,
                   .op_name = "a",
                   .op_type = "MatMul",
                   .shapes = "float[3,3];float[8," + std::to_string(size) + ",3]"},
                  ready, ready + 10ms);
    now = ready + 10ms;
  }
  return drawing.build();
}

std::vector<std::string> reported_ids(const Profile& profile, const Options& given = {}) {
  std::vector<std::string> ids;
  for (const Finding& finding : ask("report", profile, given).findings) ids.push_back(finding.id);
  return ids;
}

TEST(Episodes, NameTheCandidatesAndTheWinnerWithOrWithoutMarkers) {
  for (const bool with_markers : {true, false}) {
    const Result result = ask("shapes", conv_steps({tuning_kernels(with_markers)}));

    const Table& episodes = result.table("episodes");
    ASSERT_EQ(episodes.rows.size(), 1U);
    EXPECT_EQ(episodes.at(0, "cost_us"), Cell(with_markers ? 15000.0 : 14000.0));
    EXPECT_EQ(episodes.at(0, "algorithms"), Cell("precomputed GEMM, FFT, Winograd, implicit GEMM"));
    EXPECT_EQ(episodes.at(0, "winner"), Cell("Winograd"));
    EXPECT_EQ(cell_where(result.table("candidates"), "algorithm", "FFT", "total_us"), Cell(5000.0));
  }
}

TEST(Episodes, ASteadyFftIsNone) {
  NamedKernels tiles;
  for (int tile = 0; tile < 20; ++tile) {
    for (const char* name : {"fft2d_r2c_32x32", "volta_cgemm_32x32_tn", "fft2d_c2r_32x32"}) {
      tiles.emplace_back(name, 1ms);
    }
  }
  EXPECT_THAT(ask("shapes", conv_steps({tiles})).table("episodes").rows, IsEmpty());
}

TEST(Episodes, BothGradientsInOneOpAreNone) {
  const NamedKernels kernels{{"dgrad_engine<1>", 1ms},
                             {"dgrad_engine<2>", 1ms},
                             {"wgrad_alg0_engine", 1ms},
                             {"wgrad_alg0_engine", 1ms}};
  const Profile profile = conv_steps({kernels}, true, "aten::convolution_backward");
  EXPECT_THAT(ask("shapes", profile).table("episodes").rows, IsEmpty());
}

TEST(Episodes, WithoutKernelNamesTheHostsWaitingTells) {
  const NamedKernels kernels(10, {"Conv2D", 1ms});

  EXPECT_EQ(ask("shapes", conv_steps({kernels})).table("episodes").at(0, "cost_us"), Cell(9000.0));
  EXPECT_THAT(ask("shapes", conv_steps({kernels}, false)).table("episodes").rows, IsEmpty());
  // A full queue blocks the host too.
  const NamedKernels tiles(2000, {"Conv2D", 100us});
  EXPECT_THAT(ask("shapes", conv_steps({tiles})).table("episodes").rows, IsEmpty());
}

TEST(AutotuneWarmUp, CostsTheFirstStepsCandidatesAndIsTheOnlyFinding) {
  const Profile profile = tuning_steps("n.....");

  ASSERT_THAT(reported_ids(profile), ElementsAre("autotune-warm-up"));
  const Finding finding = ask("report", profile).findings.at(0);
  EXPECT_EQ(finding.cost, 15ms);
  EXPECT_EQ(finding.cost_per, Finding::Per::kRun);
  EXPECT_THAT(finding.fix, HasSubstr("--steps 1:"));
  EXPECT_THAT(reported_ids(profile, {{"steps", "1:"}}), IsEmpty());
}

TEST(AutotuneWarmUp, IsSilentUnderATwentiethOfTheProfile) {
  EXPECT_THAT(reported_ids(tuning_steps("n" + std::string(142, '.'))), IsEmpty());
}

TEST(AutotuneWarmUp, TakesTheIdleTimeOfItsEpisodes) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0ms, 100ms)
                              .op("conv:Conv2D", 0ms, 99ms)
                              .launch(1, 80ms, 81ms)
                              .stream("GPU:0")
                              .kernel("implicit_convolve_sgemm", 80ms, 89ms, 1)
                              .kernel("redzone_checker", 89ms, 90ms, 1)
                              .kernel("implicit_convolve_sgemm", 91ms, 100ms, 1)
                              .build();

  EXPECT_THAT(reported_ids(profile), ElementsAre("autotune-warm-up"));
  EXPECT_EQ(cell_where(ask("steps", profile).table("idle"), "cause", "autotune", "total_us"),
            Cell(81000.0));
}

TEST(ShapeChurn, CostsTheTuningAfterTheFirstStepAndPricesTurningItOff) {
  const Result result = ask("report", tuning_steps("n.n.n."));

  const Finding* finding = finding_in(result, "shape-churn");
  ASSERT_NE(finding, nullptr);
  EXPECT_EQ(finding->cost, 2 * 15ms / 6);
  EXPECT_THAT(finding->fix, HasSubstr("15.0 ms a bucket"));
  EXPECT_THAT(finding->fix, HasSubstr("add about 1.00 ms to every step"));
  EXPECT_EQ(finding_in(result, "autotune-warm-up")->cost, 15ms);
}

TEST(ShapeChurn, IsSilentForOneLateShapeAndForShapesThatEnd) {
  EXPECT_THAT(reported_ids(tuning_steps("n......n")), ElementsAre("autotune-warm-up"));
  EXPECT_THAT(reported_ids(tuning_steps("nnnn....")), ElementsAre("autotune-warm-up"));
}

TEST(Retracing, CostsEachTraceUpToItsRun) {
  const Profile profile = compiling_steps(".n.n.n");

  ASSERT_THAT(reported_ids(profile), ElementsAre("retracing"));
  const Finding finding = ask("report", profile).findings.at(0);
  EXPECT_EQ(finding.cost, 15ms);
  EXPECT_EQ(finding.subject, "train");
  EXPECT_EQ(cell_where(ask("steps", profile).table("steps"), "step", 1, "compile_us"),
            Cell(30000.0));
}

TEST(Retracing, AFirstCallIsAWarmUp) {
  const Profile profile = compiling_steps("n.....");

  ASSERT_THAT(reported_ids(profile), ElementsAre("compile-warm-up"));
  EXPECT_EQ(ask("report", profile).findings.at(0).cost, 30ms);
  EXPECT_THAT(reported_ids(compiling_steps("n" + std::string(60, '.'))), IsEmpty());
}

TEST(Retracing, OnceIsPricedPerRun) {
  const Finding finding = ask("report", compiling_steps("....n.")).findings.at(0);

  EXPECT_EQ(finding.id, "retracing");
  EXPECT_EQ(finding.cost, 30ms);
  EXPECT_EQ(finding.cost_per, Finding::Per::kRun);
}

TEST(Recompilation, TakesInTheTraceThatJaxDoesNotMark) {
  const Profile profile = compiling_steps(".n.n.n", Framework::kJax);

  ASSERT_THAT(reported_ids(profile), ElementsAre("recompilation"));
  const Result result = ask("shapes", profile);
  EXPECT_EQ(result.findings.at(0).cost, 15ms);
  EXPECT_EQ(result.table("compilations").at(0, "name"), Cell("train"));
  EXPECT_EQ(result.table("compilations").at(0, "duration_us"), Cell(5000.0));
  EXPECT_THAT(reported_ids(compiling_steps("n.....", Framework::kJax)),
              ElementsAre("compile-warm-up"));
}

TEST(Recompilation, GoesByPyTorchsFrameAndAttempt) {
  const auto ids_for = [](const std::string& region) {
    return reported_ids(TestProfile(Framework::kPyTorch)
                            .thread("main")
                            .step(0ms, 10ms)
                            .step(10ms, 50ms)
                            .span(Kind::kCompile, "entire_frame_compile", 10ms, 40ms)
                            .op("Torch-Compiled Region: " + region, 40ms, 50ms)
                            .build());
  };

  EXPECT_THAT(ids_for("3/1"), ElementsAre("recompilation"));
  EXPECT_THAT(ids_for("3/0"), ElementsAre("compile-warm-up"));
}

TEST(Recompilation, IsFoundWherePyTorchRecordsItAsAnOp) {
  const Profile profile = open_content(R"json({"schemaVersion": 1, "traceEvents": [
    {"ph": "X", "cat": "cpu_op", "name": "dynamo", "pid": 1, "tid": 1, "ts": 0, "dur": 900},
    {"ph": "X", "cat": "cpu_op", "name": "entire_frame_compile", "pid": 1, "tid": 1, "ts": 9, "dur": 800},
    {"ph": "X", "cat": "cpu_op", "name": "Torch-Compiled Region: 0/1", "pid": 1, "tid": 1, "ts": 900, "dur": 50}
  ]})json");

  EXPECT_EQ(cell_where(ask("shapes", profile).table("compilations"), "name",
                       "torch.compile frame 0", "duration_us"),
            Cell(900.0));
}

TEST(SeenSizes, ArePlannedForWithTheProfilesOwnCosts) {
  // Lengths 10, 20, 20, 30, 30, 40.
  const Result result = ask("shapes", compiling_steps(".n.n.n"), {{"buckets", "2"}});

  EXPECT_EQ(cell_where(result.table("buckets"), "size", 20, "samples"), Cell(3));
  EXPECT_EQ(cell_where(result.table("buckets"), "size", 40, "samples"), Cell(3));
  EXPECT_EQ(cell_where(result.table("tradeoff"), "chosen", true, "warm_up_us"), Cell(60000.0));
  EXPECT_THAT(*result.table("bucket_code").at(0, "code").text(), HasSubstr("AXES = (1,)"));
}

}  // namespace
}  // namespace opscope
