#include "result/finding.h"

#include <algorithm>
#include <array>
#include <tuple>

namespace opscope {

std::string_view name_of(Severity severity) {
  constexpr std::array kNames{"high", "medium", "low"};
  return kNames[static_cast<size_t>(severity)];
}

void rank_findings(std::vector<Finding>& findings) {
  // One with no price, such as a failed recording, puts the priced ones in doubt.
  std::ranges::stable_sort(findings, {}, [](const Finding& finding) {
    return std::tuple(finding.severity, finding.estimated, -finding.cost_share.value_or(1));
  });
}

}  // namespace opscope
