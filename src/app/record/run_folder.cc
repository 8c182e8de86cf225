#include "app/record/run_folder.h"

#include <unistd.h>

#include <array>
#include <cerrno>
#include <ctime>

#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace opscope {
namespace {

std::string time_as_run_name() {
  const std::time_t now = std::time(nullptr);
  std::tm local{};
  ::localtime_r(&now, &local);
  std::array<char, 32> text{};
  return {text.data(), std::strftime(text.data(), text.size(), "%Y_%m_%d_%H_%M_%S", &local)};
}

std::filesystem::path runs_folder(const std::string& log_folder) {
  return std::filesystem::path(expand_home(log_folder)) / "plugins/profile";
}

}  // namespace

std::vector<std::string> repeat_names(const std::string& log_folder, const std::string& name,
                                      size_t count) {
  const auto is_taken = [&](const std::string& stem) {
    std::error_code unreadable;
    // An empty one was made just now, by another host of the job.
    return !std::filesystem::is_empty(runs_folder(log_folder) / (stem + "_repeat1"), unreadable) &&
           !unreadable;
  };
  if (!name.empty() && is_taken(name)) {
    throw Error("{} already has repeats called {}.\nGive --run another name.", log_folder, name);
  }
  const std::string first_choice = name.empty() ? time_as_run_name() : name;
  std::string stem = first_choice;
  for (int copy = 2; is_taken(stem); ++copy) stem = fmt::format("{}_{}", first_choice, copy);
  std::vector<std::string> names;
  for (size_t i = 1; i <= count; ++i) names.push_back(fmt::format("{}_repeat{}", stem, i));
  return names;
}

RunFolder::RunFolder(const std::string& log_folder, const std::string& name) {
  namespace fs = std::filesystem;
  if (log_folder.empty() || contains(log_folder, "://")) {
    throw Error("-o takes a folder on this machine, not \"{}\".", log_folder);
  }
  if (contains(name, "/") || name == "." || name == "..") {
    throw Error("--run takes a name, not the path \"{}\".", name);
  }
  const fs::path runs = runs_folder(log_folder);
  const std::string first_choice = name.empty() ? time_as_run_name() : name;
  path_ = runs / first_choice;
  std::error_code error;
  for (int copy = 2; name.empty() && fs::exists(path_, error); ++copy) {
    path_ = runs / fmt::format("{}_{}", first_choice, copy);
  }
  absolute_ = fs::absolute(path_, error);
  for (fs::path above = path_; above.has_relative_path() && !fs::exists(above, error);
       above = above.parent_path()) {
    made_.push_back(above);
  }
  fs::create_directories(path_, error);
  if (!error && ::access(path_.c_str(), W_OK) != 0) error.assign(errno, std::generic_category());
  if (error) {
    throw Error("cannot write to {}: {}.\nGive -o a folder that you can write to.", log_folder,
                to_lower(error.message()));
  }
}

std::string RunFolder::ready_message() const {
  return "a profile is ready, and the program goes on. To see it now: opscope " +
         shell_quote(path_.string());
}

RunFolder::~RunFolder() {
  for (const std::filesystem::path& folder : made_) ::rmdir(folder.c_str());
}

}  // namespace opscope
