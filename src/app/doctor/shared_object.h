#pragma once

#include <optional>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

// What an ELF file tells the loader.
struct SharedObject {
  int architecture = 0;
  std::string soname;
  std::vector<std::string> needed;
  // With $ORIGIN filled in. A file with a RUNPATH has no RPATH.
  std::vector<std::string> rpath;
  std::vector<std::string> runpath;
};

// Nothing unless it is a 64-bit ELF file. `origin` is the folder that it is in.
std::optional<SharedObject> read_shared_object(std::string_view file, std::string_view origin);

}  // namespace opscope
