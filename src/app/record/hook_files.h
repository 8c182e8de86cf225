#pragma once

#include <span>
#include <string_view>

namespace opscope {

struct HookFile {
  std::string_view path;
  std::string_view content;
};

// python/'s recording hooks, laid out as a folder for PYTHONPATH. The build generates this.
std::span<const HookFile> hook_files();

}  // namespace opscope
