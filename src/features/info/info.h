#pragma once

#include <map>
#include <string>
#include <tuple>

#include "features/analysis.h"
#include "features/inventory.h"

namespace opscope {

struct DeviceUse {
  struct Totals {
    std::string model;
    std::optional<std::int64_t> memory_bytes;
    std::optional<WideDuration> busy;  // Unknown for a GPU that was driven but not traced.
    WideDuration span{};

    void merge(const Totals& other);
  };

  // By participant, host and device name.
  std::map<std::tuple<Participant, std::string, std::string>, Totals> devices;

  static DeviceUse of(const Selection& selection);
  void merge(DeviceUse&& other) { merge_values(devices, std::move(other.devices)); }
};

Analysis info_analysis();

// Findings about the recording itself, which put every other figure in doubt.
Advisor no_gpu_events_advisor();
Advisor events_dropped_advisor();

}  // namespace opscope
