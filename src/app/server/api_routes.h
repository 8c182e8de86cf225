#pragma once

#include "app/server/routes.h"
#include "features/analysis.h"

// The public API, as docs/http-api.md describes it.
namespace opscope::server {

Answer answer_runs;
Answer answer_analyses;
Answer answer_analysis;
Answer answer_upload;

// The analysis that the path ends with. Throws a 404.
const Analysis& analysis_in(const HttpRequest& request);

// Of the run or the graph that the request names.
Result analyse_request(Site& site, const Analysis& analysis, const HttpRequest& request);

// Throws for any other parameter: a misspelt filter must not pass for no filter.
void refuse_unknown(const HttpRequest& request, const std::vector<std::string>& known);
// Adds the filters, the options, and what `rendered` takes.
std::vector<std::string> with_usual_parameters(std::vector<std::string> own,
                                               const std::vector<OptionSpec>& options = {});
// As the request's `format`, `table` and `top` ask.
HttpResponse rendered(Result result, const HttpRequest& request);

}  // namespace opscope::server
