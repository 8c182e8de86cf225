#include "app/trial/rounds.h"

#include <algorithm>

#include "base/error.h"

namespace opscope::trial {
namespace {

// Less is not worth an edit.
constexpr double kLeastGain = 0.05;
// A gain of this much that may be noise gets more rounds, and a loss of this much gets no more.
constexpr double kPromisingGain = 0.1;
constexpr double kHopelessLoss = 0.3;

Timing timing_in(const Notes& notes) {
  Timing timing{notes.numbers("step_us"), notes.number("warm_up_us"), notes.number("peak_bytes")};
  const std::array<std::string, 3> series{"differentiated", "returned", "output"};
  for (size_t i = 0; i < series.size(); ++i) {
    const std::vector<double> pairs = notes.numbers(series[i]);
    for (size_t k = 0; k + 1 < pairs.size(); k += 2)
      timing.losses[i][static_cast<std::int64_t>(pairs[k])] = pairs[k + 1];
  }
  return timing;
}

class Rounds {
 public:
  Rounds(Experiment& experiment, const Timer& time, size_t rounds, Progress& progress)
      : experiment_(experiment), time_(time), rounds_(rounds), progress_(progress) {}

  void try_each() {
    progress_.expect(rounds_ * (experiment_.count_applied() + 1));
    for (size_t round = 0; round < 2 * rounds_; ++round) {
      std::vector<Arm*> arms;
      for (Arm& arm : experiment_.changes) {
        if (!arm.is_applied()) continue;
        if (is_open(arm, round))
          arms.push_back(&arm);
        else if (round < rounds_)
          progress_.advance(1);
      }
      if (arms.empty()) return;
      if (round >= rounds_) progress_.expect(arms.size() + 1);
      run_round(arms, round);
    }
  }

  void confirm_winners() {
    std::vector<Arm*> winners;
    for (Arm& arm : experiment_.changes) {
      if (wins(arm)) winners.push_back(&arm);
    }
    if (winners.empty()) return;
    Arm& best = **std::ranges::min_element(
        winners, {}, [&](const Arm* arm) { return experiment_.gain_of(*arm).after; });
    if (winners.size() > 1) {
      Arm& all = experiment_.together.emplace();
      for (const Arm* arm : winners) {
        all.fixes.push_back(arm->fixes.front());
        all.edits.insert(all.edits.end(), arm->edits.begin(), arm->edits.end());
        all.code.insert(all.code.end(), arm->code.begin(), arm->code.end());
      }
      all.predicted_share = experiment_.predicted_share(all.fixes);
      // Changes can get in each other's way.
      if (confirm(all) &&
          experiment_.gain_of(all).after < experiment_.gain_of(best).after * (1 + kPromisingGain)) {
        experiment_.recommended.insert(all.fixes.begin(), all.fixes.end());
        return;
      }
    }
    if (confirm(best)) experiment_.recommended.insert(best.fixes.front());
  }

 private:
  bool is_open(const Arm& arm, size_t round) const {
    if (arm.has_failed || !experiment_.cut_short.empty()) return false;
    if (arm.runs.empty()) return true;
    const EstimatedChange gain = experiment_.gain_of(arm);
    const double share = gain.share().value_or(0);
    if (round < rounds_) return share < kHopelessLoss;
    return gain.verdict == Verdict::kUnsure && share < -kPromisingGain && is_safe(arm);
  }

  bool is_safe(const Arm& arm) const {
    const LossChange::Verdict loss = experiment_.loss_of(arm).verdict;
    return loss != LossChange::Verdict::kDiverges &&
           (loss != LossChange::Verdict::kNotSeen || arm.alters() == Fix::Alters::kNothing);
  }

  bool wins(const Arm& arm) const {
    if (arm.has_failed || arm.runs.empty()) return false;
    const EstimatedChange gain = experiment_.gain_of(arm);
    return gain.verdict == Verdict::kBetter && gain.share() < -kLeastGain && is_safe(arm);
  }

  // Of several changes, one may win by luck. It will not again, in runs that did not choose it.
  bool confirm(Arm& arm) {
    progress_.expect(2 * rounds_);
    Experiment fresh;
    for (size_t round = 0; round < rounds_; ++round) {
      run_round({&arm}, round);
      if (arm.has_failed || !experiment_.cut_short.empty()) return false;
      fresh.baseline.runs.push_back(experiment_.baseline.runs.back());
    }
    const Arm again{
        .runs = {arm.runs.end() - static_cast<std::ptrdiff_t>(rounds_), arm.runs.end()}};
    arm.was_not_confirmed = !(wins(arm) && fresh.gain_of(again).share() < -kLeastGain);
    return !arm.was_not_confirmed;
  }

  // The order turns, so that a machine that warms up or cools down favours none.
  void run_round(std::vector<Arm*> arms, size_t round) {
    arms.insert(arms.begin(), &experiment_.baseline);
    if (round % 2 == 1) std::ranges::reverse(arms);
    for (Arm* arm : arms) {
      if (experiment_.cut_short.empty()) run_once(*arm);
      progress_.advance(1);
    }
  }

  void run_once(Arm& arm) {
    const bool is_baseline = &arm == &experiment_.baseline;
    Notes notes = time_(arm.edits, experiment_.window);
    // Only a run with no change may reach the program's end. The others stop short of it.
    if (is_baseline && arm.runs.empty() && notes.failure.empty() && !notes.text("ended").empty()) {
      fit_window(experiment_.window, notes);
      notes = time_({}, experiment_.window);
    }
    if (!notes.stopped_by.empty()) {
      experiment_.cut_short = notes.stopped_by;
      return;
    }
    Timing timing = timing_in(notes);
    if (notes.failure.empty() && timing.step_us.empty())
      notes.failure = "it ran too few steps to time";
    if (notes.failure.empty()) {
      arm.runs.push_back(std::move(timing));
      return;
    }
    if (is_baseline && arm.runs.empty())
      throw Error("the program fails with no change: {}", notes.failure);
    if (is_baseline) experiment_.cut_short = "the program failed with no change: " + notes.failure;
    arm.has_failed = true;
    arm.reason = notes.failure;
  }

  Experiment& experiment_;
  const Timer& time_;
  size_t rounds_;
  Progress& progress_;
};

}  // namespace

void run_rounds(Experiment& experiment, const Timer& time, size_t rounds, Progress& progress) {
  Rounds all(experiment, time, rounds, progress);
  all.try_each();
  all.confirm_winners();
}

}  // namespace opscope::trial
