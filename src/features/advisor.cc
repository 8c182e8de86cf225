#include "features/advisor.h"

#include "features/info/findings/tracing.h"
#include "features/layout/findings/measured.h"
#include "features/memory/findings/advisors.h"
#include "features/shapes/findings/advisors.h"
#include "features/steps/findings/advisors.h"

namespace opscope {

const std::vector<Advisor>& advisors() {
  static const std::vector<Advisor> kAdvisors{
      no_gpu_events_advisor(),  events_dropped_advisor(),
      input_bound_advisor(),    eager_ops_advisor(),
      communication_advisor(),  slow_copies_advisor(),
      host_sync_advisor(),      launch_bound_advisor(),
      device_idle_advisor(),    tensor_cores_advisor(),
      unsteady_steps_advisor(), out_of_memory_advisor(),
      fragmentation_advisor(),  near_limit_advisor(),
      memory_growth_advisor(),  allocator_rounding_advisor(),
      large_variable_advisor(), cpu_fallback_advisor(),
      tuning_advisor(),         compiling_advisor(),
      layout_advisor(),
  };
  return kAdvisors;
}

}  // namespace opscope
