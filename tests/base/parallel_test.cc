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

TEST_F(Parallel, APipelineGoesOnPastASlowItemAndConsumesInOrder) {
  std::latch third_is_transformed(1);
  int produced = 0;
  std::vector<int> consumed;
  ordered_pipeline<int>([&](int& item) { return (item = produced++) < 6; },
                        [&](int item) {
                          if (item == 0) third_is_transformed.wait();
                          if (item == 2) third_is_transformed.count_down();
                        },
                        [&](int item) { consumed.push_back(item); });
  EXPECT_EQ(consumed, (std::vector{0, 1, 2, 3, 4, 5}));
}

TEST_F(Parallel, APipelineEndsAtAnyStagesFailure) {
  for (int failing = 0; failing < 3; ++failing) {
    int produced = 0;
    const auto stage = [failing](int number, int item) {
      if (number == failing && item == 7) throw std::runtime_error("failed");
      return true;
    };
    EXPECT_THROW(
        ordered_pipeline<int>([&](int& item) { return stage(0, item = produced++); },
                              [&](int item) { stage(1, item); }, [&](int item) { stage(2, item); }),
        std::runtime_error);
  }
}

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
