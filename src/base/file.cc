#include "base/file.h"

#include <fcntl.h>
#include <pwd.h>
#include <sys/mman.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdlib>
#include <deque>
#include <filesystem>
#include <set>
#include <system_error>
#include <utility>

#include "base/error.h"
#include "base/text.h"

namespace opscope {
namespace {

std::string last_error() { return to_lower(std::generic_category().message(errno)); }

class Descriptor {
 public:
  explicit Descriptor(const std::string& path)
      : number_(path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC)) {
    if (number_ < 0) throw Error("{}.", last_error());
  }
  Descriptor(const Descriptor&) = delete;
  Descriptor& operator=(const Descriptor&) = delete;
  ~Descriptor() { ::close(number_); }

  int number() const { return number_; }

 private:
  int number_;
};

class FileStream final : public Stream {
 public:
  explicit FileStream(const std::string& path) : file_(path) {}

 private:
  size_t read_some(std::span<char> buffer) override {
    while (true) {
      const ssize_t size = ::read(file_.number(), buffer.data(), buffer.size());
      if (size >= 0) return static_cast<size_t>(size);
      if (errno != EINTR) throw Error("{}.", last_error());
    }
  }

  Descriptor file_;
};

FileStatus to_status(const struct stat& native) {
  FileStatus status{.size = static_cast<std::uint64_t>(native.st_size)};
  if (!S_ISREG(native.st_mode)) {
    status.type = S_ISDIR(native.st_mode) ? FileStatus::Type::kFolder : FileStatus::Type::kPipe;
  }
  constexpr std::int64_t kLastSecond = INT64_MAX / 1'000'000'000 - 1;
  status.modified_ns =
      std::clamp<std::int64_t>(native.st_mtim.tv_sec, 0, kLastSecond) * 1'000'000'000 +
      native.st_mtim.tv_nsec;
  return status;
}

std::vector<std::string> list_folder(const std::string& folder, size_t limit,
                                     std::error_code& error) {
  std::vector<std::string> paths;
  for (std::filesystem::directory_iterator entry(folder, error);
       !error && entry != end(entry) && paths.size() < limit; entry.increment(error)) {
    if (entry->path().filename() != ".git") paths.push_back(entry->path().string());
  }
  std::ranges::sort(paths, natural_less);
  return paths;
}

}  // namespace

FileStatus file_status(const std::string& path) {
  if (path == "-") return {.type = FileStatus::Type::kPipe};
  struct stat native{};
  if (::stat(path.c_str(), &native) != 0) throw Error("{}.", last_error());
  return to_status(native);
}

std::unique_ptr<Stream> open_file(const std::string& path) {
  return std::make_unique<FileStream>(path);
}

Bytes map_file(const std::string& path) {
  const Descriptor file(path);
  struct stat native{};
  if (::fstat(file.number(), &native) != 0) throw Error("{}.", last_error());
  const auto size = static_cast<size_t>(native.st_size);
  if (size == 0) return {};
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  // Some network and FUSE file systems cannot map.
  if (start == MAP_FAILED) return Bytes(open_file(path)->read_all(SIZE_MAX));
  const std::shared_ptr<void> mapping(start, [size](void* place) { ::munmap(place, size); });
  return {std::string_view(static_cast<const char*>(start), size), mapping};
}

void exit_cleanly_if_mapping_breaks() {
  std::ignore = std::signal(SIGBUS, [](int) {
    constexpr std::string_view kMessage =
        "opscope: a profile shrank while it was being read.\n"
        "Wait for its writer to finish, then try again.\n";
    std::ignore = ::write(STDERR_FILENO, kMessage.data(), kMessage.size());
    ::_exit(2);
  });
}

std::string expand_home(const std::string& path) {
  if (!path.starts_with('~')) return path;
  const std::string user(before_first(std::string_view(path).substr(1), "/"));
  const char* home = user.empty() ? std::getenv("HOME") : nullptr;
  if (home == nullptr) {
    const passwd* account = user.empty() ? ::getpwuid(::getuid()) : ::getpwnam(user.c_str());
    if (account == nullptr) return path;
    home = account->pw_dir;
  }
  return home + path.substr(1 + user.size());
}

bool is_same_file(const std::string& left, const std::string& right) {
  std::error_code missing;
  return std::filesystem::equivalent(left, right, missing);
}

std::vector<FolderEntry> walk_folder(const std::string& folder, WalkLimits limits) {
  std::vector<FolderEntry> entries;
  std::set<std::pair<dev_t, ino_t>> seen;
  std::deque<std::pair<std::string, int>> pending{{folder, 0}};
  for (size_t visited = 0; !pending.empty() && visited < limits.entries; ++visited) {
    const auto [path, depth] = std::move(pending.front());
    pending.pop_front();
    struct stat native{};
    if (::stat(path.c_str(), &native) != 0) {
      entries.push_back({.path = path, .problem = last_error()});
      continue;
    }
    // Some FUSE file systems give every file inode 0.
    if (native.st_ino != 0 && !seen.emplace(native.st_dev, native.st_ino).second) continue;
    if (!S_ISDIR(native.st_mode)) {
      entries.push_back({.path = path, .status = to_status(native)});
    } else if (depth < limits.depth) {
      std::error_code error;
      for (std::string& child : list_folder(path, limits.entries, error)) {
        pending.emplace_back(std::move(child), depth + 1);
      }
      if (error) entries.push_back({.path = path, .problem = to_lower(error.message())});
    }
  }
  std::ranges::sort(entries, natural_less, &FolderEntry::path);
  return entries;
}

}  // namespace opscope
