#pragma once

#include "derive/selection/option_values.h"
#include "features/ops/op_facts.h"
#include "features/row_links.h"

namespace opscope {

inline constexpr Option kOpsBy{"by", "GROUP", "What a row stands for",
                               ChoiceValue{"name,type,scope,shape,source"}, "name"};

// Ops grouped by what differs between their executions: `--by shape`, `--by source`, and
// `--by scope` where that is no part of their names.
// A group's total time is its self time, since its members can lie inside each other.
struct OpGroups {
  static constexpr bool kUsesOptions = true;

  OpFacts groups;
  bool has_any = false;  // Whether the profile records that for any op.

  static OpGroups of(const Selection& selection);
  void merge(OpGroups&& other);
};

// The events of those groups. False if scopes are parts of the ops' names.
bool gather_groups(const Selection& selection, std::string_view by, RowEvents& rows);

}  // namespace opscope
