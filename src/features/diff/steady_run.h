#pragma once

#include <cstddef>
#include <map>
#include <optional>
#include <span>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "features/diff/step_samples.h"

namespace opscope {

// One run's samples in the order in which they ran, with the warm-up set apart.
// Times are in microseconds, as means over the hosts or ranks. Refers to the samples.
class SteadyRun {
 public:
  struct Step {
    std::int64_t number = 0;
    const StepSamples::Sample* sample = nullptr;
    double scale = 1;

    double mean_us(WideDuration sum) const {
      return scale * to_microseconds(sum) / static_cast<double>(sample->participants);
    }
    double duration_us() const { return mean_us(sample->parts.total()); }
  };

  struct OpSeries {
    std::string type;
    double mean_count = 0;
    // Only the steps in which it had work of its own, by their place in `steady()`.
    std::vector<std::pair<std::size_t, double>> times;
  };
  using OpName = std::pair<Side, std::string>;

  // With no `warm_up`, finds it. `name` is for the error if that leaves no step.
  // With a `kind`, it has only those steps.
  SteadyRun(const StepSamples& samples, std::optional<StepKind> kind,
            std::optional<std::size_t> warm_up, std::string_view name);

  // Of the median step; zero if the steps do not say.
  std::int64_t tokens() const;
  // Scales each step's times to what that many tokens would take.
  void scale_to(std::int64_t tokens);

  // If not, its whole span stands as the one step.
  bool has_steps() const { return has_steps_; }
  bool is_inferred() const { return steady().front().sample->inferred; }
  std::span<const Step> all() const { return steps_; }
  std::span<const Step> steady() const { return all().subspan(warm_up_); }
  std::size_t warm_up() const { return warm_up_; }

  // `time_of(parts)` for each steady step.
  template <class TimeOf>
  std::vector<double> series(TimeOf time_of) const {
    std::vector<double> values;
    for (const Step& step : steady()) values.push_back(step.mean_us(time_of(step.sample->parts)));
    return values;
  }

  // The ops with work of their own in the steady steps, by "name" or by "type". Or the parts of
  // the model, by one of StepSamples' types for those.
  std::map<OpName, OpSeries> ops(std::string_view by) const;

 private:
  const StepSamples* samples_;
  bool has_steps_ = false;
  std::vector<Step> steps_;
  std::size_t warm_up_ = 0;
};

}  // namespace opscope
