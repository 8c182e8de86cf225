#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;

constexpr std::int64_t kMiB = 1 << 20;
constexpr std::int64_t kCapacity = 1000 * kMiB;

// Plays an allocator of kCapacity that reports its state after every call, as BFC does.
class TestAllocator {
 public:
  explicit TestAllocator(std::int64_t held_before, int steps = 1,
                         Framework framework = Framework::kTensorFlow)
      : profile_(framework), in_use_(held_before) {
    profile_.thread("main");
    for (int step = 0; step < steps; ++step) profile_.step(step * 100us, (step + 1) * 100us);
  }

  Allocation& allocate(Duration time, std::uint64_t address, std::int64_t bytes,
                       const char* op = "op") {
    ProfileBuilder& builder = profile_.builder();
    in_use_ += bytes;
    return builder.profile().allocations.emplace_back(
        Allocation{.time = time,
                   .track = 0,
                   .allocator = builder.intern("GPU_0_bfc"),
                   .bytes = bytes,
                   .requested_bytes = bytes,
                   .address = address,
                   .op = builder.intern(op),
                   .in_use_bytes = in_use_,
                   .available_bytes = kCapacity - in_use_});
  }
  void free(Duration time, std::uint64_t address, std::int64_t bytes) {
    allocate(time, address, -bytes);
  }

  // As PyTorch's CPU allocator does, it says nothing of what is free.
  void fail(std::int64_t bytes) {
    profile_.builder().profile().memory_failures.push_back(
        {.allocator = "GPU_0_bfc", .requested_bytes = bytes});
  }

  Result ask_memory(const Options& given = {}) { return ask("memory", profile_.build(), given); }

 private:
  TestProfile profile_;
  std::int64_t in_use_;
};

std::optional<std::int64_t> cost_of(const Result& result, std::string_view id) {
  const Finding* finding = finding_in(result, id);
  return finding == nullptr ? std::nullopt : finding->cost_bytes;
}

Result three_blocks(const Options& given) {
  TestAllocator gpu(100 * kMiB);
  gpu.allocate(10us, 1, 30 * kMiB, "early");
  gpu.allocate(20us, 2, 20 * kMiB, "kept");
  gpu.free(30us, 1, 30 * kMiB);
  gpu.free(35us, 9, 10 * kMiB);
  gpu.allocate(40us, 1, 50 * kMiB, "late");
  return gpu.ask_memory(given);
}

TEST(Memory, ThePeakHoldsWhatIsAliveAndWhatIsLeftOfTheOlder) {
  const Result result = three_blocks({});
  EXPECT_EQ(result.table("allocators").at(0, "peak_bytes"), Cell(160 * kMiB));
  EXPECT_EQ(result.table("allocators").at(0, "peak_at_us"), Cell(40.0));
  const Table& alive = result.table("at_peak");
  EXPECT_EQ(alive.rows.size(), 3U);
  EXPECT_EQ(cell_where(alive, "op", "(before the capture)", "allocated_bytes"), Cell(90 * kMiB));
  EXPECT_EQ(cell_where(alive, "op", "late", "allocated_bytes"), Cell(50 * kMiB));
  EXPECT_TRUE(result.findings.empty());
}

TEST(Memory, AnInstantIncludesWhatHappensAtIt) {
  EXPECT_EQ(three_blocks({{"at", "19us"}}).table("at_time").rows.size(), 2U);
  EXPECT_EQ(three_blocks({{"at", "0.02ms"}}).table("at_time").rows.size(), 3U);
}

Result peaking_at(std::int64_t peak, std::int64_t lifetime_peak) {
  TestAllocator gpu(0);
  gpu.allocate(10us, 1, peak).lifetime_peak_bytes = lifetime_peak;
  return gpu.ask_memory();
}

