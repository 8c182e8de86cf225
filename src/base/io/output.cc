#include "base/io/output.h"

#include <fcntl.h>
#include <isa-l/igzip_lib.h>
#include <sys/stat.h>
#include <unistd.h>

#include <algorithm>
#include <cerrno>
#include <csignal>
#include <cstdio>
#include <filesystem>
#include <system_error>
#include <utility>
#include <vector>

#include "base/error.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

constexpr mode_t kNewFileMode = 0666;

[[noreturn]] void fail_to_write(const std::string& name) {
  const int cause = errno;
  std::string_view advice = "Check that its folder exists and is writable.";
  if (cause == ENOSPC || cause == EDQUOT) advice = "Make room, or write to another disk.";
  if (cause == EFBIG) advice = "Raise the limit on a file's size (ulimit -f), or use another disk.";
  throw Error("cannot write {}: {}.\n{}", printable(name),
              to_lower(std::generic_category().message(cause)), advice);
}

void write_all(int descriptor, std::string_view bytes, const std::string& name) {
  while (!bytes.empty()) {
    const ssize_t size = ::write(descriptor, bytes.data(), bytes.size());
    if (size < 0 && errno != EINTR) fail_to_write(name);
    bytes.remove_prefix(static_cast<size_t>(std::max<ssize_t>(size, 0)));
  }
}

// Standard output, a pipe or a device: there is nothing to replace.
class DirectOutput final : public Output {
 public:
  DirectOutput(int descriptor, std::string name) : descriptor_(descriptor), name_(std::move(name)) {
    if (descriptor_ < 0) fail_to_write(name_);
  }
  ~DirectOutput() override { ::close(descriptor_); }

  void write(std::string_view bytes) override { write_all(descriptor_, bytes, name_); }
  void commit() override {}

 private:
  int descriptor_;
  std::string name_;
};

class AtomicOutput final : public Output {
 public:
  explicit AtomicOutput(std::string name) : name_(std::move(name)) {
    std::error_code error;
    target_ = std::filesystem::weakly_canonical(std::filesystem::absolute(name_), error);
    if (error) target_ = name_;
    draft_ = target_.parent_path() / fmt::format(".opscope-{}.tmp", random_token());
    // A file with no name leaves nothing behind after Ctrl-C, but NFS cannot make one.
    if (::access("/proc/self/fd", F_OK) == 0) {
      descriptor_ =
          ::open(target_.parent_path().c_str(), O_TMPFILE | O_WRONLY | O_CLOEXEC, kNewFileMode);
    }
    if (descriptor_ < 0) {
      descriptor_ = ::open(draft_.c_str(), O_CREAT | O_EXCL | O_WRONLY | O_CLOEXEC, kNewFileMode);
      draft_has_name_ = descriptor_ >= 0;
    }
    if (descriptor_ < 0) fail_to_write(name_);
    // A private file stays private when it is replaced.
    if (struct stat replaced{}; ::stat(target_.c_str(), &replaced) == 0) {
      ::fchmod(descriptor_, replaced.st_mode & kNewFileMode);
    }
  }

  ~AtomicOutput() override {
    if (descriptor_ >= 0) ::close(descriptor_);
    if (draft_has_name_) ::unlink(draft_.c_str());
  }

  void write(std::string_view bytes) override { write_all(descriptor_, bytes, name_); }

  void commit() override {
    if (!draft_has_name_) {
      const std::string handle = fmt::format("/proc/self/fd/{}", descriptor_);
      if (::linkat(AT_FDCWD, handle.c_str(), AT_FDCWD, draft_.c_str(), AT_SYMLINK_FOLLOW) != 0) {
        fail_to_write(name_);
      }
      draft_has_name_ = true;
    }
    // Network file systems report a full disk only on close.
    if (::close(std::exchange(descriptor_, -1)) != 0) fail_to_write(name_);
    if (std::rename(draft_.c_str(), target_.c_str()) != 0) fail_to_write(name_);
    draft_has_name_ = false;
  }

 private:
  std::string name_;
  std::filesystem::path target_;
  std::filesystem::path draft_;
  int descriptor_ = -1;
  bool draft_has_name_ = false;
};

class GzipOutput final : public Output {
 public:
  explicit GzipOutput(std::unique_ptr<Output> file) : file_(std::move(file)) {
    isal_deflate_init(&state_);
    state_.gzip_flag = IGZIP_GZIP;
    state_.level = 1;
    state_.level_buf = workspace_.data();
    state_.level_buf_size = static_cast<std::uint32_t>(workspace_.size());
  }

  void write(std::string_view bytes) override {
    for (size_t at = 0; at < bytes.size(); at += kBlockBytes)
      deflate(bytes.substr(at, kBlockBytes));
  }

