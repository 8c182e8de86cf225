#include "base/io/stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/text/units.h"

namespace opscope {
namespace {

// Profiles pack up to about 50 times.
constexpr std::uint64_t kBombRatio = 200;
constexpr std::uint64_t kHeldBombBytes = std::uint64_t{64} << 20;

constexpr size_t kSmallestRead = 1 << 12;
constexpr size_t kLargestRead = 1 << 24;

void refuse_bomb(std::uint64_t bytes, std::uint64_t packed_bytes, std::uint64_t allowance) {
  if (bytes <= allowance || bytes / kBombRatio <= packed_bytes) return;
  throw Error(
      "it unpacks to over {} and {} times its size, which is the limit against compression bombs. "
      "If it is sound, unpack it to disk and open that.",
      format_bytes(allowance), kBombRatio);
}

// Doubling wastes little on a small file, and few calls on a large one.
size_t next_read_after(size_t bytes) { return std::clamp(bytes, kSmallestRead, kLargestRead); }

class MemoryStream final : public Stream {
 public:
  MemoryStream(Bytes bytes, std::uint64_t packed_bytes)
      : bytes_(std::move(bytes)), packed_bytes_(packed_bytes) {}

  std::uint64_t packed_bytes() const override {
    return static_cast<std::uint64_t>(Int128{position_} * packed_bytes_ /
                                      std::max<size_t>(bytes_.size(), 1));
  }

 private:
  size_t read_some(std::span<char> buffer) override {
    const size_t size = bytes_.view().copy(buffer.data(), buffer.size(), position_);
    position_ += size;
    return size;
  }

  Bytes bytes_;
  std::uint64_t packed_bytes_;
  size_t position_ = 0;
};

}  // namespace

void check_held(std::uint64_t bytes, std::uint64_t packed_bytes, std::uint64_t limit) {
  refuse_bomb(bytes, packed_bytes, kHeldBombBytes);
  if (bytes <= limit) return;
  throw Error("it takes more than the limit of {} in memory.{}", format_bytes(limit),
              bytes > packed_bytes ? " Unpack it to disk and open that." : "");
}

size_t Stream::fill(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size() && !ended_) {
    const size_t size = read_some(buffer.subspan(filled));
    filled += size;
    given_ += size;
    ended_ = size == 0;
    // Stretch by stretch, or a sound start would pay for gigabytes of nothing.
    const std::uint64_t packed = packed_bytes() - stretch_start_packed_;
    refuse_bomb(given_ - stretch_start_, packed, blank_allowance_);
    if ((given_ - stretch_start_) / kBombRatio <= packed) {
      stretch_start_ = given_;
      stretch_start_packed_ += packed;
    }
  }
  return filled;
}

size_t Stream::read(std::span<char> buffer) {
  const size_t replayed = peeked_.copy(buffer.data(), buffer.size(), peeked_used_);
  peeked_used_ += replayed;
  return replayed + fill(buffer.subspan(replayed));
}

std::string_view Stream::peek(size_t size) {
  peeked_.erase(0, std::exchange(peeked_used_, 0));
  while (peeked_.size() < size && !ended_) {
    const size_t held = peeked_.size();
    peeked_.resize(std::min(size, held + next_read_after(held)));
    peeked_.resize(held + fill(std::span(peeked_).subspan(held)));
    check_held(peeked_.size(), packed_bytes(), kMostHeldBytes);
  }
  return std::string_view(peeked_).substr(0, size);
}

std::string Stream::read_all(size_t limit) {
  std::string content;
  // With room for the last read, which finds the end, the content never moves.
  if (const size_t size = expected_size(); size > 0) {
    check_held(size, size, limit);
    content.reserve(size + next_read_after(size));
  }
  for (bool has_more = true; has_more;) {
    const size_t held = content.size();
    content.resize(held + next_read_after(held));
    const size_t filled = held + read(std::span(content).subspan(held));
    has_more = filled == content.size();
    content.resize(filled);
    check_held(filled, packed_bytes(), limit);
  }
  return content;
}

std::unique_ptr<Stream> open_bytes(Bytes bytes, std::optional<std::uint64_t> packed_bytes) {
  const std::uint64_t packed = packed_bytes.value_or(bytes.size());
  return std::make_unique<MemoryStream>(std::move(bytes), packed);
}

}  // namespace opscope
