#include "app/doctor/python_environment.h"

#include <re2/re2.h>

#include <algorithm>
#include <filesystem>

#include "app/doctor/cuda_releases.h"
#include "app/doctor/shared_object.h"
#include "base/text/text.h"

namespace opscope {
namespace {

// Where NVIDIA's packages put CUPTI.
constexpr const char* kPipCuptiFolders[] = {"nvidia/cuda_cupti/lib", "nvidia/cu*/lib"};

std::string first_group(std::string_view text, const char* pattern) {
  std::string found;
  RE2::PartialMatch(text, RE2(pattern, RE2::Latin1), &found);
  return found;
}

void append(std::vector<std::string>& list, const std::vector<std::string>& more) {
  list.insert(list.end(), more.begin(), more.end());
}

class EnvironmentReader {
 public:
  EnvironmentReader(const Tree& tree, const PythonPlaces& places, bool windows)
      : tree_(tree), places_(places), windows_(windows), environment_{.path = places.path} {}

  PythonEnvironment read() {
    for (const std::string& folder : places_.site_folders) read_packages(folder);
    for (const std::optional<FrameworkInstall>& found : {tensorflow(), jax(), torch()}) {
      if (found) environment_.frameworks.push_back(*found);
    }
    return environment_;
  }

 private:
  void read_packages(const std::string& folder) {
    static const RE2 kName(R"((.+?)-(\d[^-]*?)(?:-py[\d.]+)?\.(?:dist|egg)-info)");
    for (const std::string& path : tree_.glob(folder, "*-info")) {
      std::string name;
      std::string version;
      if (!RE2::FullMatch(after_last(path, "/"), kName, &name, &version)) continue;
      name = replace_all(to_lower(name), "_", "-");
      if (name == "jaxlib" && jaxlib_version_.empty()) jaxlib_version_ = version;
      const bool from_conda = tree_.read(path + "/INSTALLER").view().starts_with("conda");
      environment_.packages.try_emplace(name, PythonPackage{{version}, from_conda});
    }
  }

  Version version_of(Words names) const {
    for (const std::string_view name : names) {
      const auto found = environment_.packages.find(name);
      if (found != environment_.packages.end()) return found->second.version;
    }
    return {};
  }

  // Every match in every site folder.
  std::vector<std::string> everywhere(std::string_view pattern) const {
    std::vector<std::string> found;
    for (const std::string& folder : places_.site_folders)
      append(found, tree_.glob(folder, pattern));
    return found;
  }

  std::string first(std::string_view pattern) const {
    const std::vector<std::string> found = everywhere(pattern);
    return found.empty() ? "" : found.front();
  }

  std::vector<std::string> pip_cupti_folders() const {
    std::vector<std::string> folders;
    for (const char* pattern : kPipCuptiFolders) append(folders, everywhere(pattern));
    return folders;
  }

  std::optional<SharedObject> object_at(const std::string& path) const {
    const std::string origin = std::filesystem::path(tree_.resolve(path)).parent_path();
    return read_shared_object(tree_.read(path).view(), origin);
  }

