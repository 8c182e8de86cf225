#pragma once

#include <optional>
#include <string>
#include <vector>

#include "features/shapes/shape_facts.h"

// What the findings about tuning and about compiling have in common.
namespace opscope {

// Some occasions, and what they add up to.
struct ShapeCost {
  std::vector<const ShapeFacts::Occasion*> occasions;
  WideDuration added{};

  void add(const ShapeFacts::Occasion& occasion);
  const ShapeFacts::Occasion& costliest() const;
};

// A finding that holds only its price, or none where that is small change. What is paid once is
// priced per run, and is never of high severity: it skews the profile, but a real run hardly minds.
std::optional<Finding> price_shape_cost(const Context& context, const ShapeCost& cost, bool recurs);

std::string how_to_skip_warm_up(const Context& context, const ShapeCost& cost);

// Numbered choices, from `number` on: one fixed size, and buckets.
std::string padding_choices(const Context& context, int number);

Needs shape_advice_needs();

}  // namespace opscope
