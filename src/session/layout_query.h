#pragma once

#include <string>
#include <vector>

#include "base/parallel/progress.h"
#include "derive/selection/request.h"
#include "result/result.h"
#include "session/chosen_run.h"
#include "session/graph_request.h"

namespace opscope {

// The graph that would run, and the sizes for it, as the options for a graph choose them.
std::pair<graph::Graph, graph::InputSizes> open_graph_as_given(const GraphFile& file,
                                                               const Options& given,
                                                               std::vector<Warning>& warnings);

// Whether `given` holds any of `layout_graph_options`.
bool asks_about_graph(const Options& given);

// The prediction for one graph. `given` is as below.
Result answer_layout_of_graph(const GraphFile& file, const Options& given);

// What `opscope layout` answers, for the profile or else the graph at `path`. `given` holds those
// options, the filters and "run"; the rest is ignored. `held` is the profile, if it is open
// already.
Result answer_layout(const std::string& path, const Options& given, const ChosenRun* held = nullptr,
                     Progress* progress = nullptr);

}  // namespace opscope
