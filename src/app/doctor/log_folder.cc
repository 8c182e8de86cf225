#include "app/doctor/log_folder.h"

#include <algorithm>
#include <filesystem>
#include <set>

#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace opscope {
namespace {

using Path = std::filesystem::path;

// A log folder can also hold a data set.
constexpr WalkLimits kLogFolderLimits{.depth = 12, .entries = 200'000};
// Earlier plugins look only at the top and in folders that have an event file.
constexpr const char* kPluginThatLooksEverywhere = "2.20";

bool is_torch_trace(const FolderEntry& entry) { return contains(entry.path, ".pt.trace.json"); }

bool is_profile_file(const FolderEntry& entry) {
  return entry.path.ends_with(".xplane.pb") || entry.path.ends_with(".trace.json.gz") ||
         entry.path.ends_with(".trace") || is_torch_trace(entry);
}

// The folder above plugins/profile/<run>/<file>; empty if the file is not in such a place.
Path log_folder_of(const Path& file) {
  const Path profile = file.parent_path().parent_path();
  const bool is_standard =
      profile.filename() == "profile" && profile.parent_path().filename() == "plugins";
  return is_standard ? profile.parent_path().parent_path() : Path();
}

Finding layout_problem(std::string id, const std::string& subject, std::string title,
                       std::string fix) {
  return {.id = std::move(id),
          .severity = Severity::kHigh,
          .subject = subject,
          .title = std::move(title),
          .fix = std::move(fix)};
}

Finding wrong_level(const Path& given, const Path& right, std::string_view why) {
  return layout_problem(
      "profile-misplaced", given,
      fmt::format("TensorBoard will not find the profile from {}: {}", given.string(), why),
      "Point it at the folder that holds plugins/:\n  tensorboard --logdir " +
          shell_quote(right.string()));
}

Finding no_profile(const Path& folder) {
  std::error_code missing;
  for (const Path& near : {folder.parent_path(), folder.parent_path() / "train"}) {
    if (std::filesystem::is_directory(near / "plugins/profile", missing) && near != folder) {
      return wrong_level(folder, near, "it is in a folder nearby");
    }
  }
  Finding finding =
      layout_problem("profile-missing", folder, fmt::format("{} holds no profile", folder.string()),
                     fmt::format("Record one:\n  opscope record -o {} -- python train.py",
                                 shell_quote(folder.string())));
  finding.evidence = {
      {"A profile is written only when the profiler stops, and a remote server "
       "may have written it on its own disk."}};
  return finding;
}

}  // namespace

std::optional<Finding> check_log_folder(const std::string& folder, const Version& plugin) {
  std::error_code error;
  const Path top = std::filesystem::canonical(expand_home(folder), error);
  if (error || !std::filesystem::is_directory(top, error)) {
    throw Error("--logdir takes a folder, and {} is none.", folder);
  }
  const std::vector<FolderEntry> entries = walk_folder(top, kLogFolderLimits);
  std::set<Path> with_events;
  for (const FolderEntry& entry : entries) {
    if (contains(entry.path, "tfevents")) with_events.insert(Path(entry.path).parent_path());
  }
  std::optional<Finding> problem;
  for (const FolderEntry& entry : entries) {
    if (!is_profile_file(entry)) continue;
    const Path home = log_folder_of(entry.path);
    // PyTorch's own plugin finds a trace anywhere.
    if (entry.status.size > 0 && is_torch_trace(entry)) return std::nullopt;
    if (entry.status.size == 0) {
      problem = layout_problem("profile-missing", entry.path, entry.path + " is empty",
                               "TensorFlow leaves an empty file when a profile passes 2 GiB. "
                               "Record fewer steps.");
    } else if (home.empty()) {
      const std::string run = shell_quote((top / "plugins/profile/run").string());
      problem = layout_problem(
          "profile-misplaced", entry.path,
          fmt::format("TensorBoard looks only in plugins/profile/<run>/, and not at {}",
                      entry.path),
          fmt::format(
              "opscope opens it where it is. For TensorBoard:\n  mkdir -p {0} && cp {1} {0}", run,
              shell_quote(entry.path)));
    } else if (home.string().size() < top.string().size()) {
      problem = wrong_level(top, home, "that is too deep");
    } else if (home != top && plugin.known() && plugin < kPluginThatLooksEverywhere &&
               !with_events.contains(home)) {
      problem = wrong_level(top, home, "this plugin skips folders with no event file");
    } else {
      return std::nullopt;
    }
  }
  return problem ? problem : no_profile(top);
}

}  // namespace opscope
