#pragma once

#include "base/json_writer.h"
#include "server/open_run.h"
#include "timeline/excerpt.h"

namespace opscope::server {

// All that web/src/data/embedded_timeline.ts needs to answer as the server would, for the events
// in the excerpt. With none, for every event.
void write_embedded_timeline(const OpenRun& run, const timeline::Excerpt* excerpt,
                             JsonWriter& json);

}  // namespace opscope::server
