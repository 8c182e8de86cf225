#include "tune/tuner.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/io/machine.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "tune/backend_process.h"
#include "tune/cache.h"
#include "tune/verdict.h"

namespace opscope::tune {
namespace {

using Absence = BackendProcess::Absence;

// Each crash costs a new process, and this many in one convolution is no single candidate's fault.
constexpr size_t kMostCasualties = 4;
// Copies of its tensors that a back end keeps on the host: layouts, and results to compare.
constexpr std::array<size_t, 2> kHostCopies{2, 6};

struct StartedBackend {
  BackendKind kind;
  std::string program;
  std::vector<std::string> libraries;
  Identity identity;
};

// An absence's problem is a whole message.
std::variant<StartedBackend, Absence> start_backend(BackendKind kind, const TunerOptions& options) {
  StartedBackend backend{kind, find_backend_program(kind)};
  if (backend.program.empty()) {
    std::error_code unreadable;
    const bool has_gpu = std::filesystem::exists("/dev/nvidiactl", unreadable);
    return Absence{has_gpu ? Obstacle::kUnusable : Obstacle::kNoDevice, how_to_get_program(kind)};
  }
  backend.libraries = find_libraries(kind, options.library);
  const auto start =
      BackendProcess(backend.program, {backend.libraries, options.settings}, options.patience)
          .await_start();
  if (const auto* identity = std::get_if<Identity>(&start)) {
    backend.identity = *identity;
    return backend;
  }
  const auto& [cause, problem] = std::get<Absence>(start);
  if (cause == Obstacle::kNoLibrary) return Absence{cause, how_to_get_library(kind, problem)};
  return Absence{
      cause,
      fmt::format("{} cannot run here: {}.{}", title_of(kind), problem,
                  cause == Obstacle::kNoDevice ? "\n--backend onednn tunes for the CPU." : "")};
}

StartedBackend choose_backend(const TunerOptions& options, std::vector<Warning>& warnings) {
  auto first = start_backend(options.backend.value_or(BackendKind::kCudnn), options);
  if (auto* backend = std::get_if<StartedBackend>(&first)) return std::move(*backend);
  const auto& [cause, problem] = std::get<Absence>(first);
  if (options.backend) throw Error(problem);
  const bool has_gpu = cause != Obstacle::kNoDevice;
  auto second = start_backend(BackendKind::kOnednn, options);
  if (const auto* absence = std::get_if<Absence>(&second))
    throw Error(has_gpu ? problem + "\nFor the CPU: " + absence->problem : absence->problem);
  if (has_gpu) {
    warnings.push_back({"gpu-unused", fmt::format("these times are the CPU's, because {} "
                                                  "--backend cudnn says more.",
                                                  before_first(problem, "\n"))});
  }
  return std::get<StartedBackend>(std::move(second));
}

class Tuner {
 public:
  explicit Tuner(const TunerOptions& options)
      : options_(options), backend_(choose_backend(options, tuning_.warnings)) {
    tuning_.backend = backend_.kind;
    tuning_.identity = backend_.identity;
    if (options.cache_path.empty()) return;
    tuning_.cache_path = options.cache_path;
    or_drop_cache([&] { cache_.emplace(options.cache_path, backend_.identity, options.settings); });
  }

  Tuning run(const std::vector<Convolution>& convolutions) {
    for (const Convolution& convolution : convolutions) {
      if (tuning_.outcomes.try_emplace(convolution).second) pending_.push_back(convolution);
    }
    take_cached();
    std::erase_if(pending_, [&](const Convolution& each) { return rule_out_if_too_large(each); });
    std::optional<DeviceTurn> turn;
    if (cache_ && !pending_.empty()) {
      turn.emplace(options_.cache_path, device_name(), options_.on_wait);
      // Whoever had the device may have been tuning the same shapes.
      take_cached();
    }
    std::vector<Casualty> casualties;
    while (!pending_.empty()) measure_until_it_ends(casualties);
    return std::move(tuning_);
  }

 private:
  // Tuning is still worth doing when its results cannot be kept.
  void or_drop_cache(const std::function<void()>& use) {
    try {
      use();
    } catch (const Error& error) {
      cache_.reset();
      tuning_.cache_path.clear();
      tuning_.warnings.push_back(
          {"cache-unusable",
           fmt::format("cannot use the cache {} ({}), so new results are not kept. --cache names "
                       "another file; a damaged one can be deleted.",
                       options_.cache_path, error.what())});
    }
  }

  void take_cached() {
    if (options_.retune) return;
    std::erase_if(pending_, [&](const Convolution& convolution) {
      std::optional<Measurement> found;
      if (cache_) or_drop_cache([&] { found = cache_->find(convolution); });
      if (found) tuning_.outcomes[convolution] = {.measurement = std::move(*found), .cached = true};
      return found.has_value();
    });
  }

  bool rule_out_if_too_large(const Convolution& convolution) {
    size_t bytes = 0;
    for (const Tensor tensor : kTensors)
      bytes += convolution.bytes(tensor) * kHostCopies[ordinal(backend_.kind)];
    if (bytes <= memory_bytes_) return false;
    tuning_.outcomes[convolution].problem =
        fmt::format("it needs about {} of memory, and this machine has {}", format_bytes(bytes),
                    format_bytes(memory_bytes_));
    return true;
  }

  // Which piece of hardware it is, where the identity says only what kind.
  std::string device_name() const {
    const std::vector<std::string> names = machine_names();
    std::string machine = names.empty() ? "" : names.front();
    if (backend_.kind == BackendKind::kOnednn) return machine;
    return fmt::format("{} GPU {} of {}", machine, options_.settings.gpu,
                       variable("CUDA_VISIBLE_DEVICES"));
  }

  // Takes convolutions off `pending_` for as long as one process lasts.
  void measure_until_it_ends(std::vector<Casualty>& casualties) {
    BackendProcess process(backend_.program,
                           {{backend_.identity.path}, options_.settings, pending_, casualties},
                           options_.patience);
    if (const auto start = process.await_start(); const auto* gone = std::get_if<Absence>(&start)) {
      while (!pending_.empty()) settle({.problem = gone->problem});
    }
    while (!pending_.empty()) {
      options_.on_progress(tuning_.outcomes.size() - pending_.size(), tuning_.outcomes.size());
      auto answer = process.await_measurement();
      const auto* failure = std::get_if<BackendProcess::Failure>(&answer);
      if (failure != nullptr && failure->culprit && casualties.size() < kMostCasualties) {
        casualties.push_back(*failure->culprit);
        return;
      }
      casualties.clear();
      settle(failure != nullptr ? Outcome{.problem = failure->problem}
                                : Outcome{std::get<Measurement>(std::move(answer))});
      if (failure != nullptr && failure->ended) return;
    }
  }

  void settle(Outcome outcome) {
    if (cache_ && outcome.problem.empty() && outcome.measurement.is_complete() &&
        find_unsteady(outcome.measurement) == nullptr) {
      or_drop_cache([&] { cache_->store(pending_.front(), outcome.measurement); });
    }
    tuning_.outcomes[pending_.front()] = std::move(outcome);
    pending_.erase(pending_.begin());
  }

  const TunerOptions& options_;
  Tuning tuning_;
  StartedBackend backend_;
  std::optional<Cache> cache_;
  std::vector<Convolution> pending_;
  std::uint64_t memory_bytes_ = usable_memory_bytes();
};

}  // namespace

Tuning tune_convolutions(const std::vector<Convolution>& convolutions,
                         const TunerOptions& options) {
  return Tuner(options).run(convolutions);
}

}  // namespace opscope::tune
