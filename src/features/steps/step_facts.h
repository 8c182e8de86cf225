#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "features/facts.h"
#include "features/inventory.h"
#include "features/steps/usual_steps.h"

namespace opscope {

// In order of precedence: each instant of a step goes to the first that is active.
enum class Part : std::uint8_t {
  kDeviceCompute,
  kCommunication,
  kCopy,
  kProfiler,
  kLoading,
  kInput,
  kCompile,
  kQueued,
  kHost,
  kOther
};

// As the columns of `steps` come. There, the last three are parts of kOther.
constexpr std::array kParts{Part::kDeviceCompute, Part::kCommunication, Part::kCopy,  Part::kInput,
                            Part::kCompile,       Part::kHost,          Part::kOther, Part::kQueued,
                            Part::kLoading,       Part::kProfiler};

constexpr std::string_view name_of(Part part) {
  constexpr std::array kNames{"device_compute", "communication", "copy",   "profiler", "loading",
                              "input",          "compile",       "queued", "host",     "other"};
  return kNames[static_cast<std::size_t>(part)];
}

// "input_us"
std::string column_of(Part part);
// "Waiting for input", or with "GPU" as the accelerator, "GPU compute".
std::string label_of(Part part, std::string_view accelerator);

class Parts {
 public:
  WideDuration& operator[](Part part) { return times_[static_cast<std::size_t>(part)]; }
  WideDuration operator[](Part part) const { return times_[static_cast<std::size_t>(part)]; }

  WideDuration total() const;
  WideDuration device_work() const;
  Parts& operator+=(const Parts& other);
  // Rounding goes to the largest part, so that the parts still add up.
  Parts divided_by(std::int64_t count) const;

  bool operator==(const Parts&) const = default;

 private:
  std::array<WideDuration, kParts.size()> times_{};
};

struct StepRow {
  Participant participant;
  std::int64_t number = 0;
  bool inferred = false;
  Place place;
  Parts parts;
  // In a row for one device.
  std::string host;
  std::string device;
  StepKind kind = StepKind::kUnknown;
  std::optional<std::int64_t> tokens;

  StepSize size() const { return {kind, tokens, place.length() - parts[Part::kProfiler]}; }
  auto order() const { return std::tie(participant.number, place.file, place.start); }
  bool operator==(const StepRow&) const = default;
};

// The mean step, evaluations aside; or the whole span of a run that has no steps.
struct StepSummary {
  std::int64_t steps = 0;
  bool inferred = false;
  Parts mean;
  WideDuration shortest{};
  WideDuration median{};
  WideDuration longest{};

  WideDuration duration() const { return mean.total(); }
  double share_of(Part part) const { return share(mean[part], duration()); }
};

struct StepFacts {
  std::vector<StepRow> steps;
  std::vector<StepRow> device_steps;
  // For each profile that has no steps, its whole span.
  std::vector<StepRow> spans;
  std::vector<StepRow> device_spans;

  static StepFacts of(const Selection& selection);
  void merge(StepFacts&& other);

  // The steps if there are any, else the spans.
  const std::vector<StepRow>& rows() const { return steps.empty() ? spans : steps; }
  const std::vector<StepRow>& device_rows() const {
    return steps.empty() ? device_spans : device_steps;
  }
  StepSummary summary() const;
  // The mean of the rows that are neither slow for their kind nor odd at an end.
  Parts usual() const;
};

}  // namespace opscope
