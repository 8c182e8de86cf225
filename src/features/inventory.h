#pragma once

#include <optional>
#include <set>
#include <string>
#include <vector>

#include "features/analysis.h"

namespace opscope {

// A host or rank of a run.
struct Participant {
  std::uint32_t number = 0;
  std::string host;
  std::optional<std::int64_t> rank;

  static Participant of(const Profile& profile) {
    return {profile.participant, profile.host, profile.rank};
  }
  std::string describe() const;  // "rank 3", or its host.
  auto operator<=>(const Participant&) const = default;
};

// What a run's files are, without a look at their events.
struct Inventory {
  struct File {
    std::uint32_t number = 0;
    SourceFile source;
    Participant participant;
    Framework framework = Framework::kUnknown;
    Duration length{};
    std::vector<Device> devices;  // Those selected.
    std::vector<Device> working;  // Of those, the accelerators that ran anything.
    bool has_events = false;      // A log or a memory snapshot has none.
    bool has_unused_gpu = false;  // It lists a GPU, and no accelerator ran anything.
    bool drives_gpu = false;
    bool steps_overlap = false;  // They are concurrent requests, cut where each one ends.
    std::vector<ProducerNote> notes;
    TrainingLoop loop = TrainingLoop::kOwn;
    std::optional<int> cores;  // That its process could use.
  };

  std::vector<File> files;
  // What filters could have named.
  std::set<std::string> all_devices;
  std::optional<StepRange> all_steps;
  std::int64_t selected_steps = 0;

  static Inventory of(const Selection& selection);
  void merge(Inventory&& other);

  Framework framework() const;
  TrainingLoop loop() const { return files.front().loop; }
  std::size_t participants() const;
  // "GPU" or "TPU"; empty when nothing ran on either.
  std::string accelerator() const;
};

// "logs/train · TensorFlow · 1 host · Tesla T4 · 20 steps"
Paragraph run_heading(const Context& context);

}  // namespace opscope