  void commit() override {
    state_.end_of_stream = 1;
    deflate("");
    file_->commit();
  }

 private:
  static constexpr std::uint32_t kBlockBytes = 1 << 18;

  void deflate(std::string_view bytes) {
    state_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(bytes.data()));
    state_.avail_in = static_cast<std::uint32_t>(bytes.size());
    for (bool more = true; more;) {
      state_.next_out = reinterpret_cast<std::uint8_t*>(packed_.data());
      state_.avail_out = kBlockBytes;
      if (isal_deflate(&state_) != COMP_OK) throw Error("gzip compression failed.");
      file_->write(std::string_view(packed_).substr(0, kBlockBytes - state_.avail_out));
      more = state_.end_of_stream != 0 ? state_.internal_state.state != ZSTATE_END
                                       : state_.avail_in > 0 || state_.avail_out == 0;
    }
  }

  std::unique_ptr<Output> file_;
  isal_zstream state_{};
  std::vector<std::uint8_t> workspace_ = std::vector<std::uint8_t>(ISAL_DEF_LVL1_DEFAULT);
  std::string packed_ = std::string(kBlockBytes, '\0');
};

std::unique_ptr<Output> create_plain_output(const std::string& path) {
  if (path == "-") return std::make_unique<DirectOutput>(::dup(STDOUT_FILENO), "standard output");
  struct stat existing{};
  if (::stat(path.c_str(), &existing) == 0 && !S_ISREG(existing.st_mode)) {
    return std::make_unique<DirectOutput>(::open(path.c_str(), O_WRONLY | O_CLOEXEC), path);
  }
  return std::make_unique<AtomicOutput>(path);
}

bool lies_in(const std::string& path, const std::string& input) {
  std::error_code gone;
  for (std::filesystem::path place = std::filesystem::canonical(path, gone);
       place.has_relative_path(); place = place.parent_path()) {
    if (is_same_file(place, input == "-" ? "/dev/stdin" : input)) return true;
  }
  return false;
}

bool has_mark(const std::string& path, std::string_view mark) {
  constexpr size_t kStartBytes = 1024;
  try {
    return contains(decode(open_file(path))->peek(kStartBytes + mark.size()), mark);
  } catch (const Error&) {
    return false;
  }
}

// Empty if the file may be replaced.
std::string_view reason_to_keep(const std::string& path, std::string_view mark,
                                const std::vector<std::string>& inputs) {
  struct stat existing{};
  if (path == "-" || ::stat(path.c_str(), &existing) != 0 || !S_ISREG(existing.st_mode)) return "";
  // Root may write to anything, and a rename needs no right to the file at all.
  if ((existing.st_mode & (S_IWUSR | S_IWGRP | S_IWOTH)) == 0 ||
      ::access(path.c_str(), W_OK) != 0) {
    return "it is read-only";
  }
  if (existing.st_size == 0) return "";
  if (std::ranges::any_of(inputs, [&](const std::string& input) { return lies_in(path, input); })) {
    return "it is part of the input";
  }
  return has_mark(path, mark) ? "" : "it holds something else, which would be lost";
}

}  // namespace

std::string gzip(std::string_view bytes) {
  auto packed = std::make_unique<StringOutput>();
  const StringOutput& result = *packed;
  const auto output = std::make_unique<GzipOutput>(std::move(packed));
  output->write(bytes);
  output->commit();
  return result.text();
}

std::unique_ptr<Output> create_output(const std::string& path) {
  std::unique_ptr<Output> file = create_plain_output(path);
  if (path.ends_with(".gz")) return std::make_unique<GzipOutput>(std::move(file));
  return file;
}

std::unique_ptr<Output> create_error_output() {
  return std::make_unique<DirectOutput>(::dup(STDERR_FILENO), "standard error");
}

std::unique_ptr<Output> create_named_output(const std::string& path, std::string_view flag,
                                            std::string_view mark,
                                            const std::vector<std::string>& inputs) {
  if (path.empty()) throw Error("{} needs the name of a file.", flag);
  if (const std::string_view reason = reason_to_keep(path, mark, inputs); !reason.empty()) {
    throw Error("cannot write {}: {}.\nGive {} another name, or remove that file first.",
                printable(path), reason, flag);
  }
  return create_output(path);
}

void fail_writes_past_size_limit() {
  // Unlike SIG_IGN, a handler is not passed on to the programs that we start.
  if (std::signal(SIGXFSZ, [](int) {}) == SIG_IGN) std::ignore = std::signal(SIGXFSZ, SIG_IGN);
}

void write_output(const std::string& path, std::string_view bytes) {
  const std::unique_ptr<Output> output = create_output(path);
  output->write(bytes);
  output->commit();
}

}  // namespace opscope
