#pragma once

#include <filesystem>
#include <string>
#include <vector>

namespace opscope {

// <log folder>/plugins/profile/<run>, where TensorBoard looks. If it is still empty when this
// object goes, so does every folder that was made for it.
class RunFolder {
 public:
  // With no name, the run is called after the time. Throws if it cannot be written to.
  RunFolder(const std::string& log_folder, const std::string& name);
  RunFolder(const RunFolder&) = delete;
  RunFolder& operator=(const RunFolder&) = delete;
  ~RunFolder();

  const std::filesystem::path& path() const { return path_; }  // As the user would type it.
  const std::filesystem::path& absolute() const { return absolute_; }
  // For a program that outlasts its recording.
  std::string ready_message() const;

 private:
  std::filesystem::path path_;
  std::filesystem::path absolute_;
  std::vector<std::filesystem::path> made_;  // Innermost first.
};

// Names for `count` runs of one program, which `diff` takes as one side. With no name, they are
// called after the time. Throws if an earlier recording would be taken for one of them.
std::vector<std::string> repeat_names(const std::string& log_folder, const std::string& name,
                                      std::size_t count);

}  // namespace opscope
