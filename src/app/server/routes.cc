#include "app/server/routes.h"

#include "app/server/api_routes.h"
#include "app/server/capture_route.h"
#include "app/server/page_routes.h"
#include "app/server/question_routes.h"
#include "app/server/timeline_routes.h"
#include "base/text/text.h"

namespace opscope::server {

bool Route::matches(std::string_view asked) const {
  if (!path.ends_with('*')) return asked == path;
  const std::string_view stem = path.substr(0, path.size() - 1);
  return asked.starts_with(stem) && !contains(asked.substr(stem.size()), "/");
}

const std::vector<Route>& routes() {
  static const std::vector<Route> kRoutes{
      {"GET", "/", answer_page},
      {"GET", "/api/v1/runs", answer_runs},
      {"GET", "/api/v1/analyses", answer_analyses},
      {"GET", "/api/v1/analyses/*", answer_analysis},
      {"GET", "/api/v1/sql", answer_sql},
      {"GET", "/api/v1/diff", answer_diff},
      {"POST", "/api/v1/captures", answer_capture},
      {"POST", "/api/v1/uploads", answer_upload, kMostUploadBytes},
      {"GET", "/internal/listing", answer_listing},
      {"GET", "/internal/open", answer_open},
      {"GET", "/internal/results/*", answer_result},
      {"GET", "/internal/sql", answer_page_sql},
      {"GET", "/internal/diff", answer_page_diff},
      {"GET", "/internal/timeline/layout", answer_layout},
      {"GET", "/internal/timeline/window", answer_window},
      {"GET", "/internal/timeline/event", answer_event},
      {"GET", "/internal/timeline/totals", answer_totals},
      {"GET", "/internal/timeline/search", answer_search},
  };
  return kRoutes;
}

}  // namespace opscope::server
