#pragma once

#include <set>
#include <string>
#include <vector>

#include "features/python/python_facts.h"
#include "features/steps/pricing.h"

namespace opscope {

struct SlowLine {
  std::string source;
  Price price;
};

// The lines that cost the usual step a notable time, the costliest first. The steps of the
// participants in `left_out` do not count.
std::vector<SlowLine> slow_lines(const PythonFacts& python, const LossFacts& losses,
                                 Duration PythonFacts::Spent::* part,
                                 const std::set<std::uint32_t>& left_out = {});

// The line at which the steps that `is_odd` picks take longest beyond the others, with by how much
// in the mean one. Its price has no step.
SlowLine line_that_differs(const PythonFacts& python,
                           const std::function<bool(const PythonFacts::StepLines&)>& is_odd);

}  // namespace opscope
