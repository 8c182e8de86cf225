#pragma once

#include <string_view>
#include <vector>

#include "features/analysis.h"

namespace opscope {

// Every analysis of one run, each with its advisors' findings. Commands and routes come from it.
const std::vector<Analysis>& analyses();
// Null when there is none of that name.
const Analysis* find_analysis(std::string_view name);

// Takes the filters and the analysis's own options from `given`, and ignores the rest.
// Throws for a value that is not allowed.
Request make_request(const Analysis& analysis, const Options& given);

// The link for a table that was asked for with that value of --by, or with none. Null if it has
// none.
const RowLink* link_of_table(std::string_view table, std::string_view by);
// Throws if there is none.
const RowLink& link_named(std::string_view name);

}  // namespace opscope
