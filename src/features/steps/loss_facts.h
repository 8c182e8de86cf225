#pragma once

#include <array>
#include <map>
#include <vector>

#include "derive/activity/host_states.h"
#include "features/inventory.h"
#include "features/steps/usual_steps.h"
#include "simulate/remedies.h"

namespace opscope {

// The events behind some lost time, by name and by the user's line.
class Contributors {
 public:
  struct Entry {
    std::string name;
    std::string source;
    WideDuration total{};
    Place longest;
    HostState state = HostState::kPython;  // For an event of the host.
    std::string within;  // What the longest piece was in, if that is an event inside the op.
    std::int64_t pieces = 0;

    // "aten::item (train.py:46)"
    std::string describe() const { return source.empty() ? name : name + " (" + source + ")"; }
  };

  void add(const Entry& entry);
  void merge(Contributors&& other);

  Entry worst() const;  // Nameless when there is none.
  // "All of it", or "The largest part, 54%,": the subject of a sentence about the worst.
  std::string worst_part() const;
  WideDuration total() const;
  std::int64_t pieces() const;

 private:
  template <class>
  friend struct FieldsOf;

  std::map<std::pair<std::string, std::string>, Entry> entries_;
};

template <>
struct FieldsOf<Contributors> {
  static auto of(Contributors& contributors) { return std::tie(contributors.entries_); }
};

// What each step loses to each cause, and what a replay without that cause saves.
struct LossFacts {
  template <class T>
  struct ByRemedy {
    std::array<T, kRemedies.size()> values{};

    T& operator[](Remedy remedy) { return values[static_cast<size_t>(remedy)]; }
    const T& operator[](Remedy remedy) const { return values[static_cast<size_t>(remedy)]; }
  };

  struct StepLoss {
    std::uint32_t participant = 0;
    Place place;
    bool is_step = true;  // Else the whole span of a profile that has none.
    ByRemedy<Duration> lost;
    ByRemedy<Duration> saved;
    Duration saved_by_tensor_cores{};
    StepSize measure;

    const StepSize& size() const { return measure; }
    auto order() const { return std::tie(participant, place); }
  };

  // What the program is seen to use, so that no fix offers it again or assumes it.
  struct Traits {
    bool trains = false;
    bool serves = false;
    bool is_compiled = false;
    bool is_data_parallel = false;
    bool is_sharded = false;

    Traits& operator+=(const Traits& other);
  };

  // Sums over the selected steps.
  struct Counts {
    std::int64_t device_steps = 0;  // Each step, once for each device that works.
    std::int64_t kernels = 0;
    std::int64_t kernels_in_graphs = 0;
    std::int64_t eager_ops = 0;
    std::int64_t waits = 0;
    WideDuration kernel_time{};
    WideDuration on_tensor_cores{};
    WideDuration off_tensor_cores{};  // Matrix math, on GPUs that have them.
    WideDuration copy_time{};         // Between host and device.
    WideDuration to_host_time{};
    WideDuration pageable_time{};
    double copied_bytes = 0;
    WideDuration all_reduce_time{};
    WideDuration float32_all_reduce_time{};

    Counts& operator+=(const Counts& other);
  };

  std::vector<StepLoss> steps;
  ByRemedy<Contributors> contributors;
  Contributors off_tensor_cores;
  Counts counts;
  Traits traits;

  static LossFacts of(const Selection& selection);
  void merge(LossFacts&& other);

  // The steps by which to price a cause, as indices. What is paid only as the capture begins or
  // ends is left out. So are slow steps between, unless they can be the cause's own doing.
  std::vector<std::size_t> usual_steps(std::optional<Remedy> remedy) const;
};

// Half precision is published as up to eight times faster, and whole layers gain two to three.
constexpr int kTensorCoreSpeedUp = 2;

}  // namespace opscope
