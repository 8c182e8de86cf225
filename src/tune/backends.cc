#include "tune/backends.h"

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace opscope::tune {
namespace {

namespace fs = std::filesystem;

std::vector<std::string> library_names(BackendKind kind) {
  if (kind == BackendKind::kCudnn) return {"libcudnn.so.9"};
  return {"libdnnl.so.3", "libdnnl.so.2"};
}

// The roots of Python, conda and oneAPI installations, the likeliest to be the user's first.
std::vector<fs::path> installation_roots() {
  std::vector<fs::path> roots;
  for (const char* name : {"VIRTUAL_ENV", "CONDA_PREFIX", "DNNLROOT"})
    roots.emplace_back(variable(name));
  // A wheel puts this program in ROOT/lib/python3.N/site-packages/opscope/bin.
  const fs::path above = fs::path(own_folder()).parent_path();
  const fs::path packages = above.parent_path();
  roots.push_back(packages.filename().string().ends_with("-packages")
                      ? packages.parent_path().parent_path().parent_path()
                      : above);
  for (const char* python : {"python3", "python"})
    roots.push_back(fs::path(find_program(python)).parent_path().parent_path());
  roots.emplace_back(expand_home("~/.local"));
  roots.emplace_back("/usr/local");
  std::erase_if(roots, [](const fs::path& root) { return !root.is_absolute(); });
  return roots;
}

// Intel's wheels put the library in lib, and NVIDIA's inside the package.
std::vector<fs::path> library_folders_of(const fs::path& root) {
  std::vector<fs::path> folders{root / "lib"};
  std::error_code unreadable;
  for (fs::directory_iterator entry(root / "lib", unreadable), end; entry != end;
       entry.increment(unreadable)) {
    if (!entry->path().filename().string().starts_with("python3")) continue;
    for (const char* packages : {"site-packages", "dist-packages"})
      folders.push_back(entry->path() / packages / "nvidia/cudnn/lib");
  }
  std::sort(folders.begin() + 1, folders.end());
  return folders;
}

std::vector<std::string> libraries_in(const std::vector<fs::path>& folders, BackendKind kind) {
  std::vector<std::string> found;
  for (const fs::path& folder : folders) {
    for (const std::string& name : library_names(kind)) {
      std::error_code unreadable;
      const std::string path = fs::absolute(folder / name, unreadable);
      if (fs::is_regular_file(path, unreadable) && std::ranges::count(found, path) == 0)
        found.push_back(path);
    }
  }
  return found;
}

std::vector<std::string> chosen_libraries(BackendKind kind, const fs::path& chosen) {
  std::error_code unreadable;
  if (fs::is_regular_file(chosen, unreadable)) return {fs::absolute(chosen, unreadable)};
  std::vector<fs::path> folders = library_folders_of(chosen);
  folders.insert(folders.begin(), chosen);
  std::vector<std::string> found = libraries_in(folders, kind);
  if (found.empty()) {
    throw Error("--library names {}, which is neither a file nor a folder with {}.",
                chosen.string(), join(library_names(kind), " or "));
  }
  return found;
}

}  // namespace

std::string_view title_of(BackendKind kind) {
  return kind == BackendKind::kCudnn ? "cuDNN" : "oneDNN";
}

std::string find_backend_program(BackendKind kind) {
  return find_helper(fmt::format("opscope-{}", name_of(kind)));
}

std::vector<std::string> find_libraries(BackendKind kind, const std::string& chosen) {
  if (!chosen.empty()) return chosen_libraries(kind, expand_home(chosen));
  std::vector<fs::path> folders;
  const std::string search_path = variable("LD_LIBRARY_PATH");
  for (const std::string_view folder : split(search_path, ":")) {
    if (!folder.empty()) folders.emplace_back(folder);
  }
  for (const fs::path& root : installation_roots())
    std::ranges::copy(library_folders_of(root), std::back_inserter(folders));
  std::vector<std::string> found = libraries_in(folders, kind);
  std::ranges::copy(library_names(kind), std::back_inserter(found));
  return found;
}

// Intel's `onednn` wheel reaches the CPU through OpenCL, and cannot find its own neighbours.
Variables variables_for(const std::string& library) {
  const fs::path folder = fs::path(library).parent_path();
  const fs::path driver = folder / "libintelocl.so";
  std::error_code unreadable;
  if (folder.empty() || !contains(library, "libdnnl") || !fs::exists(driver, unreadable)) return {};
  Variables variables{{"LD_LIBRARY_PATH", folder}, {"OCL_ICD_FILENAMES", driver}};
  for (auto& [name, value] : variables) {
    if (!variable(name).empty()) value += ":" + variable(name);
  }
  return variables;
}

std::string how_to_get_program(BackendKind kind) {
  return fmt::format(
      "{} needs the program opscope-{}, which is neither in {} nor in ../libexec/opscope.\n{}",
      title_of(kind), name_of(kind), own_folder(),
      kind == BackendKind::kCudnn
          ? "Run `make` with a network, so that it can fetch NVIDIA's headers."
          : "Run `make`, which builds it. `make demo` leaves it out.");
}

std::string how_to_get_library(BackendKind kind, std::string_view problems) {
  const bool is_cudnn = kind == BackendKind::kCudnn;
  return fmt::format(
      "{} ({}) {}.\nInstall it with one of these, or name it with --library:\n{}",
      is_cudnn ? "cuDNN 9" : "oneDNN 2 or 3", join(library_names(kind), " or "),
      problems.empty() ? "was not found" : fmt::format("cannot be used: {}", problems),
      is_cudnn ? "  pip install nvidia-cudnn-cu12      # or -cu13, as nvidia-smi's CUDA version\n"
                 "  conda install -c conda-forge libcudnn"
               : "  pip install onednn-cpu-gomp        # Intel's build, for x86-64\n"
                 "  conda install -c conda-forge onednn\n"
                 "  sudo apt install libdnnl-dev");
}

}  // namespace opscope::tune
