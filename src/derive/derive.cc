#include "derive/derive.h"

#include "base/parallel/parallel.h"
#include "derive/launches.h"
#include "derive/links.h"
#include "derive/nesting.h"
#include "derive/pipeline.h"
#include "derive/steps.h"

namespace opscope {

void derive(Profile& profile, std::int64_t first_step) {
  std::optional<Causes> causes;
  in_parallel(
      [&] {
        derive_nesting(profile);
        derive_pipeline(profile);
      },
      [&] { causes.emplace(profile); });
  std::optional<RequestTimes> requests;
  in_parallel([&] { derive_launches(profile, *causes); },
              [&] { requests.emplace(profile, *causes); });
  derive_steps(profile, *requests, first_step);
}

}  // namespace opscope