TEST(OutOfMemory, ARequestFarPastThePeakIsNoMatterOfSaving) {
  const auto fix_for = [](std::int64_t requested) {
    TestAllocator gpu(0);
    gpu.allocate(10us, 1, 10 * kMiB);
    gpu.fail(requested);
    return gpu.ask_memory().findings.at(0).fix;
  };

  EXPECT_THAT(fix_for(500 * kMiB), HasSubstr("broadcast"));
  EXPECT_THAT(fix_for(50 * kMiB), testing::Not(HasSubstr("broadcast")));
}

TEST(MemoryNearLimit, FiresFromNineTenths) {
  EXPECT_EQ(cost_of(peaking_at(905 * kMiB, 905 * kMiB), "memory-near-limit"), 905 * kMiB);
  EXPECT_TRUE(peaking_at(895 * kMiB, 895 * kMiB).findings.empty());
}

TEST(MemoryNearLimit, AutotuningAloneIsNoAlarm) {
  EXPECT_TRUE(peaking_at(400 * kMiB, 990 * kMiB).findings.empty());
  EXPECT_EQ(cost_of(peaking_at(800 * kMiB, 990 * kMiB), "memory-near-limit"), 800 * kMiB);
}

// 600 MiB are in use, `gaps` MiB lie in small pieces, and 50 MiB are cut from the largest piece.
Result with_gaps(double gaps, double pool_free) {
  TestAllocator gpu(599 * kMiB);
  gpu.allocate(10us, 1, kMiB).fragmentation = gaps / pool_free;
  gpu.allocate(20us, 2, 50 * kMiB).fragmentation = gaps / (pool_free - 50);
  return gpu.ask_memory();
}

TEST(Fragmentation, FiresWhenGapsLeaveNoRoom) {
  EXPECT_EQ(cost_of(with_gaps(300, 400), "fragmentation"), 300 * kMiB);
  EXPECT_TRUE(with_gaps(200, 400).findings.empty());
}

TEST(Fragmentation, APoolThatCanStillGrowIsNoAlarm) {
  EXPECT_TRUE(with_gaps(45, 100).findings.empty());
}

// A caching allocator with 300 MiB to spare is asked for 100.
Result cache_ending_at(std::int64_t pool) {
  TestAllocator gpu(549 * kMiB, 1, Framework::kPyTorch);
  gpu.allocate(10us, 1, kMiB).reserved_bytes = 850 * kMiB;
  gpu.allocate(20us, 2, 100 * kMiB).reserved_bytes = pool;
  return gpu.ask_memory();
}

TEST(Fragmentation, ACacheIsFragmentedOnlyIfItGrowsDespiteItsSpareBytes) {
  const Result grown = cache_ending_at(950 * kMiB);
  ASSERT_EQ(cost_of(grown, "fragmentation"), 300 * kMiB);
  EXPECT_THAT(grown.findings.front().fix, HasSubstr("expandable_segments"));
  EXPECT_TRUE(cache_ending_at(850 * kMiB).findings.empty());
}

Result keeping(const std::vector<std::int64_t>& by_step) {
  TestAllocator gpu(100 * kMiB, static_cast<int>(by_step.size()));
  Duration start{};
  std::uint64_t address = 1;
  for (const std::int64_t bytes : by_step) {
    gpu.allocate(start + 10us, 0, 200 * kMiB, "activation");
    if (bytes > 0) gpu.allocate(start + 20us, address++, bytes, "kept");
    gpu.free(start + 30us, 0, 200 * kMiB);
    start += 100us;
  }
  return gpu.ask_memory();
}

TEST(MemoryGrowth, NamesTheOpAndTheStepsLeft) {
  const Result result = keeping(std::vector(5, 10 * kMiB));
  ASSERT_EQ(cost_of(result, "memory-growth"), 10 * kMiB);
  EXPECT_EQ(result.findings.front().subject, "kept");
  EXPECT_THAT(result.findings.front().evidence.front().text, HasSubstr("65 more steps"));
}

TEST(MemoryGrowth, SettingUpAndSmallRisesAreNoLeak) {
  EXPECT_TRUE(keeping({50 * kMiB, 50 * kMiB, 50 * kMiB, 0, 0, 0, 0}).findings.empty());
  EXPECT_TRUE(keeping(std::vector<std::int64_t>(8, 512)).findings.empty());
  EXPECT_TRUE(keeping(std::vector(4, 10 * kMiB)).findings.empty());
}

