#include "derive/activity/episodes.h"

#include <algorithm>
#include <set>
#include <span>

#include "base/text/text.h"
#include "derive/activity/activity.h"
#include "import/names/conv_kernels.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

using KernelRole = ConvKernel::Role;

// A tuned direction runs one algorithm, now and then with a second kernel for the edges.
constexpr size_t kLeastAlgorithms = 3;
// The rest is for profiles without kernel names. A tuned op launches about three kernels.
constexpr size_t kLeastUnnamedKernels = 8;
// A launch takes some 10 µs, so an op that takes this long for each was waiting for them.
constexpr Duration kWaitedPerKernel = std::chrono::microseconds(50);
// The host waits for every candidate, and only the winner's last run can outlast the op.
constexpr double kLeastWaitedShare = 0.5;
// A tiled FFT with this many kernels can fill the driver's queue, which also blocks the host. Its
// kernels are all alike, where other candidates do in one kernel what takes it hundreds.
constexpr size_t kKernelsThatFillQueue = 256;
constexpr int kOutlierFactor = 10;

struct ConvWork {
  std::uint32_t device = 0;
  EventRef execution;
  OpId op = kNone;
  Interval time;
  EventRef event;
  std::uint32_t step = kNone;
  Duration next_op = Duration::max();  // When another op follows it on its stream.

  auto owner() const { return std::tie(device, execution, op); }
};

using ConvRun = std::span<const ConvWork>;

class EpisodeFinder {
 public:
  explicit EpisodeFinder(const Selection& selection)
      : selection_(selection), profile_(selection.profile()), names_(profile_.strings.size()) {
    std::vector<bool> known(names_.size());
    for (const Label& label : profile_.labels) {
      if (label.kind != Kind::kKernel || known[label.name]) continue;
      known[label.name] = true;
      names_[label.name] = classify_conv_kernel(profile_.strings[label.name]);
    }
  }

  std::vector<Tuning::Episode> find() const {
    const std::vector<ConvWork> work = gather();
    std::vector<Tuning::Episode> episodes;
    for (size_t first = 0; first < work.size();) {
      const ConvRun run = next_run(ConvRun(work).subspan(first));
      first += run.size();
      if (auto episode = examine(run)) episodes.push_back(std::move(*episode));
    }
    std::ranges::stable_sort(episodes, {}, &Tuning::Episode::time);
    return episodes;
  }

 private:
  const ConvKernel& role_of(EventRef event) const { return names_[profile_.label_of(event).name]; }
  size_t slot_of(OpId op) const { return op == kNone ? profile_.ops.size() : op; }

  // Convolutions, and whatever else ran a marker. The last slot is for work with no op.
  std::vector<bool> ops_that_may_tune() const {
    std::vector<bool> may_tune = names::ops_among(profile_, names::kTunedOps);
    may_tune.push_back(false);
    if (std::ranges::count(names_, KernelRole::kMarker, &ConvKernel::role) == 0) return may_tune;
    for (const Track& track : profile_.tracks) {
      for (EventIndex event = 0; event < track.origin.size(); ++event) {
        if (names_[profile_.label_of(track, event).name].role != KernelRole::kMarker) continue;
        may_tune[slot_of(track.origin[event].op)] = true;
      }
    }
    return may_tune;
  }

  std::vector<ConvWork> gather() const {
    const std::vector<bool> may_tune = ops_that_may_tune();
    std::vector<ConvWork> work;
    for (TrackId id = 0; id < profile_.tracks.size(); ++id) {
      const Track& track = profile_.tracks[id];
      if (track.role != Track::Role::kStream || !selection_.has_device(track.device)) continue;
      bool follows_gathered = false;
      for (EventIndex event = 0; event < track.size(); ++event) {
        if (profile_.label_of(track, event).kind != Kind::kKernel) continue;
        const Origin& origin = track.origin[event];
        if (follows_gathered && work.back().op != origin.op) {
          work.back().next_op = track.start[event];
        }
        follows_gathered = may_tune[slot_of(origin.op)];
        if (!follows_gathered) continue;
        work.push_back({track.device, origin.execution, origin.op, track.interval(event),
                        EventRef{id, event}, origin.step});
      }
    }
    std::ranges::stable_sort(work, {}, [](const ConvWork& item) {
      return std::tie(item.device, item.execution, item.op, item.time.start);
    });
    return work;
  }

