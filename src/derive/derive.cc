#include "derive/derive.h"

#include "derive/launches.h"
#include "derive/links.h"
#include "derive/nesting.h"
#include "derive/pipeline.h"
#include "derive/steps.h"

namespace opscope {

void derive(Profile& profile, std::int64_t first_step) {
  derive_nesting(profile);
  derive_pipeline(profile);
  const Causes causes(profile);
  derive_launches(profile, causes);
  derive_steps(profile, causes, first_step);
}

}  // namespace opscope
