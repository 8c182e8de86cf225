#pragma once

#include <filesystem>
#include <string>
#include <string_view>

namespace opscope {

// A private folder, removed with this object.
class ScratchFolder {
 public:
  // Inside `parent`, or else the system's temporary folder. Throws if it cannot be made.
  explicit ScratchFolder(const std::string& parent = "");
  ScratchFolder(const ScratchFolder&) = delete;
  ScratchFolder& operator=(const ScratchFolder&) = delete;
  ~ScratchFolder();

  std::string path(std::string_view name = "") const;
  // Makes the folders above it too, and returns its whole path.
  std::string write(std::string_view name, std::string_view content) const;
  // Empty when there is no such file.
  std::string read(std::string_view name) const;

 private:
  std::filesystem::path root_;
};

}  // namespace opscope
