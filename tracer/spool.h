#pragma once

#include <atomic>
#include <cerrno>
#include <cstddef>
#include <string_view>

#include "app/record/cuda/spool_layout.h"

// This process's spool. Any thread may write at any time: none takes a lock or waits for another,
// except while the file is first made. Nothing here changes errno, or keeps a descriptor open.
namespace opscope::tracer {

// Longer texts are cut. Templated kernels have names of several thousand characters.
constexpr std::size_t kLongestText = 32'000;

// Reads the environment, once. False when `opscope record --cuda` did not start this process.
bool configure();

// Makes the spool at the first call in each process. Null if that failed, or came too late.
spool::Header* header();

bool is_in_window(std::int64_t time_ns);
// The time, or 0 outside the window.
std::int64_t now_in_window();
bool has_stopped();

// Changes at a fork, after which the child's spool knows nothing of the parent's.
std::uint32_t spool_generation();

void count_lost(spool::Loss cause, std::uint64_t records = 1);

// Where the calling thread's next record of that size goes; `publish` must follow. Null, and
// counted as lost, if there is no room.
char* reserve(std::size_t bytes);
void publish(std::size_t bytes);

template <class Record>
bool write(const Record& record, std::string_view text = {}) {
  static_assert(sizeof(Record) % 8 == 0);
  const std::size_t length = text.size() < kLongestText ? text.size() : kLongestText;
  const auto bytes = static_cast<std::uint16_t>(sizeof(Record) + (length + 7) / 8 * 8);
  char* const place = reserve(bytes);
  if (place == nullptr) return false;
  __builtin_memcpy(place, &record, sizeof(Record));
  __builtin_memcpy(place + offsetof(spool::Head, bytes), &bytes, sizeof(bytes));
  if (length > 0) __builtin_memcpy(place + sizeof(Record), text.data(), length);
  publish(bytes);
  return true;
}

template <class Value>
Value load(Value& shared) {
  return std::atomic_ref(shared).load(std::memory_order_acquire);
}

template <class Value>
void store(Value& shared, std::type_identity_t<Value> value) {
  std::atomic_ref(shared).store(value, std::memory_order_release);
}

// A program may read errno after a range has ended.
class KeptErrno {
 public:
  KeptErrno() = default;
  KeptErrno(const KeptErrno&) = delete;
  KeptErrno& operator=(const KeptErrno&) = delete;
  ~KeptErrno() { errno = before_; }

 private:
  int before_ = errno;
};

}  // namespace opscope::tracer
