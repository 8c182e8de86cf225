#include "app/doctor/shared_object.h"

#include <elf.h>

#include <climits>
#include <cstring>
#include <filesystem>

#include "base/text/text.h"

namespace opscope {
namespace {

// All zero where the file is too short.
template <class Record>
Record record_at(std::string_view file, std::uint64_t offset) {
  Record record{};
  if (offset <= file.size() && sizeof record <= file.size() - offset) {
    std::memcpy(&record, file.data() + offset, sizeof record);
  }
  return record;
}

std::vector<std::string> folders_in(std::string_view list, std::string_view origin) {
  std::vector<std::string> folders;
  for (const std::string_view entry : split(list, ":")) {
    const std::string path =
        replace_all(replace_all(entry, "${ORIGIN}", origin), "$ORIGIN", origin);
    if (path.starts_with('/')) folders.push_back(std::filesystem::path(path).lexically_normal());
  }
  return folders;
}

}  // namespace

std::optional<SharedObject> read_shared_object(std::string_view file, std::string_view origin) {
  const auto header = record_at<Elf64_Ehdr>(file, 0);
  if (!file.starts_with(ELFMAG) || header.e_ident[EI_CLASS] != ELFCLASS64) return std::nullopt;
  std::vector<Elf64_Phdr> loads;
  std::vector<Elf64_Dyn> entries;
  for (std::uint64_t i = 0; i < header.e_phnum; ++i) {
    const auto segment = record_at<Elf64_Phdr>(file, header.e_phoff + i * sizeof(Elf64_Phdr));
    if (segment.p_type == PT_LOAD) loads.push_back(segment);
    if (segment.p_type != PT_DYNAMIC || !entries.empty()) continue;
    for (std::uint64_t at = segment.p_offset; entries.empty() || entries.back().d_tag != DT_NULL;
         at += sizeof(Elf64_Dyn)) {
      entries.push_back(record_at<Elf64_Dyn>(file, at));
    }
  }
  std::string_view strings;
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_tag != DT_STRTAB) continue;
    for (const Elf64_Phdr& load : loads) {
      const std::uint64_t into = entry.d_un.d_ptr - load.p_vaddr;
      if (into < load.p_filesz && load.p_offset + into < file.size()) {
        strings = file.substr(load.p_offset + into);
      }
    }
  }
  SharedObject object{.architecture = header.e_machine};
  std::string_view rpath;
  std::string_view runpath;
  // Any number of entries can point at one long text, so each costs no more than a path's length.
  for (const Elf64_Dyn& entry : entries) {
    if (entry.d_un.d_val >= strings.size()) continue;
    const std::string_view rest = strings.substr(entry.d_un.d_val);
    const std::string_view name = before_first(rest.substr(0, PATH_MAX), {"\0", 1});
    if (entry.d_tag == DT_SONAME) object.soname = name;
    if (entry.d_tag == DT_NEEDED) object.needed.emplace_back(name);
    if (entry.d_tag == DT_RPATH) rpath = rest;
    if (entry.d_tag == DT_RUNPATH) runpath = rest;
  }
  object.rpath = folders_in(before_first(rpath, {"\0", 1}), origin);
  object.runpath = folders_in(before_first(runpath, {"\0", 1}), origin);
  if (!object.runpath.empty()) object.rpath.clear();
  return object;
}

}  // namespace opscope
