#pragma once

#include <optional>

#include "features/analysis.h"
#include "features/layout/layout_facts.h"

namespace opscope {

// Whether so much transposing is worth a finding.
bool matters(const LayoutFacts& facts, WideDuration transposing);

// The first accelerator that worked; null when none did.
const Device* layout_device(const Context& context);

// The layout in which this run's convolutions are fastest. Nothing unless they ran on a GPU of
// which enough is known.
std::optional<graph::Layout> fastest_layout(const Context& context);

Analysis layout_analysis();

// layout-transposes, layout-break and layout-fails, from a profile.
Advisor layout_advisor();

}  // namespace opscope
