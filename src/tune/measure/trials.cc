#include "tune/measure/trials.h"

#include <algorithm>
#include <cmath>
#include <deque>
#include <map>

#include "tune/measure/reference.h"

namespace opscope::tune {
namespace {

// Short calls are timed several at once, for this long, since a GPU's clock ticks in microseconds.
constexpr double kShortestSampleUs = 200;
constexpr double kMostCallsInSample = 100;
// A call this long hardly feels what the last candidate left in the caches.
constexpr double kLongCallUs = 10'000;
// Something slow gets fewer repeats: as many as fit in this much for each that was asked for.
constexpr double kBudgetPerRepeatUs = 40'000;
constexpr std::int64_t kFewestRepeats = 5;

struct Entrant {
  std::unique_ptr<Candidate> candidate;
  Trial trial;

  bool ran() const { return trial.status == Status::kOk || trial.status == Status::kWrong; }
};

// The repeated timing of a candidate, or of a conversion.
class Series {
 public:
  Series(Entrant& owner, std::function<double(std::int64_t calls)> time_us)
      : owner_(&owner), time_us_(std::move(time_us)) {}

  Entrant& owner() const { return *owner_; }
  Timing timing() const { return Timing::of(samples_us_); }

  void warm_up(const Settings& settings) {
    double spent_us = call_us_ = time_us_(1);
    for (std::int64_t call = 1; call < settings.warm_up; ++call) {
      if (spent_us > kBudgetPerRepeatUs * static_cast<double>(settings.warm_up)) break;
      const double call_us = time_us_(1);
      spent_us += call_us;
      call_us_ = std::min(call_us_, call_us);
    }
  }

  void sample(const Settings& settings) {
    const double budget_us = kBudgetPerRepeatUs * static_cast<double>(settings.repeats);
    if (std::ssize(samples_us_) >= kFewestRepeats && spent_us_ > budget_us) return;
    if (call_us_ < kLongCallUs) time_us_(1);
    const double calls = std::min(std::ceil(kShortestSampleUs / call_us_), kMostCallsInSample);
    const double sample_us = time_us_(static_cast<std::int64_t>(calls));
    spent_us_ += sample_us;
    samples_us_.push_back(sample_us / calls);
  }

 private:
  Entrant* owner_;
  std::function<double(std::int64_t)> time_us_;
  double call_us_ = 0;
  double spent_us_ = 0;
  std::vector<double> samples_us_;
};

class Contest {
 public:
  Contest(Backend& backend, const Convolution& convolution, const std::vector<Casualty>& casualties,
          const Announce& announce)
      : tolerance_(tolerance_of(convolution.precision)),
        casualties_(casualties),
        announce_(announce),
        workbench_(backend.workbench(convolution)),
        reference_(convolution) {}

  Measurement run(const Settings& settings) {
    Measurement measurement;
    for (const Layout layout : kLayouts) {
      double& listing_us = measurement.listing_us[ordinal(layout)];
      listing_us = enter(layout, &Workbench::candidates);
      const auto works = [&](const Entrant& e) { return e.trial.layout == layout && e.ran(); };
      if (std::ranges::none_of(entrants_, works))
        listing_us += enter(layout, &Workbench::fallbacks);
    }
    baseline_result_ = std::string();
    time_all(settings);
    announce_(nullptr);
    for (const Entrant& entrant : entrants_) measurement.trials.push_back(entrant.trial);
    return measurement;
  }

 private:
  // Returns the time that the library took to list them.
  double enter(Layout layout, Candidates (Workbench::*list)(Layout)) {
    announce_(nullptr);
    const Stopwatch listing;
    Candidates candidates = ((*workbench_).*list)(layout);
    const double listing_us = listing.elapsed_us();
    for (std::unique_ptr<Candidate>& candidate : candidates) {
      Trial trial{layout, candidate->algorithm(), candidate->notes()};
      const auto is_same = [&](const auto& other) {
        return other.layout == layout && other.algorithm == trial.algorithm;
      };
      if (std::ranges::any_of(entrants_, is_same, &Entrant::trial)) continue;
      if (const auto fell = std::ranges::find_if(casualties_, is_same); fell != casualties_.end()) {
        trial.status = Status::kCrashed;
        trial.problem = fell->problem;
      }
      entrants_.push_back({std::move(candidate), std::move(trial)});
      attempt(entrants_.back(), [&] { run_once(entrants_.back()); });
    }
    return listing_us;
  }

