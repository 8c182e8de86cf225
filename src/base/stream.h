#pragma once

#include <cstddef>
#include <memory>
#include <span>
#include <string>
#include <string_view>

#include "base/bytes.h"

namespace opscope {

// Bytes read once, front to back.
class Stream {
 public:
  Stream() = default;
  Stream(const Stream&) = delete;
  Stream& operator=(const Stream&) = delete;
  virtual ~Stream() = default;

  // Fills `buffer`; fewer bytes mean that the stream has ended.
  std::size_t read(std::span<char> buffer);

  // Up to `size` bytes that the next reads will give again. Valid until the next call.
  std::string_view peek(std::size_t size);

  // Throws once more than `limit` bytes have come.
  std::string read_all(std::size_t limit);

  // Why the stream ended early, as "its gzip data is cut short". Empty when it did not.
  virtual std::string damage() const { return {}; }

 protected:
  // A guess at the whole size, or zero.
  virtual std::size_t expected_size() const { return 0; }

  // Gives at least one byte, or none at the end.
  virtual std::size_t read_some(std::span<char> buffer) = 0;

 private:
  std::size_t fill(std::span<char> buffer);

  std::string peeked_;
  std::size_t peeked_used_ = 0;
  bool ended_ = false;
};

std::unique_ptr<Stream> open_bytes(Bytes bytes);

}  // namespace opscope
