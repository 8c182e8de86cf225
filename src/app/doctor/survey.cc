#include "app/doctor/survey.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "app/doctor/cupti_copies.h"
#include "app/doctor/python_environment.h"
#include "app/doctor/tree.h"
#include "base/error.h"
#include "base/io/child_process.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace opscope {
namespace {

constexpr const char* kProfilingVariables[] = {
    "CUDA_INJECTION64_PATH", "NSYS_PROFILING_SESSION_ID", "NV_COMPUTE_PROFILER_PERFWORKS_DIR",
    "TF_DISABLE_PROFILING", "PROTOCOL_BUFFERS_PYTHON_IMPLEMENTATION"};

std::string absolute_path(const std::string& path) {
  std::error_code ignored;
  return std::filesystem::absolute(path, ignored).lexically_normal();
}

// From any way of writing it: C:\Python310, /mnt/c/Python310 or /Python310.
std::string inside(const Machine& machine, const std::string& given) {
  std::string path = machine.windows ? replace_all(given, "\\", "/") : given;
  if (machine.windows && path.size() > 1 && path[1] == ':') return path.substr(2);
  if (machine.root.empty()) return absolute_path(path);
  const std::string ours = absolute_path(expand_home(path));
  return ours.starts_with(machine.root + "/") ? ours.substr(machine.root.size()) : path;
}

Machine identify(const std::string& root) {
  Machine machine;
  if (root.empty()) return machine;
  std::error_code error;
  if (!std::filesystem::is_directory(expand_home(root), error)) {
    throw Error("--root takes a folder, such as /mnt/c, and {} is none.", root);
  }
  machine.root = absolute_path(expand_home(root));
  while (machine.root.ends_with('/')) machine.root.pop_back();
  const Tree tree(machine.root, true);
  machine.windows = !machine.root.empty() && !tree.exists("/etc") &&
                    (tree.exists("/Windows") || tree.exists("/Program Files") ||
                     tree.exists("/Users") || !tree.glob("/Python*").empty());
  const std::string_view mount = after_last(machine.root, "/");
  if (mount.size() == 1 && is_lower(mount[0])) machine.drive[0] = static_cast<char>(mount[0] - 32);
  return machine;
}

std::vector<std::string> search_path_of(const Tree& tree, const SurveyOptions& options,
                                        Machine& machine) {
  std::vector<std::string> folders;
  const auto add_each = [&](const std::string& list, std::string_view separator, bool ours_only) {
    for (const std::string_view entry : split(list, separator)) {
      if (ours_only && !entry.starts_with(machine.root + "/")) continue;
      folders.push_back(inside(machine, entry.empty() ? "." : std::string(entry)));
    }
  };
  if (options.search_path) {
    const bool as_on_windows = machine.windows && !options.search_path->starts_with('/');
    add_each(*options.search_path, as_on_windows ? ";" : ":", false);
  } else if (machine.root.empty()) {
    add_each(variable("LD_LIBRARY_PATH"), ":", false);
  } else {
    // WSL appends Windows's PATH to its own.
    if (machine.windows) add_each(variable("PATH"), ":", true);
    machine.search_path_is_assumed = folders.empty();
    if (folders.empty() && machine.windows) {
      folders = tree.glob("/Program Files/NVIDIA GPU Computing Toolkit/CUDA/*/bin");
    }
  }
  return folders;
}

void resolve_all(const Tree& tree, std::vector<std::string>& folders) {
  for (std::string& folder : folders) folder = tree.resolve(folder);
  std::erase(folders, "");
}

// Its installer leaves "DriverVer = 01/15/2023, 31.0.15.2824" for driver 528.24.
Version windows_driver(const Tree& tree) {
  static const RE2 kVersion(R"(DriverVer\s*=[^,\n]*,\s*\d+\.\d+\.\d(\d)\.(\d\d)(\d\d))",
                            RE2::Latin1);
  constexpr std::size_t kHeadBytes = 1 << 14;
  Version newest;
  for (const std::string& path :
       tree.glob("/Windows/System32/DriverStore/FileRepository/nv*.inf_*/nvcuda*.dll")) {
    for (const std::string& inf : tree.glob(path.substr(0, path.rfind('/')), "nv*.inf")) {
      std::string hundreds;
      std::string rest;
      std::string minor;
      if (RE2::PartialMatch(decode(open_bytes(tree.read(inf)))->peek(kHeadBytes), kVersion,
                            &hundreds, &rest, &minor)) {
        newest = std::max(newest, Version(fmt::format("{}{}.{}", hundreds, rest, minor)));
      }
    }
  }
  return newest;
}

void survey_linux_driver(const Tree& tree, Machine& machine) {
  static const RE2 kModule(R"(Kernel Module(?: for \S+)?\s+([\d.]+))");
  static const RE2 kAdminOnly(R"(RmProfilingAdminOnly:\s*1)");
  static const RE2 kCapabilities(R"(CapEff:\s*([0-9a-f]+))");
  std::string version;
  RE2::PartialMatch(tree.read("/proc/driver/nvidia/version").view(), kModule, &version);
  machine.driver = {version};
  machine.has_driver = machine.driver.known() || tree.exists("/usr/lib/wsl/lib/libcuda.so.1");
  // NVIDIA's forward-compatibility package makes an old driver act as a newer one.
  std::vector<std::string> folders = machine.search_path;
  std::ranges::copy(tree.glob("/usr/local/cuda/compat"), std::back_inserter(folders));
  for (const std::string& folder : folders) {
    for (const std::string& path : tree.glob(folder, "libcuda.so.*.*")) {
      const Version library(after_last(path, ".so."));
      if (machine.driver.known()) machine.driver = std::max(machine.driver, library);
    }
  }
  machine.profiling_is_admin_only =
      RE2::PartialMatch(tree.read("/proc/driver/nvidia/params").view(), kAdminOnly);
  std::uint64_t capabilities = 0;
  RE2::PartialMatch(tree.read("/proc/self/status").view(), kCapabilities, RE2::Hex(&capabilities));
  constexpr int kSysAdmin = 21;
  constexpr int kPerfMon = 38;
  machine.is_admin = (capabilities >> kSysAdmin & 1) != 0 ||
                     ((capabilities >> kPerfMon & 1) != 0 && machine.driver >= "565");
}

std::string python_on_path() {
  const std::string python = find_program("python");
  return python.empty() ? find_program("python3") : python;
}

std::vector<PythonPlaces> chosen_pythons(const Tree& tree, const SurveyOptions& options,
                                         const Machine& machine) {
  if (!machine.root.empty()) {
    if (options.python.empty()) return find_pythons(tree, machine.windows);
    return {places_around(tree, inside(machine, options.python))};
  }
  std::string python = expand_home(options.python);
  if (python.empty()) python = python_on_path();
  if (python.empty()) return {};
  std::error_code missing;
  if (std::filesystem::is_directory(python, missing)) python += "/bin/python";
  const std::string found = find_program(python);
  return {ask_python(found.empty() ? python : absolute_path(found))};
}

}  // namespace

