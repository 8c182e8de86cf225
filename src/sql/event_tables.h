#pragma once

#include <memory>

#include "sql/cursor.h"
#include "sql/model.h"

// The tables `events` and `arguments`, which read the model's columns in place.
namespace opscope::sql {

TableSchema events_schema();
Plan plan_events(std::span<const Constraint> constraints);
std::unique_ptr<Cursor> open_events(const Model& model);

TableSchema arguments_schema();
Plan plan_arguments(std::span<const Constraint> constraints);
std::unique_ptr<Cursor> open_arguments(const Model& model);

}  // namespace opscope::sql
