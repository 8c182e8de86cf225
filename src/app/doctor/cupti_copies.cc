#include "app/doctor/cupti_copies.h"

#include <re2/re2.h>

#include <algorithm>
#include <set>

#include "app/doctor/cuda_releases.h"
#include "app/doctor/shared_object.h"
#include "base/io/child_process.h"
#include "base/text/text.h"

namespace opscope {
namespace {

const std::vector<const char*> kToolkits = {
    "/usr/local/cuda*",  "/opt/cuda*",
    "/opt/nvidia/cuda*", "/opt/nvidia/hpc_sdk/*/*/cuda/*",
    "/usr/lib/cuda",     "/Program Files/NVIDIA GPU Computing Toolkit/CUDA/*",
};
const std::vector<const char*> kInToolkit = {"extras/CUPTI/lib*", "targets/*/lib", "lib64", "bin"};
const std::vector<const char*> kInSiteFolder = {"nvidia/cu*/lib", "nvidia/cu*/bin",
                                                "nvidia/cu*/bin/x86_64", "torch/lib",
                                                "triton/backends/nvidia/lib/cupti"};
const std::vector<const char*> kInPrefix = {"lib", "targets/*/lib", "extras/CUPTI/lib64",
                                            "Library/bin", "bin"};

std::string prefix_of(const std::string& site_folder) {
  static const RE2 kTail(R"((?i)/lib(64)?(/python[^/]*)?/\w+-packages$)");
  std::string prefix = site_folder;
  return RE2::Replace(&prefix, kTail, "") ? prefix : "";
}

std::vector<std::string> toolkit_folders(const Tree& tree, const Machine& machine) {
  std::vector<std::string> toolkits;
  for (const char* pattern : kToolkits) {
    std::ranges::copy(tree.glob(pattern), std::back_inserter(toolkits));
  }
  // Clusters keep toolkits anywhere, and a module names them in one of these ways.
  for (const std::string& folder : machine.search_path) toolkits.push_back(folder + "/..");
  if (machine.root.empty()) {
    for (const char* name : {"CUDA_HOME", "CUDA_PATH", "CUDA_ROOT", "CONDA_PREFIX"}) {
      toolkits.push_back(variable(name));
    }
    const std::string compiler = tree.resolve(find_program("nvcc"));
    if (compiler.ends_with("/bin/nvcc"))
      toolkits.push_back(compiler.substr(0, compiler.size() - 9));
  }
  std::erase(toolkits, "");
  return toolkits;
}

std::set<std::string> folders_to_search(const Tree& tree, const Machine& machine,
                                        const std::vector<std::string>& site_folders) {
  std::vector<std::string> folders = machine.search_path;
  const auto add = [&](const std::vector<std::string>& more) {
    std::ranges::copy(more, std::back_inserter(folders));
  };
  const auto add_below = [&](const std::string& folder, const std::vector<const char*>& patterns) {
    for (const char* pattern : patterns) add(tree.glob(folder, pattern));
  };
  add(machine.system_folders);
  for (const std::string& path : machine.cached) folders.push_back(path + "/..");
  for (const std::string& toolkit : toolkit_folders(tree, machine)) add_below(toolkit, kInToolkit);
  for (const std::string& site : site_folders) {
    add_below(site, kInSiteFolder);
    if (!prefix_of(site).empty()) add_below(prefix_of(site), kInPrefix);
  }
  for (const PythonEnvironment& environment : machine.environments) {
    for (const FrameworkInstall& install : environment.frameworks) {
      add(install.early_folders);
      add(install.late_folders);
    }
  }
  std::set<std::string> resolved;
  for (const std::string& folder : folders) resolved.insert(tree.resolve(folder));
  resolved.erase("");
  return resolved;
}

// The cache is a table of offsets into NUL-terminated strings, in whichever of its formats.
std::vector<std::string> cached_copies(const Tree& tree) {
  static const RE2 kPath(R"(\x00(/[^\x00]*)/(libcupti\.so[\d.]*)\b)", RE2::Latin1);
  const Bytes cache = tree.read("/etc/ld.so.cache");
  std::vector<std::string> paths;
  re2::StringPiece rest(cache.view());
  for (std::string folder, name; RE2::FindAndConsume(&rest, kPath, &folder, &name);) {
    paths.push_back(join({tree.resolve(folder), name}, "/"));
  }
  return paths;
}

// A name can be anyone's doing; the file that it leads to, and the folder, know better.
Version cuda_of_copy(const Tree& tree, const CuptiCopy& copy, const std::string& soname) {
  static const RE2 kToolkit(R"((?i)/cuda(?:-|/v?)(\d+\.\d+))");
  const std::string real = tree.resolve(copy.path);
  std::string in_folder;
  RE2::PartialMatch(real, kToolkit, &in_folder);
  std::vector<Version> clues{
      cuda_of_cupti_name(soname), cuda_of_cupti_name(after_last(real, "/")), {in_folder}};
  if (const size_t at = real.rfind("/nvidia/"); at != std::string::npos) {
    for (const std::string& info : tree.glob(real.substr(0, at), "nvidia_cuda_cupti*.dist-info")) {
      clues.push_back(Version(after_last(info.substr(0, info.rfind('.')), "-")).series());
    }
  }
  Version cuda;
  for (const Version& clue : clues) {
    if (!cuda.known() || (!cuda.has_minor() && clue.major() == cuda.major())) cuda = clue;
  }
  return cuda;
}

CuptiCopy::Origin origin_of(const Tree& tree, const CuptiCopy& copy) {
  using enum CuptiCopy::Origin;
  static const RE2 kDistributionFolder(R"((/usr)?/lib(64|/[^/]+-linux-gnu)?/[^/]+)");
  const std::string real = to_lower(tree.resolve(copy.path));
  if (RE2::FullMatch(real, kDistributionFolder)) return kDistribution;
  if (contains_any(real, {"-packages/", "conda", "forge", "/envs/"})) return kPython;
  return contains_any(real, {"/extras/cupti/", "/cuda"}) ? kToolkit : kOther;
}

}  // namespace

void find_cupti_copies(const Tree& tree, const std::vector<std::string>& site_folders,
                       Machine& machine) {
  if (!machine.windows) machine.cached = cached_copies(tree);
  const auto shell = read_shared_object(tree.read("/bin/sh").view(), "/bin");
  for (const std::string& folder : folders_to_search(tree, machine, site_folders)) {
    for (std::string& path : tree.glob(folder, machine.windows ? "cupti*.dll" : "libcupti*.so*")) {
      const auto object = read_shared_object(tree.read(path).view(), folder);
      // Toolkits also carry libraries for cross-compiling.
      if (object && shell && object->architecture != shell->architecture) continue;
      CuptiCopy copy{.path = std::move(path)};
      copy.cuda = cuda_of_copy(tree, copy, object ? object->soname : "");
      copy.origin = origin_of(tree, copy);
      machine.copies.push_back(std::move(copy));
    }
  }
}

}  // namespace opscope
