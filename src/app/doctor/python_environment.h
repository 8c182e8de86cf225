#pragma once

#include <string>
#include <vector>

#include "app/doctor/machine.h"
#include "app/doctor/tree.h"

namespace opscope {

// Where a Python keeps its packages, the first to be searched first.
struct PythonPlaces {
  std::string path;  // The interpreter, or failing that its folder.
  std::vector<std::string> site_folders;
};

// Asks an interpreter of this machine, which imports no framework for it. Throws if it fails.
PythonPlaces ask_python(const std::string& python);

// Those in the usual places of a machine that we can only look at.
std::vector<PythonPlaces> find_pythons(const Tree& tree, bool windows);
// The one of such a machine that an interpreter, or an environment's folder, belongs to.
PythonPlaces places_around(const Tree& tree, const std::string& path);

// Reads the packages' files.
PythonEnvironment read_environment(const Tree& tree, const PythonPlaces& places, bool windows);

}  // namespace opscope
