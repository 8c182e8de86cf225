#pragma once

#include <string_view>

#include "sql/model.h"
#include "sql/rows.h"

// The model's tables besides its events. Their rows refer to the model.
namespace opscope::sql {

TableSchema tracks_schema();
Table tracks_table(const Model& model);

TableSchema allocations_schema();
Rows allocation_rows(const Model& model);

TableSchema counters_schema();
Rows counter_rows(const Model& model);

// "host" or "device"; empty for a track that is not counted.
std::string_view side_of(const Track& track);

// The number of the step that the host was issuing at that time.
Value step_at(const Profile& profile, Duration time);

}  // namespace opscope::sql
