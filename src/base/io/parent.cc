#include "base/io/parent.h"

#include <fcntl.h>
#include <poll.h>
#include <unistd.h>

#include <cerrno>
#include <cstdint>
#include <span>
#include <thread>

#include "base/error.h"
#include "base/io/child_process.h"

namespace opscope {
namespace {

constexpr int kParentCheckMs = 200;
// Many times the longest command line.
constexpr std::uint64_t kLongestParentMessage = 1 << 28;

int private_copy_of(int descriptor) {
  const int copy = ::fcntl(descriptor, F_DUPFD_CLOEXEC, 3);  // NOLINT(*-vararg)
  if (copy < 0) throw Error("standard input and output must be pipes to the parent.");
  return copy;
}

int take_standard_stream(int descriptor) {
  const int copy = private_copy_of(descriptor);
  const int nothing = ::open("/dev/null", O_RDWR | O_CLOEXEC);  // NOLINT(*-vararg)
  ::dup2(nothing, descriptor);
  ::close(nothing);
  return copy;
}

// False if the other end closes first.
template <class Byte, class Move>
bool move_all_bytes(int descriptor, std::span<Byte> bytes, Move move) {
  while (!bytes.empty()) {
    const ssize_t moved = move(descriptor, bytes.data(), bytes.size());
    if (moved < 0 && errno == EINTR) continue;
    if (moved <= 0) return false;
    bytes = bytes.subspan(static_cast<size_t>(moved));
  }
  return true;
}

}  // namespace

void when_parent_ends(std::function<void()> action) {
  // PR_SET_PDEATHSIG would fire when the starting thread ends. The pipe alone would stay open in
  // the parent's forks.
  std::thread([action = std::move(action), parent = parent_id(),
               pipe = private_copy_of(STDIN_FILENO)] {
    pollfd hang_up{.fd = pipe};
    while (::poll(&hang_up, 1, kParentCheckMs) <= 0 && parent_id() == parent) {
    }
    action();
  }).detach();
}

ParentChannel::ParentChannel()
    : input_(take_standard_stream(STDIN_FILENO)), output_(take_standard_stream(STDOUT_FILENO)) {}

std::optional<std::string> ParentChannel::receive() const {
  std::uint64_t size = 0;
  if (!move_all_bytes(input_, std::as_writable_bytes(std::span(&size, 1)), ::read) ||
      size > kLongestParentMessage) {
    return std::nullopt;
  }
  std::string message(size, '\0');
  if (!move_all_bytes(input_, std::span<char>(message), ::read)) return std::nullopt;
  return message;
}

void ParentChannel::send(std::string_view message) const {
  const std::uint64_t size = message.size();
  // A parent that has gone shows at the next `receive`.
  if (move_all_bytes(output_, std::as_bytes(std::span(&size, 1)), ::write)) {
    move_all_bytes(output_, std::span<const char>(message), ::write);
  }
}

}  // namespace opscope
