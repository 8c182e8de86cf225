#include "tune/cache.h"

#include <fcntl.h>
#include <sqlite3.h>
#include <unistd.h>

#include <cerrno>
#include <filesystem>

#include "base/error.h"
#include "base/hash_map.h"
#include "base/io/child_process.h"
#include "base/io/file.h"

namespace opscope::tune {
namespace {

constexpr int kApplicationId = 0x6f707475;  // "optu"
// A write takes milliseconds, and far longer on a busy network file system.
constexpr int kBusyTimeoutMs = 30'000;

}  // namespace

std::string default_cache_path() {
  const std::string folder = variable("XDG_CACHE_HOME");
  return fmt::format("{}/opscope/tune-{}.sqlite",
                     folder.starts_with('/') ? folder : expand_home("~/.cache"), kCacheVersion);
}

// The journal is SQLite's default, since its write-ahead log fails on a network file system.
Cache::Cache(const std::string& path, const Identity& identity, const Settings& settings)
    : device_(identity.device), library_(identity.library), settings_(settings.key()) {
  std::error_code reported_below;
  // Whole, so that SQLite takes no name for a URI or for its ":memory:".
  const std::filesystem::path whole = std::filesystem::absolute(path, reported_below);
  std::filesystem::create_directories(whole.parent_path(), reported_below);
  sqlite3* opened = nullptr;
  const int status = sqlite3_open(whole.c_str(), &opened);
  database_.reset(opened, sqlite3_close);
  if (status != SQLITE_OK) throw Error(sqlite3_errstr(status));
  sqlite3_busy_timeout(opened, kBusyTimeoutMs);

  execute("BEGIN");
  const bool was_blank = is_blank();
  execute("COMMIT");
  if (!was_blank) return;
  execute("BEGIN IMMEDIATE");
  if (is_blank()) {
    execute(fmt::format("PRAGMA application_id = {}", kApplicationId));
    execute(fmt::format("PRAGMA user_version = {}", kCacheVersion));
    execute(
        "CREATE TABLE measurements (device TEXT, library TEXT, settings TEXT, convolution TEXT, "
        "measured_at TEXT, measurement TEXT, "
        "PRIMARY KEY (device, library, settings, convolution))");
  }
  execute("COMMIT");
}

bool Cache::is_blank() const {
  const std::string owner = execute("PRAGMA application_id").value_or("");
  if (owner == "0" && !execute("SELECT name FROM sqlite_master")) return true;
  if (owner != std::to_string(kApplicationId)) throw Error("it is some other program's database");
  const std::string version = execute("PRAGMA user_version").value_or("");
  if (version != std::to_string(kCacheVersion))
    throw Error("it is of version {}, and this opscope writes {}", version, kCacheVersion);
  return false;
}

std::optional<std::string> Cache::execute(const std::string& sql,
                                          const std::vector<std::string>& values) const {
  sqlite3_stmt* prepared = nullptr;
  int status = sqlite3_prepare_v2(database_.get(), sql.c_str(), -1, &prepared, nullptr);
  const std::shared_ptr<sqlite3_stmt> statement(prepared, sqlite3_finalize);
  for (int i = 0; i < std::ssize(values) && status == SQLITE_OK; ++i)
    status =
        sqlite3_bind_text(prepared, i + 1, values[static_cast<size_t>(i)].c_str(), -1, nullptr);
  if (status == SQLITE_OK) status = sqlite3_step(prepared);
  if (status == SQLITE_DONE) return std::nullopt;
  if (status != SQLITE_ROW) throw Error(sqlite3_errmsg(database_.get()));
  const auto* text = reinterpret_cast<const char*>(sqlite3_column_text(prepared, 0));
  return text == nullptr ? "" : text;
}

std::optional<Measurement> Cache::find(const Convolution& convolution) const {
  const std::optional<std::string> text = execute(
      "SELECT measurement FROM measurements "
      "WHERE device = ? AND library = ? AND settings = ? AND convolution = ?",
      {device_, library_, settings_, convolution.key()});
  return text ? Measurement::from_text(*text) : std::nullopt;
}

void Cache::store(const Convolution& convolution, const Measurement& measurement) const {
  execute("INSERT OR REPLACE INTO measurements VALUES (?, ?, ?, ?, datetime('now'), ?)",
          {device_, library_, settings_, convolution.key(), measurement.to_text()});
}

// Each device locks one byte of a file beside the cache, chosen by its name.
DeviceTurn::DeviceTurn(const std::string& cache_path, const std::string& device,
                       const std::function<void()>& on_wait)
    : file_(::open((cache_path + ".turns").c_str(), O_RDWR | O_CREAT | O_CLOEXEC, 0666)) {
  if (file_ < 0) return;
  const auto place = static_cast<off_t>(Hash{}(device) % INT32_MAX);
  struct flock byte{.l_type = F_WRLCK, .l_whence = SEEK_SET, .l_start = place, .l_len = 1};
  if (::fcntl(file_, F_SETLK, &byte) == 0 || (errno != EAGAIN && errno != EACCES)) return;
  on_wait();
  while (::fcntl(file_, F_SETLKW, &byte) != 0 && errno == EINTR) {
  }
}

DeviceTurn::~DeviceTurn() {
  if (file_ >= 0) ::close(file_);
}

}  // namespace opscope::tune
