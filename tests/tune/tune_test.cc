#include <gmock/gmock.h>
#include <gtest/gtest.h>
#include <sys/wait.h>
#include <unistd.h>

#include <cmath>
#include <csignal>
#include <thread>

#include "base/error.h"
#include "support/test_files.h"
#include "tune/cache.h"
#include "tune/measure/reference.h"
#include "tune/measure/trials.h"
#include "tune/verdict.h"
#include "tune/workload.h"

namespace opscope::tune {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

// Nothing about it is square, even or 1.
Convolution lopsided(Pass pass = Pass::kForward) {
  return {pass, Precision::kFloat32, 2, 4, 6, 2, {{7, 3, 2, 1, 0, 1}, {9, 2, 3, 2, 2, 1}}};
}

Convolution with_batch(std::int64_t batch) {
  Convolution convolution = lopsided();
  convolution.batch = batch;
  return convolution;
}

Trial timed(Layout layout, const std::string& name, double median_us, double noise_us = 0) {
  return {.layout = layout,
          .algorithm = name,
          .run = {median_us, median_us - noise_us, median_us + noise_us, 15}};
}

TEST(TuneShapes, SamePaddingPutsTheOddElementAfter) {
  Axis stem{.size = 224, .kernel = 7, .stride = 2};
  stem.pad_same();
  EXPECT_THAT((Sizes{stem.before, stem.after, stem.output()}), ElementsAre(2, 3, 112));
}

TEST(TuneShapes, TheKeyHoldsEveryMember) {
  for (const Pass pass : {Pass::kForward, Pass::kBackwardFilter})
    EXPECT_EQ(Convolution::from_key(lopsided(pass).key()), lopsided(pass));
  EXPECT_EQ(Convolution::from_key(with_batch(0).key()), std::nullopt);
}

TEST(TuneShapes, SweepsAreListsAndRanges) {
  EXPECT_THAT(parse_sweep("size", "3,8:20:6,1:3"), ElementsAre(3, 8, 14, 20, 1, 2));
  for (const char* text : {"", "0", "4:2", "1:5:0", "1:2:3:4", "2,", "a", "9999999999"})
    EXPECT_THAT([&] { parse_sweep("size", text); }, ThrowsMessage<Error>(HasSubstr("--size")));
}

TEST(TuneReference, IsTheSumOfProducts) {
  // A row of three, one zero before it, and a kernel of two with a stride of two.
  const Convolution row{.axes = {{}, {3, 2, 2, 1, 1, 0}}};
  const auto x = [](int i) { return operand_value(Tensor::kInput, i); };
  const auto w = [](int i) { return operand_value(Tensor::kFilter, i); };
  EXPECT_EQ(reference_value(row, 0), x(0) * w(1));
  EXPECT_EQ(reference_value(row, 1), x(1) * w(0) + x(2) * w(1));
}

// The sum of output times its gradient is linear in each of the three, so all passes give it.
TEST(TuneReference, GradientsAreTheAdjointsOfTheForwardPass) {
  std::vector<double> sums;
  for (const Pass pass : {Pass::kForward, Pass::kBackwardData, Pass::kBackwardFilter}) {
    const Convolution convolution = lopsided(pass);
    double& sum = sums.emplace_back();
    for (std::int64_t i = 0; i < convolution.elements(convolution.result()); ++i)
      sum += reference_value(convolution, i) * operand_value(convolution.result(), i);
  }
  EXPECT_NE(sums[0], 0);
  EXPECT_THAT(sums, testing::Each(sums[0]));
}

TEST(TuneReference, OperandsAreExactInEveryPrecision) {
  Convolution convolution = lopsided();
  for (const Precision type : {Precision::kFloat32, Precision::kFloat16, Precision::kBFloat16}) {
    convolution.precision = type;
    const std::string bytes = operand_bytes(convolution, Tensor::kInput);
    for (std::int64_t i = 0; i < convolution.elements(Tensor::kInput); ++i)
      ASSERT_EQ(element_of(bytes, type, i), operand_value(Tensor::kInput, i));
  }
}

// Candidates that take the times they are given, and return a right result or one with a flaw.
struct Scripted final : Backend {
  struct Entry final : Candidate {
    Entry(std::string name, double call_us, std::string bytes)
        : name(std::move(name)), call_us(call_us), bytes(std::move(bytes)) {}
    std::string algorithm() const override { return name; }
    std::int64_t set_up() override { return 0; }
    void load() override {}
    double run_us(std::int64_t calls) override {
      const double cold_us = ++runs <= 3 ? 5000 : 0;
      return call_us * static_cast<double>(calls) + cold_us;
    }
    std::string result() override { return bytes; }
    std::string conversion_name(Layout /*plain*/) override { return ""; }
    double convert_us(Layout /*plain*/, std::int64_t /*calls*/) override { return 0; }

