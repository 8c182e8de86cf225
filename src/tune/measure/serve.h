#pragma once

#include <memory>

#include "tune/measure/backend.h"
#include "tune/request.h"

namespace opscope::tune {

using OpenBackend = std::unique_ptr<Backend> (*)(const BackendRequest& request);

// The whole of a back end's program: answers the request on standard input. Returns its status.
int serve_request(OpenBackend open) noexcept;

}  // namespace opscope::tune
