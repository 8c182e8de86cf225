#pragma once

#include "app/server/routes.h"

// SQL and diff. Each answers programs in the public API's formats, and the page in its own.
namespace opscope::server {

Answer answer_sql;
Answer answer_page_sql;
Answer answer_diff;
Answer answer_page_diff;

}  // namespace opscope::server