  Version tensorflow_cuda(const Version& version) const {
    std::string path = first("tensorflow_core/python/platform/build_info.py");
    if (path.empty()) path = first("tensorflow/python/platform/build_info.py");
    const Bytes file = tree_.read(path);
    const std::string is_cuda = first_group(file.view(), R"(is_cuda_build\W+(True|False))");
    const std::string cuda =
        first_group(file.view(), R"(cuda_version(?:_number)?['"]?\s*[,:=]\s*['"]([\d._]+))");
    if (is_cuda == "False") return {};
    if (cuda.starts_with("64_")) return cuda_of_cupti_name("cupti" + cuda + ".dll");
    if (Version(cuda).has_minor()) return Version(cuda).series();
    const bool is_gpu_package =
        version_of({"tensorflow-gpu"}).known() ||
        (version_of({"tensorflow"}) >= "2.1" && path.empty() && (!windows_ || version < "2.11"));
    return is_cuda == "True" || is_gpu_package ? cuda_of_tensorflow(version) : Version();
  }

  std::optional<FrameworkInstall> tensorflow() const {
    FrameworkInstall install{
        .name = "TensorFlow",
        .version = version_of({"tensorflow", "tensorflow-gpu", "tensorflow-cpu", "tensorflow-intel",
                               "tensorflow-rocm", "tf-nightly", "tf-nightly-cpu"})};
    if (!install.version.known()) return std::nullopt;
    install.cuda = tensorflow_cuda(install.version);
    if (!install.cuda.known()) return install;
    install.wants = cupti_name(install.cuda, windows_);
    if (install.version >= "2.3") install.fallback = windows_ ? "cupti.dll" : "libcupti.so";
    if (windows_) {
      // The interpreter's own folder, and what conda's Python adds to PATH.
      install.early_folders = {places_.path};
      install.late_folders = {places_.path + "/Library/bin"};
    } else {
      add_tensorflow_folders(install);
    }
    return install;
  }

  // The call to dlopen is in libtensorflow_framework. With no RUNPATH of its own, it also gets the
  // RPATH of each library that led to it, and of the interpreter.
  void add_tensorflow_folders(FrameworkInstall& install) const {
    const auto caller = object_at(first("tensorflow*/libtensorflow_framework.so*"));
    if (!caller) {
      if (install.version >= "2.14") install.late_folders = pip_cupti_folders();
      return;
    }
    install.early_folders = caller->rpath;
    install.late_folders = caller->runpath;
    if (!caller->runpath.empty()) return;
    for (const std::string& path : {first("tensorflow*/libtensorflow_cc.so*"),
                                    first("tensorflow*/python/_pywrap_tensorflow_internal.so"),
                                    places_.path, places_.path + "/bin/python"}) {
      if (const auto object = object_at(path)) append(install.early_folders, object->rpath);
    }
  }

  std::optional<FrameworkInstall> jax() const {
    FrameworkInstall install{.name = "JAX", .version = version_of({"jax", "jaxlib"})};
    if (!install.version.known()) return std::nullopt;
    std::string major = first_group(jaxlib_version_, R"(\+cuda(\d\d))");
    for (const auto& [name, package] : environment_.packages) {
      const std::string plugin = first_group(name, R"(^jax-cuda(\d+)-(?:plugin|pjrt)$)");
      if (!plugin.empty()) major = plugin;
    }
    install.cuda = major == "11" ? Version("11.8") : Version(major);
    install.wants = cupti_name(install.cuda, windows_);
    install.early_folders = pip_cupti_folders();
    return install;
  }

  std::optional<FrameworkInstall> torch() const {
    const Bytes file = tree_.read(first("torch/version.py"));
    FrameworkInstall install{
        .name = "PyTorch",
        .version = version_of({"torch"}),
        .cuda = {first_group(file.view(), R"((?m)^cuda\b[^=\n]*=\s*['"]([\d.]+))")},
        .accepts_renamed = false};
    if (!install.version.known()) return std::nullopt;
    if (!install.cuda.known()) return install;
    if (windows_) {
      install.wants = after_last(first("torch/lib/cupti64_*.dll"), "/");
      if (install.wants.empty()) {
        install.wants = first_group(tree_.read(first("torch/lib/torch_cpu.dll")).view(),
                                    R"((cupti64_[\d.]+dll))");
      }
      install.early_folders = {first("torch/lib"), places_.path + "/Library/bin"};
      return install;
    }
    // Where the loader fails, PyTorch looks through NVIDIA's packages itself.
    install.late_folders = pip_cupti_folders();
    const auto library = object_at(first("torch/lib/libtorch_cpu.so"));
    if (!library) {
      install.wants = cupti_name(install.cuda, false);
      return install;
    }
    for (const std::string& name : library->needed) {
      if (name.starts_with("libcupti")) install.wants = name;
    }
    install.early_folders = library->rpath;
    install.late_folders.insert(install.late_folders.begin(), library->runpath.begin(),
                                library->runpath.end());
    return install;
  }

  const Tree& tree_;
  const PythonPlaces& places_;
  bool windows_;
  PythonEnvironment environment_;
  std::string jaxlib_version_;
};

}  // namespace

PythonEnvironment read_environment(const Tree& tree, const PythonPlaces& places, bool windows) {
  return EnvironmentReader(tree, places, windows).read();
}

}  // namespace opscope