  // One execution's kernels. Where the host's side is missing, another op or step ends it.
  static ConvRun next_run(ConvRun rest) {
    const ConvWork& first = rest.front();
    Duration cut = first.next_op;
    size_t size = 1;
    for (; size < rest.size() && rest[size].owner() == first.owner(); ++size) {
      const ConvWork& item = rest[size];
      if (!first.execution && (item.time.start >= cut || item.step != first.step)) break;
      cut = std::min(cut, item.next_op);
    }
    return rest.first(size);
  }

  std::optional<Tuning::Episode> examine(ConvRun run) const {
    const bool has_markers = std::ranges::any_of(
        run, [&](const ConvWork& item) { return role_of(item.event).role == KernelRole::kMarker; });
    if (!has_markers && (run.size() < kLeastAlgorithms || run.front().op == kNone)) return {};
    Tuning::Episode episode{.has_markers = has_markers};
    if (!has_markers && !has_kernel_names(run)) {
      if (!waits_like_tuning(run)) return {};
      episode.steady = work_after_host(run);
    } else {
      episode.candidates = split_trials(run, has_markers);
      if (!has_markers && !tries_several(run, episode.candidates)) return {};
      pick_winner(run, episode);
    }
    locate(run, episode);
    return episode;
  }

  // A Timeline calls each kernel after its op.
  bool has_kernel_names(ConvRun run) const {
    const std::string_view name = profile_.strings[profile_.label_of(run.front().event).name];
    const Op& op = profile_.ops[run.front().op];
    return name != profile_.strings[op.type] && !name.starts_with(profile_.strings[op.name]);
  }

  bool waits_like_tuning(ConvRun run) const {
    if (run.size() < kLeastUnnamedKernels || !run.front().execution) return false;
    const Interval host = profile_.interval_of(run.front().execution);
    Duration total{};
    for (const ConvWork& item : run) total += item.time.length();
    const Duration waited = total - work_after_host(run);
    if (share(waited, total) < kLeastWaitedShare ||
        std::min(host.length(), total) / std::ssize(run) < kWaitedPerKernel) {
      return false;
    }
    const auto outliers = std::ranges::count_if(run, [&](const ConvWork& item) {
      return item.time.length() / kOutlierFactor > total / std::ssize(run);
    });
    return run.size() < kKernelsThatFillQueue || outliers > std::ptrdiff_t{2};
  }

  // What the host did not wait for, and at least the last kernel.
  Duration work_after_host(ConvRun run) const {
    const Duration host_end = profile_.interval_of(run.front().execution).end;
    Duration after{};
    for (const ConvWork& item : run) {
      if (item.time.end > host_end || &item == &run.back()) after += item.time.length();
    }
    return after;
  }

  // Markers follow each candidate. Without them, the kernels' names tell where one ends.
  std::vector<Tuning::Trial> split_trials(ConvRun run, bool by_markers) const {
    std::vector<Tuning::Trial> trials;
    bool is_over = true;
    bool is_complete = false;
    Duration longest{};
    for (const ConvWork& item : run) {
      const ConvKernel& kernel = role_of(item.event);
      if (kernel.role == KernelRole::kMarker) {
        is_over = true;
        continue;
      }
      if (!by_markers && !is_over && kernel.role != KernelRole::kOther) {
        const std::string_view current = trials.back().algorithm;
        is_over = !current.empty() && (is_complete || kernel.algorithm != current);
      }
      if (std::exchange(is_over, false)) {
        trials.emplace_back();
        longest = Duration::min();
        is_complete = false;
      }
      Tuning::Trial& trial = trials.back();
      ++trial.kernels;
      trial.time += item.time.length();
      trial.is_filter_gradient = trial.is_filter_gradient || kernel.is_filter_gradient;
      is_complete = is_complete || kernel.role >= KernelRole::kLastStage;
      const bool is_main = !kernel.algorithm.empty();
      if (is_main && trial.algorithm.empty()) longest = Duration::min();
      if ((is_main || trial.algorithm.empty()) && item.time.length() > longest) {
        longest = item.time.length();
        trial.algorithm = kernel.algorithm;
        trial.kernel = profile_.label_of(item.event).name;
      }
    }
    return trials;
  }

