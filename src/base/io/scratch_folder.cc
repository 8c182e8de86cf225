#include "base/io/scratch_folder.h"

#include <cerrno>
#include <cstdlib>
#include <system_error>

#include "base/error.h"
#include "base/io/child_process.h"
#include "base/io/file.h"
#include "base/io/output.h"
#include "base/text/text.h"

namespace opscope {

ScratchFolder::ScratchFolder(const std::string& parent) {
  std::error_code error;
  std::string place = parent.empty() ? variable("TMPDIR") : parent;
  // A scheduler often leaves TMPDIR empty, or naming another node's folder.
  if (parent.empty() && !std::filesystem::is_directory(place, error)) place = "/tmp";
  std::string name = std::filesystem::absolute(place, error) / ".opscope-XXXXXX";
  if (::mkdtemp(name.data()) == nullptr) {
    throw Error("cannot make a folder in {}: {}.", place,
                to_lower(std::generic_category().message(errno)));
  }
  root_ = name;
}

ScratchFolder::~ScratchFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string ScratchFolder::path(std::string_view name) const {
  return name.empty() ? root_ : root_ / name;
}

std::string ScratchFolder::write(std::string_view name, std::string_view content) const {
  std::error_code reported_below;
  std::filesystem::create_directories((root_ / name).parent_path(), reported_below);
  write_output(path(name), content);
  return path(name);
}

std::string ScratchFolder::read(std::string_view name) const {
  std::error_code missing;
  return std::filesystem::exists(path(name), missing) ? open_file(path(name))->read_all() : "";
}

}  // namespace opscope
