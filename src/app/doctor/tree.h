#pragma once

#include <string>
#include <string_view>
#include <vector>

#include "base/io/bytes.h"

namespace opscope {

// A machine's files, wherever they are mounted. Paths are the machine's own, and no link leads out
// of it. What is missing or unreadable is empty, never an error.
class Tree {
 public:
  // An empty root is this machine.
  explicit Tree(std::string root = "", bool ignore_case = false);

  // With every link followed; empty if nothing is there.
  std::string resolve(std::string_view path) const;
  // Where we can open it.
  std::string outside(std::string_view path) const;

  bool exists(std::string_view path) const { return !resolve(path).empty(); }
  Bytes read(std::string_view path) const;
  // What exists and matches, by name. "*" stays within one part of the path.
  std::vector<std::string> glob(std::string_view pattern) const;
  // The same, for a pattern below a folder whose own name is taken as it is.
  std::vector<std::string> glob(const std::string& folder, std::string_view pattern) const;

 private:
  std::vector<std::string> names_in(const std::string& resolved) const;
  std::string spelling_of(const std::string& resolved_folder, const std::string& name) const;

  std::string root_;
  bool ignore_case_;
};

}  // namespace opscope
