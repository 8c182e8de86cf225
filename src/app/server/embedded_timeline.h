#pragma once

#include <set>

#include "app/server/open_run.h"
#include "app/server/shown_part.h"
#include "base/text/json_writer.h"
#include "timeline/excerpt.h"

namespace opscope::server {

// The links that its tables have, and the filter that those were made with.
struct EmbeddedLinks {
  std::set<std::string> names;
  Filter filter;
};

// All that web/src/data/embedded_timeline.ts needs to answer as the server would, for the shown
// events in the excerpt. With none, for all the shown events.
void write_embedded_timeline(const OpenRun& run, const ShownPart& shown,
                             const timeline::Excerpt* excerpt, const EmbeddedLinks& links,
                             JsonWriter& json);

}  // namespace opscope::server
