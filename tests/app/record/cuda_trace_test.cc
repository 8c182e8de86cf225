#include <gmock/gmock.h>

#include <cstring>
#include <random>

#include "app/record/cuda/range_steps.h"
#include "app/record/cuda/spool_reader.h"
#include "app/record/cuda/trace_account.h"
#include "app/record/cuda/trace_xspace.h"

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::HasSubstr;

// Writes a spool as the tracer does. Each `thread` starts a chunk.
class TestSpool {
 public:
  TestSpool() {
    const spool::Header header{.magic = spool::kMagic, .stop_ns = spool::kNever};
    std::memcpy(bytes_.data(), &header, sizeof(header));
  }

  TestSpool& thread(std::uint32_t id) {
    chunk_at_ = bytes_.size();
    chunk_ = {.bytes = spool::kBlockBytes, .thread = id};
    return hole();
  }

  // As a thread leaves that is killed while it takes a chunk.
  TestSpool& hole() {
    bytes_.resize(bytes_.size() + spool::kBlockBytes);
    return *this;
  }

  TestSpool& push(std::string_view name, std::int64_t time, std::uint8_t depth = 0) {
    return add(spool::Head{.type = spool::Type::kPush, .depth = depth, .time_ns = time}, name);
  }

  TestSpool& pop(std::int64_t time, std::uint8_t depth = 0) {
    return add(spool::Head{.type = spool::Type::kPop, .depth = depth, .time_ns = time});
  }

  TestSpool& range(std::string_view name, std::int64_t start, std::int64_t end) {
    return push(name, start, 9).pop(end, 9);
  }

  TestSpool& started(std::string_view name, std::int64_t start, std::int64_t end) {
    add(spool::Numbered{{.type = spool::Type::kRangeStart, .time_ns = start}, ++last_id_}, name);
    return add(spool::Numbered{{.type = spool::Type::kRangeEnd, .time_ns = end}, last_id_});
  }

  // A kernel that runs for 1 ns, or has no times.
  TestSpool& launch(std::int64_t time, bool is_timed = true) {
    add(spool::Call{{.type = spool::Type::kCall, .time_ns = time},
                    time + 1,
                    static_cast<std::uint32_t>(chunk_.thread),
                    ++last_id_});
    return add(spool::Kernel{{.type = spool::Type::kKernel, .time_ns = is_timed ? time + 2 : 0},
                             {.end_ns = is_timed ? time + 3 : 0, .correlation = last_id_}});
  }

  const std::string& bytes() const { return bytes_; }
  ProcessTrace read() const { return read_spool(bytes_, spool::kNever, 0); }
  RangeSteps steps(const StepChoice& choice = {}) const {
    return find_range_steps(read(), choice, spool::kNever);
  }

 private:
  template <class Record>
  TestSpool& add(const Record& record, std::string_view text = "") {
    char* const place = &bytes_[chunk_at_ + sizeof(chunk_) + chunk_.used];
    const auto size = static_cast<std::uint16_t>(sizeof(record) + (text.size() + 7) / 8 * 8);
    std::memcpy(place, &record, sizeof(record));
    std::memcpy(place, &size, sizeof(size));
    text.copy(place + sizeof(record), text.size());
    chunk_.used += size;
    std::memcpy(&bytes_[chunk_at_], &chunk_, sizeof(chunk_));
    return *this;
  }

  std::string bytes_ = std::string(spool::kBlockBytes, '\0');
  size_t chunk_at_ = 0;
  spool::Chunk chunk_{};
  std::uint32_t last_id_ = 0;
};

std::vector<std::string> ranges_in_words(const ProcessTrace& trace) {
  std::vector<std::string> words;
  for (const ProcessTrace::Range& range : trace.ranges) {
    words.push_back(std::string(trace.strings[trace.range_names[range.name].op]) + " " +
                    std::to_string(range.start_ns) + "-" + std::to_string(range.end_ns) +
                    (range.is_finished ? "" : " unfinished") + (range.is_async ? " async" : ""));
  }
  return words;
}

TEST(Spool, AMissingPushOrPopDisturbsNoOtherRange) {
  TestSpool spool;
  spool.thread(1).pop(5).push("a", 10).pop(15, 1).push("b", 20, 1).hole().thread(1).pop(30);
  EXPECT_THAT(ranges_in_words(spool.read()), ElementsAre("a 10-30", "b 20-30 unfinished"));
}

TEST(Spool, StartedRangesCountForTheirThreadOnlyIfAllOfThatNameNest) {
  TestSpool spool;
  spool.thread(1).started("job 1", 10, 30).started("job 2", 20, 40).started("job 3", 50, 60);
  spool.started("load", 70, 90).range("read", 75, 80);
  EXPECT_THAT(ranges_in_words(spool.read()),
              ElementsAre("job 1 10-30 async", "job 2 20-40 async", "job 3 50-60 async",
                          "load 70-90", "read 75-80"));
}

