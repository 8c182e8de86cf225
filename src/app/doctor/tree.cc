#include "app/doctor/tree.h"

#include <fnmatch.h>

#include <algorithm>
#include <filesystem>

#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"

namespace opscope {

namespace fs = std::filesystem;

Tree::Tree(std::string root, bool ignore_case)
    : root_(std::move(root)), ignore_case_(ignore_case) {}

std::vector<std::string> Tree::names_in(const std::string& resolved) const {
  std::vector<std::string> names;
  std::error_code error;
  for (fs::directory_iterator at(root_ + resolved + "/", error), end; !error && at != end;
       at.increment(error)) {
    names.push_back(at->path().filename());
  }
  std::ranges::sort(names, natural_less);
  return names;
}

std::string Tree::spelling_of(const std::string& resolved_folder, const std::string& name) const {
  std::error_code missing;
  if (fs::exists(fs::symlink_status(root_ + resolved_folder + "/" + name, missing))) return name;
  if (!ignore_case_) return "";
  for (const std::string& other : names_in(resolved_folder)) {
    if (to_lower(other) == to_lower(name)) return other;
  }
  return "";
}

std::string Tree::resolve(std::string_view path) const {
  std::vector<std::string> waiting;  // Last first.
  const auto push = [&](std::string_view parts) {
    const std::vector<std::string_view> names = split(parts, "/");
    waiting.insert(waiting.end(), names.rbegin(), names.rend());
  };
  push(path);
  std::string resolved;
  constexpr int kMostLinks = 40;
  for (int links = 0; !waiting.empty();) {
    const std::string name = std::move(waiting.back());
    waiting.pop_back();
    if (name.empty() || name == ".") continue;
    if (name == "..") {
      if (!resolved.empty()) resolved.erase(resolved.rfind('/'));
      continue;
    }
    const std::string spelt = spelling_of(resolved, name);
    if (spelt.empty()) return "";
    std::error_code not_a_link;
    const std::string target = fs::read_symlink(join({root_ + resolved, spelt}, "/"), not_a_link);
    if (not_a_link) {
      resolved += "/" + spelt;
      continue;
    }
    if (++links > kMostLinks) return "";
    if (target.starts_with('/')) resolved.clear();
    push(target);
  }
  return resolved.empty() && !path.empty() ? "/" : resolved;
}

std::string Tree::outside(std::string_view path) const {
  const std::string resolved = resolve(path);
  return resolved.empty() ? "" : root_ + resolved;
}

Bytes Tree::read(std::string_view path) const {
  const std::string file = outside(path);
  std::error_code missing;
  if (!fs::is_regular_file(file, missing)) return {};
  try {
    // Files under /proc claim to be empty.
    constexpr std::size_t kMostUnsizedBytes = 1 << 20;
    Bytes mapped = map_file(file);
    return mapped.size() > 0 ? mapped : Bytes(open_file(file)->read_all(kMostUnsizedBytes));
  } catch (const Error&) {
    return {};
  }
}

std::vector<std::string> Tree::glob(std::string_view pattern) const { return glob("", pattern); }

std::vector<std::string> Tree::glob(const std::string& folder, std::string_view pattern) const {
  std::vector<std::string> found{folder};
  for (const std::string_view piece : split(pattern, "/")) {
    if (piece.empty()) continue;
    const std::string part(piece);
    std::vector<std::string> deeper;
    for (const std::string& above : found) {
      const std::string resolved = resolve(above + "/");
      if (resolved.empty()) continue;
      for (const std::string& name :
           contains(part, "*") ? names_in(resolved) : std::vector{spelling_of(resolved, part)}) {
        if (::fnmatch(part.c_str(), name.c_str(), ignore_case_ ? FNM_CASEFOLD : 0) == 0) {
          deeper.push_back(join({above, name}, "/"));
        }
      }
    }
    found = std::move(deeper);
  }
  std::erase_if(found, [&](const std::string& path) { return !exists(path); });
  return found;
}

}  // namespace opscope
