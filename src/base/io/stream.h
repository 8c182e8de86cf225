#pragma once

#include <cstddef>
#include <cstdint>
#include <memory>
#include <optional>
#include <span>
#include <string>
#include <string_view>

#include "base/io/bytes.h"

namespace opscope {

// What one file, pipe or archive may take in memory: eight times what protobuf lets a profiler
// write.
constexpr std::size_t kMostHeldBytes = std::size_t{16} << 30;

// Throws if holding `bytes`, unpacked from `packed_bytes`, would pass a limit.
void check_held(std::uint64_t bytes, std::uint64_t packed_bytes, std::uint64_t limit);

// Bytes read once, front to back. Reading throws once they prove to be a compression bomb.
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
  std::string read_all(std::size_t limit = kMostHeldBytes);

  // Why the stream ended early, as "its gzip data is cut short". Empty when it did not.
  virtual std::string damage() const { return {}; }

  // How much of the outermost file it has taken so far.
  virtual std::uint64_t packed_bytes() const { return given_; }

  // How much may come at once that packs like a bomb.
  void allow_blank(std::uint64_t bytes) { blank_allowance_ = bytes; }

 protected:
  // A guess at the whole size, or zero.
  virtual std::size_t expected_size() const { return 0; }

  // Gives at least one byte, or none at the end.
  virtual std::size_t read_some(std::span<char> buffer) = 0;

 private:
  std::size_t fill(std::span<char> buffer);

  std::string peeked_;
  std::size_t peeked_used_ = 0;
  std::uint64_t given_ = 0;
  std::uint64_t blank_allowance_ = std::uint64_t{128} << 20;
  std::uint64_t stretch_start_ = 0;
  std::uint64_t stretch_start_packed_ = 0;
  bool ended_ = false;
};

// `packed_bytes` is what they took in the outermost file, if they were unpacked from one.
std::unique_ptr<Stream> open_bytes(Bytes bytes, std::optional<std::uint64_t> packed_bytes = {});

}  // namespace opscope
