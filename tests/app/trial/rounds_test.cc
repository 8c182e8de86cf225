#include "app/trial/rounds.h"

#include <fmt/format.h>
#include <gtest/gtest.h>

#include <random>

#include "app/trial/present.h"

namespace opscope::trial {
namespace {

// A program whose changes each multiply its step, on a machine whose runs scatter.
struct DrawnProgram {
  std::map<std::string, double> factors;
  std::map<std::string, double> loss_factors;
  double scatter = 0.01;
  std::mt19937 random{1};  // NOLINT(*-random-generator-seed, cert-*): the same runs every time.

  Experiment try_out() {
    Experiment experiment{.window = {.skip = 4, .steps = 10}};
    for (const auto& [name, factor] : factors) {
      const Fix& fix = *std::ranges::find(fixes(), name, &Fix::name);
      experiment.changes.push_back(
          {.fixes = {&fix}, .edits = {{&fix.edits.front(), name}}, .code = {name}});
    }
    Progress progress;
    run_rounds(
        experiment, [&](const auto& edits, const Window&) { return run(edits); }, 3, progress);
    return experiment;
  }

  Notes run(const std::vector<PlannedEdit>& edits) {
    double step_us = 1000 * std::normal_distribution(1.0, scatter)(random);
    double loss = 2;
    for (const PlannedEdit& each : edits) {
      step_us *= factors[each.value];
      loss *= loss_factors.try_emplace(each.value, 1).first->second;
    }
    if (step_us == 0) return {.failure = "it crashed"};
    return {.lines = {{"step_us", {fmt::format("{}", step_us)}},
                      {"returned", {"1", fmt::format("{}", loss)}}}};
  }
};

std::string verdicts_of(const Experiment& experiment) {
  const Table trials = present(experiment).table("trials");
  std::string text;
  for (size_t row = 0; row < trials.rows.size(); ++row) {
    text += fmt::format("{} {}{}; ", *trials.at(row, "change").text(),
                        *trials.at(row, "verdict").text(),
                        trials.at(row, "recommended") == Cell(true) ? " *" : "");
  }
  return text;
}

TEST(Trials, WinnersAreMeasuredTogether) {
  DrawnProgram program{
      .factors = {{"autocast", 2}, {"compile", 0.8}, {"tf32", 1}, {"workers", 0.5}}};
  const Experiment experiment = program.try_out();
  EXPECT_EQ(verdicts_of(experiment),
            "autocast worse; compile better *; tf32 same; workers better *; together better *; ");
  EXPECT_NEAR(experiment.gain_of(*experiment.together).after, 400, 10);
  EXPECT_EQ(experiment.changes.front().runs.size(), 1);
}

TEST(Trials, WhatCrashesOrDivergesIsNeverRecommended) {
  DrawnProgram program{
      .factors = {{"autocast", 0.5},
                  {"compile", 0},
                  {"fused-optimizer", 0.5},
                  {"tf32", 0.5},
                  {"workers", 0.5}},
      // Rounding cannot explain 3%, but less precision can.
      .loss_factors = {
          {"autocast", 1.03}, {"fused-optimizer", 1.03}, {"tf32", NAN}, {"workers", 1.5}}};
  EXPECT_EQ(verdicts_of(program.try_out()),
            "autocast better *; compile failed; fused-optimizer diverged; tf32 diverged; workers "
            "diverged; ");
}

TEST(Trials, NoiseAloneIsSeldomRecommendedHoweverManyChangesAreTried) {
  constexpr int kTries = 1000;
  DrawnProgram program;
  for (const Fix& fix : fixes().first(6)) program.factors[std::string(fix.name)] = 1;
  for (const double scatter : {0.03, 0.08, 0.15}) {
    program.scatter = scatter;
    int advised = 0;
    for (int i = 0; i < kTries; ++i) advised += program.try_out().recommended.empty() ? 0 : 1;
    EXPECT_LT(advised, kTries / 20) << scatter;
  }
}

}  // namespace
}  // namespace opscope::trial
