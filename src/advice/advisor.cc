#include "advice/advisor.h"

#include "advice/input_bound.h"
#include "advice/tracing.h"

namespace opscope {

const std::vector<Advisor>& advisors() {
  static const std::vector<Advisor> kAdvisors{
      no_gpu_events_advisor(),
      events_dropped_advisor(),
      input_bound_advisor(),
  };
  return kAdvisors;
}

}  // namespace opscope
