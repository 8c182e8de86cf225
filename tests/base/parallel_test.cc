#include "base/parallel/parallel.h"

#include <gtest/gtest.h>

#include <atomic>
#include <latch>
#include <stdexcept>
#include <thread>

namespace opscope {
namespace {

// Each test's latches open only if the threads that it expects do come; otherwise it hangs.
class Parallel : public testing::Test {
 protected:
  void SetUp() override { set_thread_limit(2); }
  void TearDown() override { set_thread_limit(0); }

  static int threads_that_meet() {
    std::latch both(2);
    std::atomic<int> met = 0;
    parallel_for(2, [&](size_t) {
      both.arrive_and_wait();
      ++met;
    });
    return met;
  }
};

TEST_F(Parallel, ACoreThatRunsOutOfWorkJoinsALoopThatBeganWithoutIt) {
  for (const size_t busy : {0, 1}) {
    std::latch started(2);
    parallel_for(2, [&](size_t task) {
      started.arrive_and_wait();
      if (task == busy) {
        EXPECT_EQ(threads_that_meet(), 2);
      }
    });
  }
}

TEST_F(Parallel, AThreadThatWaitsForALockLendsItsCoreToTheHolder) {
  std::mutex mutex;
  std::latch started(2);
  parallel_for(2, [&](size_t) {
    started.arrive_and_wait();
    const std::unique_lock lock = lock_lending_core(mutex);
    EXPECT_EQ(threads_that_meet(), 2);
  });
}

TEST_F(Parallel, NestedLoopsKeepToTheLimitAlsoAfterFailures) {
  const auto fail = [](size_t) { throw std::runtime_error("failed"); };
  for (int round = 0; round < 20; ++round) {
    EXPECT_THROW(parallel_for(4, [&](size_t) { parallel_for(4, fail); }), std::runtime_error);
  }
  std::atomic<int> running = 0;
  std::atomic<int> done = 0;
  parallel_for(8, [&](size_t) {
    parallel_for(8, [&](size_t) {
      EXPECT_LE(++running, 2);
      std::this_thread::yield();
      --running;
      ++done;
    });
  });
  EXPECT_EQ(done, 64);
  EXPECT_EQ(threads_that_meet(), 2);
}

}  // namespace
}  // namespace opscope
