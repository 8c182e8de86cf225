#pragma once

#include <algorithm>
#include <functional>
#include <optional>
#include <string>
#include <vector>

#include "derive/selection/option_values.h"
#include "derive/selection/request.h"
#include "features/facts.h"
#include "features/row_links.h"
#include "result/result.h"

namespace opscope {

struct RunListing {
  std::string name;
  std::string path;
  std::size_t files = 0;
  std::int64_t missing_ranks = 0;
  std::optional<std::int64_t> world_size;
};

// All that is known once a run's profiles are reduced. `facts` always holds the Inventory.
struct Context {
  const std::vector<RunListing>& runs;  // Under the path that the user gave, newest first.
  const RunListing& run;
  const Request& request;
  const Facts& facts;
};

// One rule that turns facts into findings, for its own analysis and for `report`.
struct Advisor {
  Needs needs;
  std::vector<Finding> (*advise)(const Context&) = nullptr;
  std::vector<std::string> also_in;  // Other analyses that show its findings.
};

// One question that can be asked of a run. Its command, route, Python method, tab, SQL tables and
// reference all come from this.
struct Analysis {
  std::string name;
  std::string summary;
  std::vector<OptionSpec> options;  // A browser or a query can set them, so none may name a file.
  std::vector<TableSchema> tables;
  bool uses_match = true;
  bool names_all_work = false;  // Whatever --match and --devices say, as a critical path does.
  std::function<Needs(const Options&)> needs;
  std::function<Result(const Context&)> present;
  std::vector<Advisor> advisors;
  void (*conclude)(const Context&, Result&) = nullptr;  // Runs when the findings are in.
  std::vector<RowLink> links;
  // A quick look for anything to show. Without it, any profile with events has something.
  bool (*has_data)(const Profile&) = nullptr;
};

inline bool has_label(const Profile& profile, std::initializer_list<Kind> kinds) {
  return std::ranges::any_of(profile.labels, [&](const Label& label) {
    return std::ranges::count(kinds, label.kind) > 0;
  });
}

}  // namespace opscope
