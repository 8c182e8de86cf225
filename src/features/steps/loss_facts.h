#pragma once

#include <array>
#include <map>
#include <vector>

#include "derive/activity/host_states.h"
#include "features/inventory.h"
#include "features/steps/kernel_faults.h"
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
    std::string shapes;  // Of the longest piece's op.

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
  template <class Key, std::size_t kCount, class T>
  struct By {
    std::array<T, kCount> values{};

    T& operator[](Key key) { return values[static_cast<size_t>(key)]; }
    const T& operator[](Key key) const { return values[static_cast<size_t>(key)]; }
  };
  template <class T>
  using ByRemedy = By<Remedy, kRemedies.size(), T>;
  template <class T>
  using ByFault = By<KernelFault, kKernelFaults.size(), T>;

  struct StepLoss {
    std::uint32_t participant = 0;
    Place place;
    bool is_step = true;  // Else the whole span of a profile that has none.
    ByRemedy<Duration> lost;
    ByRemedy<Duration> saved;
    ByFault<Duration> saved_by_fix;
    StepSize measure;

    const StepSize& size() const { return measure; }
    auto order() const { return std::tie(participant, place); }
  };

  // What the program is seen to use, so that no fix offers it again or assumes it.
  struct Traits {
    bool trains = false;
    bool serves = false;     // With vLLM or SGLang.
    bool generates = false;  // With Hugging Face's generate().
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
    WideDuration copy_time{};  // Between host and device.
    WideDuration to_host_time{};
    WideDuration pageable_time{};
    double copied_bytes = 0;
    WideDuration all_reduce_time{};
    WideDuration float32_all_reduce_time{};

    Counts& operator+=(const Counts& other);
  };

  std::vector<StepLoss> steps;
  ByRemedy<Contributors> contributors;
  ByFault<Contributors> faulty_kernels;
  Counts counts;
  Traits traits;

  static LossFacts of(const Selection& selection);
  void merge(LossFacts&& other);

  // The steps by which to price a cause, as indices. What is paid only as the capture begins or
  // ends is left out. So are slow steps between, unless they can be the cause's own doing.
  std::vector<std::size_t> usual_steps(Remedy remedy) const;
  // The same for any cost of the step at each index.
  std::vector<std::size_t> usual_steps(const std::function<WideDuration(std::size_t)>& cost,
                                       bool makes_slow_steps = false) const;
};

}  // namespace opscope
