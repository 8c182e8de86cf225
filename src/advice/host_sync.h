#pragma once

#include "advice/advisor.h"

namespace opscope {

Advisor host_sync_advisor();

}  // namespace opscope