    std::string name;
    double call_us;
    std::string bytes;
    int runs = 0;
  };
  struct Bench final : Workbench {
    Candidates candidates(Layout layout) override {
      return layout == Layout::kNhwc ? std::move(entries) : Candidates();
    }
    Candidates entries;
  };

  explicit Scripted(Convolution shape) : convolution(std::move(shape)) {
    for (std::int64_t i = 0; i < convolution.elements(Tensor::kOutput); ++i)
      right.push_back(static_cast<float>(reference_value(convolution, i)));
  }
  std::string bytes(std::optional<size_t> flaw) const {
    std::vector<float> values = right;
    if (flaw) values[*flaw] += 1;
    return {reinterpret_cast<const char*>(values.data()), values.size() * sizeof(float)};
  }
  void add(const std::string& name, double call_us, std::optional<size_t> flaw = {}) const {
    bench->entries.push_back(std::make_unique<Entry>(name, call_us, bytes(flaw)));
  }
  std::vector<Trial> run(const Settings& settings = {}) {
    return run_trials(*this, convolution, settings, {}, [](const Trial*) {}).trials;
  }
  Identity identity() const override { return {}; }
  std::unique_ptr<Workbench> workbench(const Convolution& /*same*/) override {
    return std::move(bench);
  }

  Convolution convolution;
  std::vector<float> right;
  std::unique_ptr<Bench> bench = std::make_unique<Bench>();
};

TEST(TuneTrials, WarmUpIsNotTimedAndSlowCandidatesRepeatLess) {
  Scripted backend(lopsided());
  backend.add("quick", 7);
  backend.add("slow", 300'000);
  const std::vector<Trial> trials = backend.run();
  EXPECT_EQ(trials[0].run, (Timing{7, 7, 7, 15}));
  EXPECT_EQ(trials[1].run.median_us, 300'000);
  EXPECT_EQ(trials[1].run.repeats, 5);
}

TEST(TuneTrials, AFlawThatTheSampleMissesShowsBesideARightResult) {
  Scripted backend({.filters = 8, .axes = {{128}, {128}}});
  const Reference sample(backend.convolution);
  size_t unseen = 0;
  while (sample.error_of(backend.bytes(unseen)) > 0) ++unseen;
  backend.add("flawed", 1, unseen);
  backend.add("flawed alike", 1, unseen);
  backend.add("right", 9);
  backend.add("flawed later", 1, unseen);
  std::vector<Status> statuses;
  for (const Trial& trial : backend.run()) statuses.push_back(trial.status);
  EXPECT_THAT(statuses, ElementsAre(Status::kWrong, Status::kWrong, Status::kOk, Status::kWrong));
}

TEST(TuneVerdict, TheHeuristicHoldsAgainstNoiseAndAgainstTinyGains) {
  const auto best_against = [](const Trial& other) {
    const Measurement measurement{{timed(Layout::kNhwc, "heuristic", 100, 1), other}};
    return judge_layout(measurement, Layout::kNhwc).best->algorithm;
  };
  EXPECT_EQ(best_against(timed(Layout::kNhwc, "other", 90, 10)), "heuristic");
  EXPECT_EQ(best_against(timed(Layout::kNhwc, "other", 98, 0)), "heuristic");
  EXPECT_EQ(best_against(timed(Layout::kNhwc, "other", 90, 5)), "other");
}

TEST(TuneVerdict, WhatCannotBeSetUpIsNotTheHeuristic) {
  const Measurement measurement{
      {{.algorithm = "broken", .status = Status::kFailed}, timed(Layout::kNhwc, "next", 100)}};
  EXPECT_EQ(judge_layout(measurement, Layout::kNhwc).heuristic->algorithm, "next");
}

TEST(TuneVerdict, OnlyNoiseInTheTimesThatDecideIsUnsteady) {
  const Trial steady = timed(Layout::kNhwc, "steady", 100, 5);
  const Trial noisy = timed(Layout::kNhwc, "noisy", 200, 50);
  EXPECT_EQ(find_unsteady({{steady, noisy}}), nullptr);
  EXPECT_NE(find_unsteady({{noisy, steady}}), nullptr);
}

TEST(TuneVerdict, TuningPaysAfterItsCostOverItsGain) {
  Measurement measurement{{timed(Layout::kNchw, "a", 100), timed(Layout::kNchw, "b", 60)},
                          {1, 5, 1}};
  for (Trial& trial : measurement.trials) {
    trial.setup_us = 300;
    trial.first_run_us = 110;
  }
  const LayoutVerdict verdict = judge_layout(measurement, Layout::kNchw);
  EXPECT_EQ(verdict.tuning_us, 825);
  EXPECT_EQ(verdict.untuned_us, 305);
  EXPECT_EQ(payback_calls(verdict.tuning_us - verdict.untuned_us, *verdict.loss_us()), 13);
}

TEST(TuneVerdict, ConversionsDecideBetweenLayouts) {
  Measurement measurement{{timed(Layout::kNhwc, "a", 100), timed(Layout::kBlocked, "b", 60)}};
  measurement.trials[0].conversion[ordinal(Layout::kNchw)] = {30, 30, 30, 15};
  measurement.trials[1].conversion = {Timing{45, 45, 45, 15}, Timing{45, 45, 45, 15}};
  EXPECT_EQ(find_winner(measurement, Layout::kNhwc)->algorithm, "a");
  EXPECT_EQ(find_winner(measurement, Layout::kNchw)->algorithm, "b");
}

// Large enough to span several of the database's pages, and different for each batch.
Measurement measurement_for(std::int64_t batch) {
  Trial trial = timed(Layout::kNchw, "eng1{k2=1}", static_cast<double>(batch) / 3);
  trial.error = INFINITY;
  return {std::vector<Trial>(200, trial), {1, 2, 3}};
}

TEST(TuneCache, AMeasurementThatIsCutShortDoesNotRead) {
  Measurement measurement = measurement_for(1);
  measurement.trials.resize(2);
  const std::string text = measurement.to_text();
  EXPECT_EQ(Measurement::from_text(text), measurement);
  for (size_t size = 0; size < text.size(); ++size)
    ASSERT_EQ(Measurement::from_text(text.substr(0, size)), std::nullopt);
}

// Stores batches from `first` on in a new process, and writes a byte to `done` after each.
pid_t start_cache_writer(const std::string& path, int first, int count, int done = -1) {
  const pid_t child = ::fork();
  if (child != 0) return child;
  try {
    const Cache cache(path, {"device", "library"}, {});
    for (int batch = first; batch < first + count; ++batch) {
      cache.store(with_batch(batch), measurement_for(batch));
      if (done >= 0 && ::write(done, "+", 1) != 1) ::_exit(1);
    }
  } catch (const Error&) {
    ::_exit(1);
  }
  ::_exit(0);
}

TEST(TuneCache, WritersThatStartTogetherLoseNothing) {
  const TestFolder folder;
  const std::string path = folder.path() + "/new/cache";
  std::vector<pid_t> writers;
  for (const int first : {1, 6, 11, 16}) writers.push_back(start_cache_writer(path, first, 10));
  for (const pid_t writer : writers) {
    int status = -1;
    ::waitpid(writer, &status, 0);
    EXPECT_EQ(status, 0);
  }
  const Cache cache(path, {"device", "library"}, {});
  for (int batch = 1; batch <= 25; ++batch)
    EXPECT_EQ(cache.find(with_batch(batch)), measurement_for(batch));
}

TEST(TuneCache, AKillKeepsAllThatWasStoredAndNoPartOfTheRest) {
  const TestFolder folder;
  const std::string path = folder.path() + "/cache";
  for (int round = 0; round < 12; ++round) {
    const int first = 1 + 1000 * round;
    int ends[2];
    ASSERT_EQ(::pipe(ends), 0);
    const pid_t writer = start_cache_writer(path, first, 1000, ends[1]);
    ::close(ends[1]);
    char byte = 0;
    int stored = static_cast<int>(::read(ends[0], &byte, 1));
    // It is nearly always inside a write, and each round at another point of one.
    std::this_thread::sleep_for(std::chrono::microseconds(700 * round));
    ::kill(writer, SIGKILL);
    ::waitpid(writer, nullptr, 0);
    while (::read(ends[0], &byte, 1) == 1) ++stored;
    ::close(ends[0]);

    ASSERT_GT(stored, 0);
    const Cache cache(path, {"device", "library"}, {});
    for (int batch = first; batch < first + stored; ++batch)
      ASSERT_EQ(cache.find(with_batch(batch)), measurement_for(batch));
    const Measurement last = measurement_for(first + stored);
    EXPECT_EQ(cache.find(with_batch(first + stored)).value_or(last), last);
  }
}

}  // namespace
}  // namespace opscope::tune
