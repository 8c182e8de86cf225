#include "import/names/kernel_names.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

LabelSpec kernel_of(std::string name, std::string op) {
  return {.name = std::move(name), .kind = Kind::kKernel, .op_name = std::move(op), .op_type = "T"};
}

Table device_ops(const Profile& profile) {
  return ask("ops", profile, {{"devices", "GPU"}}).table("ops");
}

TEST(Ops, OneLaunchOfManyKernelsIsOneExecution) {
  const Table ops = device_ops(TestProfile()
                                   .thread("main")
                                   .op("graph", 0us, 10us)
                                   .launch(1, 1us, 2us)
                                   .stream("GPU:0")
                                   .kernel("a", 10us, 20us, 1)
                                   .kernel("b", 20us, 50us, 1)
                                   .kernel("stray", 50us, 60us)
                                   .build());

  EXPECT_EQ(cell_where(ops, "name", "graph", "count"), Cell(1));
  EXPECT_EQ(cell_where(ops, "name", "graph", "self_us"), Cell(40.0));
  EXPECT_EQ(cell_where(ops, "name", "(no op)", "self_share"), Cell(0.2));
}

TEST(Ops, WithNoHostSideAnOpThatRepeatsAKernelStillCountsOnce) {
  TestProfile drawing;
  drawing.stream("GPU:0");
  for (const Duration start : {0us, 100us, 200us}) {
    drawing.event(kernel_of("flip", "conv"), start, start + 10us)
        .event(kernel_of("fft", "conv"), start + 10us, start + 20us)
        .event(kernel_of("fft", "conv"), start + 20us, start + 30us);
  }

  EXPECT_EQ(cell_where(device_ops(drawing.build()), "name", "conv", "count"), Cell(3));
}

TEST(Ops, GroupsByShapeCountExecutionsAndNotTheirPieces) {
  TestProfile drawing;
  drawing.stream("GPU:0");
  for (const Duration start : {0us, 100us, 200us}) {
    drawing.event(kernel_of("flip", "conv"), start, start + 10us)
        .event(kernel_of("fft", "conv"), start + 10us, start + 20us);
  }
  drawing.thread("main");
  for (const Duration start : {0us, 100us}) {
    LabelSpec piece{.kind = Kind::kOp, .op_name = "dense", .op_type = "dot"};
    for (Duration at = start; const char* instruction : {"train/copy.1", "train/dot.2"}) {
      piece.name = piece.instruction = instruction;
      drawing.event(piece, at, at + 10us);
      at += 10us;
    }
  }

  const Table ops = ask("ops", drawing.build(), {{"by", "shape"}}).table("ops");
  EXPECT_EQ(cell_where(ops, "name", "T", "count"), Cell(3));
  EXPECT_EQ(cell_where(ops, "name", "dot", "count"), Cell(2));
}

TEST(Ops, RowsGroupByTypeAndScopeAndFilterByPattern) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .op("net/a:MatMul", 0us, 10us)
                              .op("net/b:Add", 10us, 12us)
                              .op("head/c:MatMul", 20us, 50us)
                              .build();
  const auto self_of = [&](const Options& given, const char* name) {
    return cell_where(ask("ops", profile, given).table("ops"), "name", name, "self_us");
  };

  EXPECT_EQ(self_of({{"by", "type"}}, "MatMul"), Cell(40.0));
  EXPECT_EQ(self_of({{"by", "scope"}}, "net"), Cell(12.0));
  EXPECT_EQ(self_of({{"by", "scope"}, {"match", "^Mat"}}, "net"), Cell(10.0));
}

TEST(Kernels, RowsHoldTheShortestAndLongestRun) {
  const Profile profile = TestProfile()
                              .stream("GPU:0")
                              .kernel("gemm", 0us, 10us)
                              .kernel("gemm", 10us, 40us)
                              .copy(CopyKind::kMemset, 64, 40us, 41us)
                              .build();

  const Result result = ask("kernels", profile);
  ASSERT_EQ(result.table("kernels").rows.size(), 1U);
  EXPECT_EQ(result.table("kernels").at(0, "min_us"), Cell(10.0));
  EXPECT_EQ(result.table("kernels").at(0, "max_us"), Cell(30.0));
  EXPECT_TRUE(result.table("kernels").at(0, "occupancy").is_null());
  EXPECT_EQ(cell_where(result.table("copies"), "kind", "memset", "bytes"), Cell(64));
}

TEST(KernelNames, KeepOnlyWhatTellsThemApart) {
  const std::string add = "void at::native::elementwise<4, at::AddFunctor<float>>(int, float*)";
  const std::string mul = "void at::native::elementwise<4, at::MulFunctor<float>>(int, float*)";
  const std::string alone = "void cudnn::detail::dgrad_engine<float, 128, 6>(int, float*)";
  const auto names = shorten_kernel_names({add, mul, alone});

  EXPECT_EQ(names.at(add), "elementwise<AddFunctor>");
  EXPECT_EQ(names.at(mul), "elementwise<MulFunctor>");
  EXPECT_EQ(names.at(alone), "dgrad_engine");
}

}  // namespace
}  // namespace opscope