Machine survey_machine(const SurveyOptions& options) {
  Machine machine = identify(options.root);
  const Tree tree(machine.root, machine.windows);
  machine.search_path = search_path_of(tree, options, machine);
  machine.system_folders = {"/Windows/System32", "/Windows"};
  if (!machine.windows) {
    machine.system_folders = tree.glob("/usr/lib/*-linux-gnu");
    machine.system_folders.insert(machine.system_folders.end(), {"/usr/lib64", "/lib", "/usr/lib"});
  }
  std::vector<std::string> site_folders;
  for (const PythonPlaces& places : chosen_pythons(tree, options, machine)) {
    std::ranges::copy(places.site_folders, std::back_inserter(site_folders));
    PythonEnvironment environment = read_environment(tree, places, machine.windows);
    for (FrameworkInstall& install : environment.frameworks) {
      resolve_all(tree, install.early_folders);
      resolve_all(tree, install.late_folders);
    }
    const bool was_named = machine.root.empty() || !options.python.empty();
    if (was_named || !environment.frameworks.empty()) machine.environments.push_back(environment);
  }
  resolve_all(tree, machine.search_path);
  resolve_all(tree, machine.system_folders);
  find_cupti_copies(tree, site_folders, machine);

  if (machine.windows) {
    machine.driver = windows_driver(tree);
    machine.has_driver = machine.driver.known();
  } else {
    survey_linux_driver(tree, machine);
  }
  for (const char* name : kProfilingVariables) {
    if (machine.root.empty() && !variable(name).empty()) machine.variables[name] = variable(name);
  }
  return machine;
}

std::string python_behind(const std::vector<std::string>& command) {
  static const RE2 kPython(R"((?:.*/)?python[\d.]*)");
  static const RE2 kShebang(R"(^#!\s*(?:\S*/env\s+)?(\S+))", RE2::Latin1);
  std::string program = find_program(command.front());
  if (program.empty() || RE2::FullMatch(program, kPython)) return program;
  // As after srun or mpirun, or else a launcher such as torchrun.
  for (const std::string& word : command) {
    if (RE2::FullMatch(word, kPython) && !find_program(word).empty()) return find_program(word);
  }
  std::string interpreter;
  RE2::PartialMatch(Tree().read(absolute_path(program)).view(), kShebang, &interpreter);
  return RE2::FullMatch(interpreter, kPython) ? find_program(interpreter) : python_on_path();
}

}  // namespace opscope
