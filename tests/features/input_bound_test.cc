#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;
using testing::Not;

// Steps of 10 ms, each of which starts by waiting for `stage`.
Profile waiting(const std::vector<Duration>& waits, const std::string& stage = "Iterator::Map") {
  TestProfile drawing;
  drawing.thread("main");
  Duration start{};
  for (const Duration wait : waits) {
    drawing.step(start, start + 10ms).input(start, start + wait);
    drawing.span(Kind::kIterator, stage, start + 1us, start + wait);
    drawing.op("a:MatMul", start + wait, start + 10ms);
    start += 10ms;
  }
  return drawing.build();
}

TEST(InputBound, CostsTheMeanWait) {
  const Result result = ask("report", waiting({3ms, 4ms, 5ms}));

  const Finding* finding = finding_in(result, "input-bound");
  ASSERT_NE(finding, nullptr);
  EXPECT_EQ(finding->cost, 4ms);
  EXPECT_EQ(finding->cost_share, 0.4);
  EXPECT_EQ(finding->severity, Severity::kHigh);
  EXPECT_EQ(finding->subject, "Iterator::Map");
  EXPECT_THAT(finding->fix, HasSubstr("num_parallel_calls"));
  EXPECT_THAT(finding->fix, HasSubstr("prefetch"));
  EXPECT_EQ(finding->evidence.at(0).place->start, 20ms);
}

TEST(InputBound, APrefetchHidesNoMoreThanTheRestOfTheStep) {
  const Finding finding =
      ask("report", waiting({8ms, 8ms, 8ms}, "Iterator::ParallelMapV2")).findings.at(0);

  EXPECT_EQ(finding.cost, 2ms);
  EXPECT_THAT(finding.evidence.at(0).text, HasSubstr("only 1 at a time"));
}

TEST(InputBound, AGainFromOneStepIsToldFromTheUsualSteps) {
  const auto verdict = [](const std::vector<Duration>& waits) {
    std::string text;
    const Result result = ask("whatif", waiting(waits), {{"without", "input"}});
    for (const Block& block : result.layout) {
      if (const auto* paragraph = std::get_if<Paragraph>(&block)) text += paragraph->text;
    }
    return text;
  };

  EXPECT_THAT(verdict({9ms, 1ms, 1ms}), HasSubstr("usual step would take 9.00 ms instead of 10.0"));
  EXPECT_THAT(verdict({4ms, 3ms, 4ms}), Not(HasSubstr("usual step")));
}

TEST(InputBound, IsSilentJustUnderAStepsTwentieth) {
  EXPECT_EQ(finding_in(ask("report", waiting({490us, 490us, 490us})), "input-bound"), nullptr);
}

TEST(InputBound, IsSilentWhenOnlyTheFirstStepWaits) {
  EXPECT_EQ(finding_in(ask("report", waiting({9ms, 20us, 20us})), "input-bound"), nullptr);
}

TEST(InputBound, BlamesTheStageBehindAPrefetchOnAnotherThread) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0ms, 10ms)
                              .input(0ms, 8ms)
                              .span(Kind::kIterator, "Iterator::Prefetch", 0ms, 8ms)
                              .thread("producer")
                              .span(Kind::kIterator, "Iterator::Prefetch::Map", 0ms, 8ms)
                              .span(Kind::kIterator, "Iterator::Prefetch::Map::TFRecord", 0ms, 6ms)
                              .build();

  const Finding finding = ask("report", profile).findings.at(0);
  EXPECT_EQ(finding.subject, "Iterator::Prefetch::Map::TFRecord");
  EXPECT_THAT(finding.fix, HasSubstr("interleave"));
  EXPECT_THAT(finding.fix, Not(HasSubstr("prefetch")));
}

TEST(InputBound, TheReadersOfAllFilesAreOneStage) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0ms, 10ms)
                              .input(0ms, 8ms)
                              .span(Kind::kIterator, "Iterator::FlatMap", 0ms, 8ms)
                              .span(Kind::kIterator, "Iterator::FlatMap[0]::TFRecord", 0ms, 2500us)
                              .span(Kind::kIterator, "Iterator::FlatMap[1]::TFRecord", 3ms, 5500us)
                              .build();

  EXPECT_EQ(ask("report", profile).findings.at(0).subject, "Iterator::FlatMap[*]::TFRecord");
}

TEST(NoGpuEvents, TellsAnUnusedGpuFromFailedTracing) {
  const Profile unused = TestProfile().thread("main").op("a", 0us, 9us).stream("GPU:0").build();
  const Profile failed = TestProfile().thread("main").launch(1, 0us, 9us).stream("GPU:0").build();
  const Profile no_gpu = TestProfile().thread("main").op("a", 0us, 9us).build();

  EXPECT_EQ(ask("report", unused).findings.at(0).subject, "GPU unused");
  EXPECT_EQ(ask("report", failed).findings.at(0).subject, "tracing failed");
  EXPECT_THAT(ask("report", no_gpu).findings, testing::IsEmpty());
}

}  // namespace
}  // namespace opscope
