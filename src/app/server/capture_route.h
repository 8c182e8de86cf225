#pragma once

#include "app/server/routes.h"

namespace opscope::server {

Answer answer_capture;

}  // namespace opscope::server
