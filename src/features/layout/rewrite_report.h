#pragma once

#include <string>

#include "features/layout/prediction.h"
#include "graph/rewrite/rewrite.h"

namespace opscope {

// What a rewrite did, beside what TensorFlow's own optimizer would.
struct RewriteReport {
  std::string origin;  // "model.pb · GraphDef"
  std::string target;  // The file that was written.
  const graph::RewritePlan& plan;
  const graph::Rewrite& rewrite;
  // For the graph as it was given, and as it was written.
  LayoutPrediction before;
  LayoutPrediction after;
};

Result present_rewrite(const RewriteReport& report);

}  // namespace opscope