TEST(Spool, UntimedWorkWasDroppedIfLaterWorkHasTimes) {
  TestSpool spool;
  spool.thread(1).launch(10, false).launch(20).launch(30, false).launch(40, false);
  EXPECT_THAT(trace_warnings(spool.read()),
              ElementsAre(HasSubstr("dropped 1 record"), HasSubstr("2 of the GPU's kernels")));
}

TEST(Spool, AfterAKillTheGpuIsKnownOnlyUntilAThreadFallsSilent) {
  const auto known_until_ns = [](const TestSpool& spool) {
    ProcessTrace trace = spool.read();
    trace.header.gpu_state = spool::GpuState::kTracing;
    return gpu_known_until_ns(trace);
  };
  TestSpool spool;
  spool.thread(1).range("load", 10, 20).launch(11).range("listen", 30, 900);
  spool.thread(2).range("request 1", 100, 150).launch(101).range("request 3", 500, 550).launch(501);
  spool.thread(3).range("request 2", 200, 250).launch(201);
  EXPECT_EQ(known_until_ns(spool), 502);

  // Its launch is in a buffer that CUPTI never handed over.
  spool.range("request 4", 300, 350);
  EXPECT_EQ(known_until_ns(spool), 202);
}

TEST(Spool, WhateverAProgramScribblesOnItIsSurvived) {
  TestSpool spool;
  for (std::int64_t time = 100; time < 2000; time += 100) {
    spool.thread(1).push("step", time).started("s", time + 1, time + 9).launch(time).pop(time + 50);
  }
  std::mt19937 random(1);  // NOLINT(*-random-generator-seed, cert-*): a failure must repeat.
  int reported = 0;
  for (int round = 0; round < 300; ++round) {
    std::string bytes = spool.bytes();
    for (int i = 0; i < 20; ++i) {
      const size_t block = random() % 20;
      bytes[block * spool::kBlockBytes + random() % 256] = static_cast<char>(random());
    }
    const ProcessTrace trace = read_spool(bytes, spool::kNever, 0);
    const RangeSteps steps = find_range_steps(trace, {}, gpu_known_until_ns(trace));
    EXPECT_FALSE(trace_summary(trace, steps, {}).empty());
    EXPECT_THAT(to_xspace(trace, steps, {.warnings = trace_warnings(trace)}),
                HasSubstr("/host:CPU"));
    reported += trace.damaged_chunks > 0 ? 1 : 0;
  }
  EXPECT_GT(reported, 0);
}

TEST(RangeSteps, AStepIsNeitherItsEpochNorItsLayersNorTheWaitForIt) {
  TestSpool spool;
  for (const std::int64_t epoch : {1000, 2000}) {
    spool.thread(1).push("epoch", epoch);
    for (const std::int64_t at : {epoch + 100, epoch + 300, epoch + 500}) {
      spool.range("wait for batch", at - 90, at).push("train_step", at, 1);
      spool.range("BatchNorm", at + 10, at + 20).launch(at + 11);
      spool.range("BatchNorm", at + 30, at + 40).launch(at + 31).pop(at + 100, 1);
    }
    spool.pop(epoch + 900);
  }
  EXPECT_EQ(spool.steps().name, "train_step");
  EXPECT_EQ(spool.steps().steps.size(), 6);
  EXPECT_EQ(spool.steps({.name = "epo"}).steps.size(), 2);
}

TEST(RangeSteps, TheLivesOfAPoolsThreadsAreNoSteps) {
  TestSpool spool;
  for (const std::uint32_t thread : {1U, 2U, 3U}) {
    spool.thread(thread).push("worker", 10).range("job", 20, 30).launch(21);
    spool.range("job", 40, 50).launch(41).pop(60);
  }
  EXPECT_EQ(spool.steps().name, "job");
}

TEST(RangeSteps, ARangeThatMissesMostLaunchesIsNoStep) {
  TestSpool spool;
  spool.thread(1).range("step", 10, 20).launch(11).range("step", 30, 40).launch(31);
  EXPECT_EQ(spool.launch(50).launch(60).steps().name, "step");
  EXPECT_EQ(spool.launch(70).steps().name, "");
}

TEST(RangeSteps, ConcurrentRangesShareTheTimeThatAnyIsOpen) {
  TestSpool spool;
  spool.thread(1).range("request", 10, 60).range("request", 100, 120);
  spool.thread(2).range("request", 20, 40);
  const RangeSteps found = spool.steps();
  EXPECT_THAT(found.steps, ElementsAre(FieldsAre(10, 40), FieldsAre(40, 60), FieldsAre(100, 120)));
  EXPECT_EQ(found.most_at_once, 2);
}

TEST(RangeSteps, AProgramThatEndsWithinItsWarmUpKeepsThat) {
  TestSpool spool;
  spool.thread(1).range("step", 10, 20).range("step", 30, 40);
  EXPECT_THAT(spool.steps({.name = "step", .skip = 1}).steps, ElementsAre(FieldsAre(30, 40)));
  EXPECT_EQ(spool.steps({.name = "step", .skip = 2}).steps.size(), 2);
}

}  // namespace
}  // namespace opscope
