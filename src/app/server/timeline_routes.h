#pragma once

#include "app/server/routes.h"

namespace opscope::server {

Answer answer_layout;
Answer answer_window;
Answer answer_event;
Answer answer_totals;
Answer answer_search;

}  // namespace opscope::server
