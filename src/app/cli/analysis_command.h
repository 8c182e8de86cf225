#pragma once

#include "app/cli/command.h"
#include "features/analysis.h"

namespace opscope {

// Among the given options, when the answer is to be printed for a person. No flag can set it.
constexpr const char* kBriefMark = "(brief)";

// `analysis` must outlive the command, as the registry's do.
Command analysis_command(const Analysis& analysis);

// For commands that are not in the registry, and should read like those that are.
std::string describe_tables(const std::vector<TableSchema>& tables);

// It fails if a finding is as severe as --fail-on names.
Answer with_gate(Result result, const Options& given);

}  // namespace opscope
