#include "base/io/machine.h"

#include <fmt/format.h>
#include <malloc.h>
#include <sys/mman.h>
#include <unistd.h>

#include <algorithm>
#include <array>
#include <csignal>
#include <fstream>
#include <iterator>
#include <sstream>
#include <tuple>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope {
namespace {

// Each line's words, without comments. Nothing if the file cannot be read.
std::vector<std::vector<std::string>> words_in(const char* path) {
  std::vector<std::vector<std::string>> lines;
  std::ifstream file(path);
  for (std::string line; std::getline(file, line);) {
    std::istringstream words(to_lower(before_first(line, "#")));
    lines.emplace_back(std::istream_iterator<std::string>(words),
                       std::istream_iterator<std::string>());
    if (lines.back().empty()) lines.pop_back();
  }
  return lines;
}

}  // namespace

std::vector<std::string> machine_names() {
  std::array<char, 256> buffer{};
  if (::gethostname(buffer.data(), buffer.size() - 1) != 0) return {"localhost"};
  const std::string full = to_lower(buffer.data());
  const std::string brief(before_first(full, "."));
  std::vector<std::string> names{full, brief, brief + ".local"};
  for (const std::vector<std::string>& line : words_in("/etc/hosts")) {
    if (std::ranges::count(line, full) + std::ranges::count(line, brief) == 0) continue;
    names.insert(names.end(), line.begin() + 1, line.end());
  }
  for (const std::vector<std::string>& line : words_in("/etc/resolv.conf")) {
    for (size_t i = 1; equals_any(line.front(), {"search", "domain"}) && i < line.size(); ++i) {
      names.push_back(fmt::format("{}.{}", brief, line[i]));
    }
  }
  return names;
}

std::uint64_t usable_memory_bytes() {
  auto bytes = static_cast<std::uint64_t>(::sysconf(_SC_PHYS_PAGES) * ::sysconf(_SC_PAGESIZE));
  for (const char* path :
       {"/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"}) {
    for (const std::vector<std::string>& line : words_in(path)) {
      bytes = std::min(bytes, parse_number<std::uint64_t>(line.front()).value_or(bytes));
    }
  }
  return bytes;
}

void release_free_memory() {
#ifdef __GLIBC__
  ::malloc_trim(0);
#endif
}

void keep_freed_memory() {
#ifdef __GLIBC__
  ::mallopt(M_ARENA_MAX, 1);
  ::mallopt(M_MMAP_MAX, 0);
  ::mallopt(M_TRIM_THRESHOLD, -1);
#endif
}

void prefer_huge_pages([[maybe_unused]] void* block, [[maybe_unused]] size_t bytes) {
#ifdef MADV_HUGEPAGE
  constexpr size_t kHugePage = 2 << 20;
  size_t room = bytes;
  if (std::align(kHugePage, kHugePage, block, room) != nullptr) {
    ::madvise(block, room / kHugePage * kHugePage, MADV_HUGEPAGE);
  }
#endif
}

std::string random_token() {
  std::array<unsigned char, 16> bytes{};
  if (::getentropy(bytes.data(), bytes.size()) != 0) {
    throw Error("the system gives no random numbers to make a token from.");
  }
  std::string token;
  for (const unsigned char byte : bytes) token += fmt::format("{:02x}", byte);
  return token;
}

void exit_when_interrupted() {
  for (const int signal : {SIGINT, SIGTERM}) {
    std::ignore = std::signal(signal, [](int) { ::_exit(0); });
  }
  std::ignore = std::signal(SIGPIPE, SIG_IGN);
}

}  // namespace opscope
