#include <algorithm>
#include <filesystem>
#include <span>
#include <system_error>

#include "app/doctor/python_environment.h"
#include "base/error.h"
#include "base/io/child_process.h"
#include "base/io/scratch_folder.h"
#include "base/text/text.h"

namespace opscope {
namespace {

constexpr const char* kLinuxPrefixes[] = {
    "/usr/local",       "/usr",           "/opt/*",
    "/opt/*/envs/*",    "/*env",          "/*/.venv",
    "/*/venv",          "/root/.local",   "/root/*conda*",
    "/root/*/envs/*",   "/home/*/.local", "/home/*/*conda*",
    "/home/*/*/envs/*", "/home/*/*env",   "/*conda*",
    "/*conda*/envs/*",
};
constexpr const char* kWindowsPrefixes[] = {
    "/Python*",
    "/*env",
    "/Program Files/Python*",
    "/ProgramData/*conda*",
    "/ProgramData/*conda*/envs/*",
    "/Users/*/AppData/Local/Programs/Python/Python*",
    "/Users/*/AppData/Roaming/Python/Python*",
    "/Users/*/AppData/Local/Packages/PythonSoftwareFoundation.*/LocalCache/local-packages/Python*",
    "/Users/*/*conda*",
    "/Users/*/*conda*/envs/*",
    "/Users/*/*forge*",
    "/Users/*/*forge*/envs/*",
    "/Users/*/*env",
};

std::vector<std::string> site_folders_under(const Tree& tree, const std::string& prefix) {
  std::vector<std::string> folders;
  for (const char* pattern : {"lib/python*/*-packages", "lib64/python*/site-packages",
                              "Lib/site-packages", "site-packages"}) {
    std::ranges::copy(tree.glob(prefix, pattern), std::back_inserter(folders));
  }
  return folders;
}

}  // namespace

PythonPlaces ask_python(const std::string& python) {
  // A loaded network file system can hold an interpreter up for many seconds.
  constexpr std::chrono::seconds kPatience{30};
  const ScratchFolder files;
  std::optional<ProcessEnd> end;
  try {
    end = ChildProcess({.words = {python, "-c", R"(import sys; print("\n" + "\n".join(sys.path)))"},
                        .input = "/dev/null",
                        .output = files.path("path"),
                        .errors = files.path("errors")})
              .wait_for(kPatience);
  } catch (const std::system_error& error) {
    throw Error("cannot run {}: {}.\nGive --python the interpreter that runs your program.", python,
                to_lower(error.code().message()));
  }
  PythonPlaces places{.path = python};
  const std::string listing = files.read("path");
  for (const std::string_view line : split(listing, "\n")) {
    if (line.starts_with('/')) places.site_folders.emplace_back(line);
  }
  if (!end || !end->succeeded() || places.site_folders.empty()) {
    throw Error("{} did not answer as a Python does.\n{}", python, trim(files.read("errors")));
  }
  return places;
}

std::vector<PythonPlaces> find_pythons(const Tree& tree, bool windows) {
  using Patterns = std::span<const char* const>;
  std::vector<PythonPlaces> found;
  std::vector<std::string> seen;
  for (const char* pattern : windows ? Patterns(kWindowsPrefixes) : Patterns(kLinuxPrefixes)) {
    for (const std::string& prefix : tree.glob(pattern)) {
      if (std::ranges::count(seen, tree.resolve(prefix)) > 0) continue;
      seen.push_back(tree.resolve(prefix));
      PythonPlaces places{prefix, site_folders_under(tree, prefix)};
      if (!places.site_folders.empty()) found.push_back(std::move(places));
    }
  }
  return found;
}

PythonPlaces places_around(const Tree& tree, const std::string& path) {
  // The folder itself, python.exe in it, or bin/python and Scripts/python.exe below it.
  std::filesystem::path prefix = path;
  for (int level = 0; level < 3; ++level, prefix = prefix.parent_path()) {
    PythonPlaces places{prefix, site_folders_under(tree, prefix)};
    if (prefix == "/usr") {
      const std::vector<std::string> local = site_folders_under(tree, "/usr/local");
      places.site_folders.insert(places.site_folders.begin(), local.begin(), local.end());
    }
    if (!places.site_folders.empty()) return places;
  }
  throw Error(
      "there is no site-packages folder at or above {}.\n"
      "With --root, give --python an interpreter's path inside that root.",
      path);
}

}  // namespace opscope
