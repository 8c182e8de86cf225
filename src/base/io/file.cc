#include "base/io/file.h"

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
#include "base/text/text.h"

namespace opscope {
namespace {

std::string last_error() { return to_lower(std::generic_category().message(errno)); }

constexpr std::string_view kLeadsOutside = "it is a link that leads outside the served folder";

// Where `path` really is, if that is `within` or under it.
std::optional<std::filesystem::path> confined_place(const std::string& path,
                                                    std::string_view within) {
  std::error_code root_error;
  std::error_code error;
  const auto root = std::filesystem::canonical(within, root_error);
  auto place = std::filesystem::canonical(path, error);
  if (root_error || error || std::ranges::mismatch(root, place).in1 != root.end()) {
    return std::nullopt;
  }
  return place;
}

// Follows no link on the way down, so that one put in place after the check leads nowhere.
int open_confined(const std::string& path, std::string_view within) {
  if (::access(path.c_str(), F_OK) != 0) return -1;
  const std::optional<std::filesystem::path> place = confined_place(path, within);
  if (!place) throw Error("{}.", kLeadsOutside);
  int at = AT_FDCWD;
  for (auto part = place->begin(); part != place->end() && at != -1; ++part) {
    const int kind = std::next(part) == place->end() ? O_RDONLY | O_NONBLOCK : O_PATH | O_DIRECTORY;
    const int above = std::exchange(at, ::openat(at, part->c_str(), kind | O_NOFOLLOW | O_CLOEXEC));
    const int cause = errno;
    if (above != AT_FDCWD) ::close(above);
    errno = cause;
  }
  if (struct stat native{}; at >= 0 && (::fstat(at, &native) != 0 || !S_ISREG(native.st_mode))) {
    ::close(at);
    throw Error("it is no longer a regular file.");
  }
  return at;
}

int open_for_reading(const std::string& path, std::string_view within) {
  if (!within.empty()) return open_confined(path, within);
  return path == "-" ? ::dup(STDIN_FILENO) : ::open(path.c_str(), O_RDONLY | O_CLOEXEC);
}

class Descriptor {
 public:
  Descriptor(const std::string& path, std::string_view within)
      : number_(open_for_reading(path, within)) {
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
  FileStream(const std::string& path, std::string_view within) : file_(path, within) {}

 protected:
  size_t expected_size() const override {
    struct stat native{};
    return ::fstat(file_.number(), &native) == 0 ? static_cast<size_t>(native.st_size) : 0;
  }

  size_t read_some(std::span<char> buffer) override {
    while (true) {
      const ssize_t size = ::read(file_.number(), buffer.data(), buffer.size());
      if (size >= 0) return static_cast<size_t>(size);
      if (errno != EINTR) throw Error("{}.", last_error());
    }
  }

 private:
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

std::unique_ptr<Stream> open_file(const std::string& path, std::string_view within) {
  return std::make_unique<FileStream>(path, within);
}

Bytes map_file(const std::string& path, std::string_view within) {
  const Descriptor file(path, within);
  struct stat native{};
  if (::fstat(file.number(), &native) != 0) throw Error("{}.", last_error());
  const auto size = static_cast<size_t>(native.st_size);
  if (size == 0) return {};
  void* const start = ::mmap(nullptr, size, PROT_READ, MAP_PRIVATE, file.number(), 0);
  // Some network and FUSE file systems cannot map.
  if (start == MAP_FAILED) return Bytes(open_file(path, within)->read_all(SIZE_MAX));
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

void read_zeros_if_mapping_breaks() {
  static const auto kPageBytes = static_cast<std::uintptr_t>(::sysconf(_SC_PAGESIZE));
  struct sigaction action{};
  action.sa_flags = SA_SIGINFO;
  action.sa_sigaction = [](int, siginfo_t* fault, void*) {
    char* const place = static_cast<char*>(fault->si_addr);
    char* const page = place - reinterpret_cast<std::uintptr_t>(place) % kPageBytes;
    if (fault->si_code != BUS_ADRERR ||
        ::mmap(page, kPageBytes, PROT_READ, MAP_PRIVATE | MAP_ANONYMOUS | MAP_FIXED, -1, 0) ==
            MAP_FAILED) {
      ::_exit(2);
    }
  };
  ::sigaction(SIGBUS, &action, nullptr);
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
      // What has gone since it was listed is not missed. A link that leads nowhere is.
      std::string problem = last_error();
      if (errno != ENOENT || ::lstat(path.c_str(), &native) == 0) {
        entries.push_back({.path = path, .problem = std::move(problem)});
      }
      continue;
    }
    if (std::error_code error; !limits.within.empty() && std::filesystem::is_symlink(path, error) &&
                               !confined_place(path, limits.within)) {
      entries.push_back({.path = path, .problem = std::string(kLeadsOutside)});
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
    } else if (depth == kDeepestFolders) {
      entries.push_back(
          {.path = path,
           .problem = fmt::format("it lies past the limit of {} nested folders", depth)});
    }
  }
  std::ranges::sort(entries, natural_less, &FolderEntry::path);
  return entries;
}

}  // namespace opscope
