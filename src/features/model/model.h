#pragma once

#include "features/analysis.h"

namespace opscope {

// The tables `phases` and `top_layers`, and their views. Needs ModelFacts.
TableSchema phases_schema();
TableSchema top_layers_schema();
void add_model_overview(const Context& context, Result& result);

Analysis model_analysis();

}  // namespace opscope
