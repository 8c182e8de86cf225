#pragma once

#include <span>
#include <string>
#include <vector>

#include "session/analyse.h"

namespace opscope {

// Each run's facts for an analysis of that name, or for "diff".
std::vector<Reduction> reduce_on_cluster(std::string_view question, const Request& request,
                                         std::span<const ChosenRun> runs,
                                         const std::string& scheduler,
                                         Progress* progress = nullptr);

// What `analyse` gives, with each host's or rank's files reduced by a worker of a Dask cluster.
Result analyse_on_cluster(const Analysis& analysis, const Request& request, const ChosenRun& chosen,
                          const std::string& scheduler, Progress* progress = nullptr);

// Where Python stood the heads of a remote folder's files in for them: that folder's address in
// place of the local one's path, in `text`.
std::string with_remote_address(std::string_view text);

}  // namespace opscope
