#include "base/stream.h"

#include <algorithm>
#include <utility>

#include "base/error.h"
#include "base/units.h"

namespace opscope {
namespace {

class MemoryStream final : public Stream {
 public:
  explicit MemoryStream(Bytes bytes) : bytes_(std::move(bytes)) {}

 private:
  size_t read_some(std::span<char> buffer) override {
    const size_t size = bytes_.view().copy(buffer.data(), buffer.size(), position_);
    position_ += size;
    return size;
  }

  Bytes bytes_;
  size_t position_ = 0;
};

}  // namespace

size_t Stream::fill(std::span<char> buffer) {
  size_t filled = 0;
  while (filled < buffer.size() && !ended_) {
    const size_t size = read_some(buffer.subspan(filled));
    filled += size;
    ended_ = size == 0;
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
  if (const size_t held = peeked_.size(); held < size && !ended_) {
    peeked_.resize(size);
    peeked_.resize(held + fill(std::span(peeked_).subspan(held)));
  }
  return std::string_view(peeked_).substr(0, size);
}

std::string Stream::read_all(size_t limit) {
  constexpr size_t kSmallestRead = 1 << 16;
  constexpr size_t kLargestRead = 1 << 24;
  std::string content;
  // With room for the last read, which finds the end, the content never moves.
  if (const size_t size = std::min(expected_size(), limit); size > 0) {
    content.reserve(size + std::clamp(size, kSmallestRead, kLargestRead));
  }
  for (size_t filled = 0; filled == content.size();) {
    if (filled > limit) {
      throw Error("it unpacks to more than the limit of {}. Unpack it to disk and open that.",
                  format_bytes(static_cast<double>(limit)));
    }
    content.resize(filled + std::clamp(filled, kSmallestRead, kLargestRead));
    filled += read(std::span(content).subspan(filled));
    if (filled < content.size()) {
      content.resize(filled);
      break;
    }
  }
  return content;
}

std::unique_ptr<Stream> open_bytes(Bytes bytes) {
  return std::make_unique<MemoryStream>(std::move(bytes));
}

}  // namespace opscope
