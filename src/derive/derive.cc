#include "derive/derive.h"

#include "base/parallel/parallel.h"
#include "derive/capture_edges.h"
#include "derive/launches.h"
#include "derive/links.h"
#include "derive/nesting.h"
#include "derive/pipeline.h"
#include "derive/step_kinds.h"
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
  const Interval recorded{mark_earlier_work(profile),
                          find_lost_records(profile).value_or(Duration::max())};
  derive_steps(profile, *requests, recorded, first_step);
  derive_step_kinds(profile);
}

}  // namespace opscope