  bool runs_both_gradients(OpId op) const {
    return op != kNone && names::kBothGradientOps.has(profile_.strings[profile_.ops[op].type]);
  }

  bool tries_several(ConvRun run, const std::vector<Tuning::Trial>& trials) const {
    if (trials.size() < kLeastAlgorithms) return false;
    std::set<std::pair<std::string_view, StringId>> different;
    for (const Tuning::Trial& trial : trials) {
      if (trial.algorithm.empty()) continue;
      const bool is_whole = names_[trial.kernel].role == KernelRole::kWhole;
      different.emplace(trial.algorithm, is_whole ? trial.kernel : 0);
    }
    const size_t extra = runs_both_gradients(run.front().op) ? 1 : 0;
    if (different.size() < kLeastAlgorithms + extra) return false;
    // The winner is one of the candidates, and the host waits for those.
    const Tuning::Trial& last = trials.back();
    const bool ran_before = std::any_of(trials.begin(), trials.end() - 1, [&](const auto& trial) {
      return trial.algorithm == last.algorithm &&
             (trial.kernel == last.kernel || names_[last.kernel].role != KernelRole::kWhole);
    });
    const EventRef host = run.front().execution;
    const bool waited = !host || run.front().time.end <= profile_.interval_of(host).end;
    return waited && (ran_before || last.algorithm == "FFT");
  }

  void pick_winner(ConvRun run, Tuning::Episode& episode) const {
    std::vector<Tuning::Trial>& trials = episode.candidates;
    // XLA tunes while it compiles, and runs the winner later.
    if (trials.empty() || role_of(run.back().event).role == KernelRole::kMarker) return;
    episode.winner = trials.back();
    episode.steady = episode.winner.time;
    trials.pop_back();
    if (!runs_both_gradients(run.front().op)) return;
    const auto second = std::ranges::find(trials, true, &Tuning::Trial::is_filter_gradient);
    if (second == trials.begin() ||
        (second == trials.end() && !episode.winner.is_filter_gradient)) {
      return;
    }
    episode.steady += (second - 1)->time;
    trials.erase(second - 1);
  }

  // It starts with the host's op, but not while the device is still busy with earlier ones.
  void locate(ConvRun run, Tuning::Episode& episode) const {
    const ConvWork& first = run.front();
    episode.first_work = first.event;
    episode.op = first.op;
    episode.kernels = std::ssize(run);
    episode.shapes = profile_.label_of(first.event).shapes;
    episode.time = first.time;
    for (const ConvWork& item : run) episode.time.end = std::max(episode.time.end, item.time.end);
    episode.steady = std::min(episode.steady, episode.time.length());
    if (!first.execution) return;

    if (const StringId shapes = profile_.label_of(first.execution).shapes) episode.shapes = shapes;
    Duration start = profile_.interval_of(first.execution).start;
    if (start >= first.time.start) return;
    for (const Activity::OnDevice& device : selection_.shared<Activity>().devices) {
      if (device.device != first.device) continue;
      const auto earlier = device.compute.overlapping({start, first.time.start});
      if (!earlier.empty()) start = earlier.back().end;
    }
    episode.time.start = std::min(start, first.time.start);
  }

  const Selection& selection_;
  const Profile& profile_;
  std::vector<ConvKernel> names_;  // By string.
};

}  // namespace

Tuning Tuning::of(const Selection& selection) {
  if (std::ranges::none_of(selection.profile().tracks, &Track::on_device)) return {};
  Tuning tuning{.episodes = EpisodeFinder(selection).find()};
  for (const Episode& episode : tuning.episodes) tuning.lost.append(episode.lost());
  return tuning;
}

}  // namespace opscope