Result rounded(std::int64_t held_before, std::int64_t requested) {
  TestAllocator gpu(held_before);
  gpu.allocate(10us, 1, 250 * kMiB).requested_bytes = requested;
  return gpu.ask_memory();
}

TEST(AllocatorRounding, FiresOnlyWhereItIsLargeAndMemoryIsScarce) {
  EXPECT_EQ(cost_of(rounded(400 * kMiB, 130 * kMiB), "allocator-rounding"), 120 * kMiB);
  EXPECT_TRUE(rounded(400 * kMiB, 200 * kMiB).findings.empty());
  EXPECT_TRUE(rounded(100 * kMiB, 130 * kMiB).findings.empty());
}

// In a step of 10 ms, `op` runs between two kernels while the GPU is idle or, if `hidden`, busy.
Result around(std::string_view op, Duration length, Framework framework, bool hidden = false) {
  TestProfile profile(framework);
  profile.thread("main").step(0ms, 10ms).op("conv:Conv2D", 0ms, 1ms).launch(1, 0us, 10us);
  profile.op(op, 2ms, 2ms + length).op("dense:MatMul", 8ms, 9ms).launch(2, 8ms, 8010us);
  profile.stream("GPU:0").kernel("conv", 1ms, hidden ? 8ms : 2ms, 1).kernel("gemm", 9ms, 10ms, 2);
  return ask("placement", profile.build());
}

TEST(CpuFallback, CostsTheTimeThatTheGpuWaits) {
  const Result result = around("ids:Unique", 3ms, Framework::kTensorFlow);
  const Finding* finding = finding_in(result, "cpu-fallback");
  ASSERT_NE(finding, nullptr);
  EXPECT_EQ(finding->cost, WideDuration(3ms));
  EXPECT_EQ(cell_where(result.table("op_placement"), "name", "ids", "device"), Cell("CPU:0"));
  EXPECT_EQ(cell_where(result.table("op_placement"), "name", "conv", "device"), Cell("GPU:0"));
  EXPECT_NE(finding_in(around("aten::sort", 3ms, Framework::kPyTorch), "cpu-fallback"), nullptr);
}

TEST(CpuFallback, ItsTimeIsNotChargedAgain) {
  TestProfile profile;
  profile.thread("main").step(0ms, 10ms).op("conv:Conv2D", 0us, 20us).launch(1, 0us, 10us);
  profile.op("ids:Unique", 1ms, 9ms).op("dense:MatMul", 9ms, 9020us).launch(2, 9ms, 9010us);
  profile.stream("GPU:0").kernel("conv", 10us, 1ms, 1).kernel("gemm", 9010us, 10ms, 2);
  const Result result = ask("report", profile.build());
  ASSERT_EQ(result.findings.size(), 1U);
  EXPECT_EQ(result.findings.front().id, "cpu-fallback");
  EXPECT_EQ(result.findings.front().cost, WideDuration(8ms));
}

TEST(CpuFallback, ShortOrHiddenWorkIsNoAlarm) {
  EXPECT_TRUE(around("ids:Unique", 400us, Framework::kTensorFlow).findings.empty());
  EXPECT_TRUE(around("ids:Unique", 3ms, Framework::kTensorFlow, true).findings.empty());
}

TEST(CpuFallback, ViewsAndLookupsAreNoFallbacks) {
  EXPECT_TRUE(around("aten::unflatten_dense_tensors", 3ms, Framework::kPyTorch).findings.empty());
  const Result lookup = around("lookup:ResourceGather", 3ms, Framework::kTensorFlow);
  EXPECT_TRUE(lookup.findings.empty());
  EXPECT_EQ(cell_where(lookup.table("variables"), "name", "lookup", "memory"), Cell("host"));
}

}  // namespace
}  // namespace opscope
