#pragma once

#include "model/profile.h"

namespace opscope::server {

// Tracks to draw beside a file's own: its phases and layers, and why each device is idle.
Profile derived_tracks(const Profile& profile);

}  // namespace opscope::server
