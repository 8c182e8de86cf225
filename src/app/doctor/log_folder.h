#pragma once

#include <optional>
#include <string>

#include "app/doctor/version.h"
#include "result/finding.h"

namespace opscope {

// Why `tensorboard --logdir FOLDER` shows no profile, with this plugin if its version is known.
// Throws if there is no such folder.
std::optional<Finding> check_log_folder(const std::string& folder, const Version& plugin);

}  // namespace opscope
