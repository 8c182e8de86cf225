#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

#include "derive/activity/collective_calls.h"
#include "features/facts.h"
#include "features/inventory.h"
#include "simulate/skeleton.h"

namespace opscope {

// Each file's collectives and steps: all that it takes to match ranks with each other.
struct JobFacts {
  struct StepRow {
    std::optional<std::int64_t> number;  // None for the span of a profile with no steps.
    Place place;
    bool is_selected = true;
  };

  struct File {
    std::uint32_t number = 0;
    Participant participant;
    WideDuration offset{};
    std::vector<std::string> devices;  // Their names, as calls number them.
    std::string model;                 // Of the device that communicates.
    std::vector<CollectiveType> types;
    std::vector<CollectiveCall> calls;
    std::vector<StepRow> steps;
    // Kernels, or ops where there is no device, and the FLOPs that are known of them.
    std::int64_t pieces_of_work = 0;
    double flops = 0;

    Place place_of(const CollectiveCall& call) const {
      return {number, std::nullopt, offset + call.time.start, offset + call.time.end};
    }
  };

  std::vector<File> files;  // In order.

  static JobFacts of(const Selection& selection);
  void merge(JobFacts&& other) { merge_sorted(files, std::move(other.files), &File::number); }
};

// Skeletons in the order of JobFacts' files.
struct Skeletons {
  using Numbered = std::pair<std::uint32_t, Skeleton>;

  std::vector<Numbered> files;

  void merge(Skeletons&& other) { merge_sorted(files, std::move(other.files), &Numbered::first); }
};

// Of each rank as it was recorded.
struct RecordedSkeletons {
  Skeletons skeletons;

  static RecordedSkeletons of(const Selection& selection);
  void merge(RecordedSkeletons&& other) { skeletons.merge(std::move(other.skeletons)); }
};

// What prices the findings about a job. Both are empty where a device has no other to wait for.
struct JobSkeletons {
  Skeletons recorded;
  Skeletons fast_hosts;  // As if no host kept its device waiting, but for input.

  static JobSkeletons of(const Selection& selection);
  void merge(JobSkeletons&& other) {
    recorded.merge(std::move(other.recorded));
    fast_hosts.merge(std::move(other.fast_hosts));
  }
};

}  // namespace opscope
