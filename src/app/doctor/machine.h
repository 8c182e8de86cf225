#pragma once

#include <cstdint>
#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "app/doctor/version.h"

// A machine as the rules see it. Paths are its own, from its root and with "/" even on Windows.
namespace opscope {

struct CuptiCopy {
  enum class Origin : std::uint8_t { kToolkit, kPython, kDistribution, kOther };

  std::string path;
  Version cuda;  // May lack its minor number, or be unknown.
  Origin origin = Origin::kOther;

  std::string_view folder() const;
  std::string_view name() const;
};

struct FrameworkInstall {
  std::string name;  // TensorFlow, JAX or PyTorch.
  Version version;
  Version cuda;  // Unknown for a build without it.
  // The names that it gives the loader; `wants` is empty if it needs no file.
  std::string wants;
  std::string fallback;
  // A library that is linked, and not opened, must have been built under the wanted name.
  bool accepts_renamed = true;
  // Its own folders, searched before and after the machine's search path.
  std::vector<std::string> early_folders;
  std::vector<std::string> late_folders;
};

struct PythonPackage {
  Version version;
  bool from_conda = false;  // conda builds packages against its own protobuf.
};

struct PythonEnvironment {
  std::string path;
  std::vector<FrameworkInstall> frameworks;
  std::map<std::string, PythonPackage, std::less<>> packages;  // By name, as "tensorflow-cpu".
};

struct Machine {
  bool windows = false;
  std::string root;  // Where its files are for us; empty for this machine.
  std::string drive = "C:";

  std::vector<PythonEnvironment> environments;
  std::vector<CuptiCopy> copies;

  std::vector<std::string> search_path;  // LD_LIBRARY_PATH, or Windows's PATH.
  bool search_path_is_assumed = false;
  std::vector<std::string> cached;  // The copies in ld.so.cache.
  std::vector<std::string> system_folders;

  bool has_driver = false;
  Version driver;
  bool profiling_is_admin_only = false;
  bool is_admin = false;
  std::map<std::string, std::string, std::less<>> variables;  // Those that bear on profiling.

  // As its own users write it.
  std::string show(std::string_view path) const;
};

}  // namespace opscope
