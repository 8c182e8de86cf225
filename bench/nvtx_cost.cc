// Prints the CPU time of one NVTX range in nanoseconds: nvtx_cost FORM THREADS RANGES.

#include <nvtx3/nvToolsExt.h>

#include <atomic>
#include <cstdint>
#include <ctime>
#include <iostream>
#include <string>
#include <thread>
#include <vector>

namespace {

std::int64_t read_clock(clockid_t clock) {
  timespec time{};
  ::clock_gettime(clock, &time);
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

template <class Range>
std::int64_t time_of(int count, Range range) {
  const std::int64_t before = read_clock(CLOCK_THREAD_CPUTIME_ID);
  for (int i = 0; i < count; ++i) range();
  return read_clock(CLOCK_THREAD_CPUTIME_ID) - before;
}

std::int64_t time_of_form(const std::string& form, int count) {
  if (form == "clock") {
    return time_of(count, [] {
      read_clock(CLOCK_MONOTONIC);
      read_clock(CLOCK_MONOTONIC);
    });
  }
  if (form == "start") return time_of(count, [] { nvtxRangeEnd(nvtxRangeStartA("attention")); });
  return time_of(count, [] {
    nvtxRangePushA("attention");
    nvtxRangePop();
  });
}

}  // namespace

int main(int /*count*/, char** words) {
  const std::string form = words[1];
  const int threads = std::stoi(words[2]);
  const int each = std::stoi(words[3]) / threads;
  nvtxMarkA("loaded");
  std::atomic<std::int64_t> total_ns = 0;
  {
    std::vector<std::jthread> workers;
    while (std::ssize(workers) < threads) {
      workers.emplace_back([&] { total_ns += time_of_form(form, each); });
    }
  }
  std::cout << static_cast<double>(total_ns) / (each * threads) << "\n";
  return 0;
}
