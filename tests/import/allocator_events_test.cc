#include <fmt/format.h>

#include "support/test_files.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

// As `convert` writes an XSpace, with one allocation for each of `arguments`.
Table allocators_in_json(const std::vector<std::string>& arguments) {
  std::string json = R"([{"ph":"M","pid":1,"name":"process_name","args":{"name":"/host:CPU"}},)"
                     R"({"ph":"X","pid":1,"tid":1,"ts":0,"dur":100,"name":"dense:MatMul"})";
  for (int time = 0; const std::string& each : arguments) {
    json += fmt::format(R"(,{{"ph":"X","pid":1,"tid":1,"ts":{0},"dur":0,"name":"MemoryAllocation",)"
                        R"("args":{{"addr":{0},"allocation_bytes":512,{1}}}}})",
                        ++time, each);
  }
  return ask("memory", open_content(json + "]")).table("allocators");
}

TEST(AllocatorEvents, EachTpuHasItsOwnAndItsPeakHoldsWhatIsSetAside) {
  const Table allocators =
      allocators_in_json({R"("index_on_host":0,"bytes_allocated":512,"bytes_reserved":4096)",
                          R"("index_on_host":1,"bytes_allocated":1024,"bytes_reserved":0)"});

  EXPECT_EQ(cell_where(allocators, "allocator", "TPU:0", "peak_bytes"), Cell(512 + 4096));
  EXPECT_EQ(cell_where(allocators, "allocator", "TPU:1", "peak_bytes"), Cell(1024));
}

TEST(AllocatorEvents, ANameThatWindowsDamagedIsMended) {
  const Table allocators =
      allocators_in_json({R"("allocator_name":"\u0000PU_0_bfc","bytes_allocated":512)"});

  EXPECT_EQ(cell_where(allocators, "allocator", "GPU_0_bfc", "memory"), Cell("device"));
}

}  // namespace
}  // namespace opscope