  void attempt(Entrant& entrant, const std::function<void()>& step) {
    if (!entrant.ran()) return;
    announce_(&entrant.trial);
    try {
      step();
    } catch (const Refusal& refusal) {
      entrant.trial.status = refusal.status;
      entrant.trial.problem = refusal.what();
    }
  }

  void run_once(Entrant& entrant) {
    auto& [candidate, trial] = entrant;
    const Stopwatch setup;
    trial.workspace_bytes = candidate->set_up();
    trial.setup_us = setup.elapsed_us();
    candidate->load();
    const Stopwatch first_run;
    candidate->run_us(1);
    trial.first_run_us = first_run.elapsed_us();
    check(trial, candidate->result());
  }

  // The first right result is kept, so that every element of the others is compared with something.
  void check(Trial& trial, std::string result) {
    if (judge(trial, result) && !agreeing_.empty()) {
      reference_.sample_widest_gap(result, baseline_result_);
      judge(trial, result);
      if (Trial baseline; !judge(baseline, baseline_result_)) {
        // The others matched it where it is wrong, or this element would have been sampled before.
        for (Trial* other : agreeing_) judge(*other, baseline_result_);
        agreeing_.clear();
      }
    }
    if (trial.status != Status::kOk) return;
    if (agreeing_.empty()) baseline_result_ = std::move(result);
    agreeing_.push_back(&trial);
  }

  bool judge(Trial& trial, std::string_view result) const {
    trial.error = reference_.error_of(result);
    if (trial.error <= tolerance_) return true;
    trial.status = Status::kWrong;
    trial.problem = std::isinf(trial.error) ? "its result has gaps, NaNs or infinities"
                                            : "its result differs from the reference";
    return false;
  }

  // Takes turns, so that a change in the machine's load or clock touches all alike.
  void time_all(const Settings& settings) {
    std::deque<Series> all;
    std::map<std::string, const Series*> conversions;
    std::vector<std::pair<Timing*, const Series*>> wanted;
    for (Entrant& entrant : entrants_) {
      if (!entrant.ran()) continue;
      Candidate* candidate = entrant.candidate.get();
      all.emplace_back(entrant, [=](std::int64_t calls) { return candidate->run_us(calls); });
      wanted.emplace_back(&entrant.trial.run, &all.back());
      for (const Layout plain : kPlainLayouts) {
        const std::string name = candidate->conversion_name(plain);
        if (name.empty()) continue;
        const Series*& series = conversions[std::string(name_of(plain)) + name];
        const auto convert = [=](std::int64_t calls) {
          return candidate->convert_us(plain, calls);
        };
        if (series == nullptr) series = &all.emplace_back(entrant, convert);
        wanted.emplace_back(&entrant.trial.conversion[ordinal(plain)], series);
      }
    }
    // What has run once is expected to run again, so a refusal here ends the whole contest.
    for (std::int64_t round = 0; round <= settings.repeats; ++round) {
      for (Series& series : all) {
        announce_(&series.owner().trial);
        round == 0 ? series.warm_up(settings) : series.sample(settings);
      }
    }
    for (const auto& [timing, series] : wanted) *timing = series->timing();
  }

  double tolerance_;
  const std::vector<Casualty>& casualties_;
  const Announce& announce_;
  std::unique_ptr<Workbench> workbench_;
  Reference reference_;
  std::deque<Entrant> entrants_;
  std::string baseline_result_;
  std::vector<Trial*> agreeing_;  // With the baseline, which is the first of them.
};

}  // namespace

Measurement run_trials(Backend& backend, const Convolution& convolution, const Settings& settings,
                       const std::vector<Casualty>& casualties, const Announce& announce) {
  announce(nullptr);
  return Contest(backend, backend.as_run(convolution), casualties, announce).run(settings);
}

}  // namespace opscope::tune
