#pragma once

#include "app/server/routes.h"

namespace opscope::server {

Answer answer_page;
Answer answer_listing;  // The runs, and what is not one yet.
Answer answer_open;     // Starts reading a run, and says how far that has come.
Answer answer_result;   // An analysis, laid out for people.

}  // namespace opscope::server
