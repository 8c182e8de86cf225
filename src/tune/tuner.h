#pragma once

#include <chrono>
#include <functional>
#include <map>
#include <optional>
#include <string>
#include <vector>

#include "base/warning.h"
#include "tune/backends.h"
#include "tune/measurement.h"

namespace opscope::tune {

struct TunerOptions {
  std::optional<BackendKind> backend;  // By default cuDNN where it works, and otherwise oneDNN.
  std::string library;
  Settings settings;
  std::chrono::seconds patience{120};
  std::string cache_path;  // Empty for no cache.
  bool retune = false;

  std::function<void(size_t done, size_t total)> on_progress = [](size_t, size_t) {};
  std::function<void()> on_wait = [] {};  // For another tuner.
};

// How one convolution fared.
struct Outcome {
  Measurement measurement;
  std::string problem;  // Why there is none, if so.
  bool cached = false;
};

struct Tuning {
  BackendKind backend = BackendKind::kOnednn;
  Identity identity;
  std::string cache_path;  // Empty if none was used.
  std::map<Convolution, Outcome> outcomes;
  std::vector<Warning> warnings;
};

// Measures those that the cache lacks, in order. Throws if no back end starts.
Tuning tune_convolutions(const std::vector<Convolution>& convolutions, const TunerOptions& options);

}  // namespace opscope::tune
