#pragma once

#include "base/json_writer.h"
#include "server/open_run.h"
#include "server/shown_part.h"
#include "timeline/excerpt.h"

namespace opscope::server {

// All that web/src/data/embedded_timeline.ts needs to answer as the server would, for the shown
// events in the excerpt. With none, for all the shown events.
void write_embedded_timeline(const OpenRun& run, const ShownPart& shown,
                             const timeline::Excerpt* excerpt, JsonWriter& json);

}  // namespace opscope::server
