#pragma once

#include "analysis/analysis.h"
#include "server/routes.h"

// The public API, as docs/http-api.md describes it.
namespace opscope::server {

Answer answer_runs;
Answer answer_analyses;
Answer answer_analysis;
Answer answer_upload;

// The analysis that the path ends with. Throws a 404.
const Analysis& analysis_in(const HttpRequest& request);

}  // namespace opscope::server
