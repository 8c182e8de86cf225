#pragma once

#include <vector>

#include "model/profile.h"

// The ways to find when the host issued each step, best first. Each fills a Step's `host_time`,
// in order and without overlap, and gives nothing when the profile has no such evidence.
namespace opscope {

// Markers with no number of their own count from `first_step`.
std::vector<Step> steps_from_host_markers(const Profile& profile, std::int64_t first_step);
std::vector<Step> steps_from_device_markers(const Profile& profile, std::int64_t first_step);
std::vector<Step> steps_from_session_runs(const Profile& profile);
std::vector<Step> steps_from_calls(const Profile& profile);
std::vector<Step> steps_from_repetition(const Profile& profile);

}  // namespace opscope
