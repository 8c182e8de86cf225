#pragma once

#include <algorithm>
#include <atomic>
#include <cstdint>

namespace opscope {

// Bytes of input read so far. Readers advance it from any thread; a display polls it.
class Progress {
 public:
  void expect(std::uint64_t bytes) { total_ += bytes; }
  void advance(std::uint64_t bytes) { done_ += bytes; }

  double share() const {
    const auto total = static_cast<double>(total_.load());
    return total == 0 ? 0 : std::min(1.0, static_cast<double>(done_.load()) / total);
  }

 private:
  std::atomic<std::uint64_t> total_ = 0;
  std::atomic<std::uint64_t> done_ = 0;
};

}  // namespace opscope
