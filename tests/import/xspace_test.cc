#include "support/test_plane.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;

TestPlane host_with_launch() {
  TestPlane host("/host:CPU");
  host.line("main")
      .event("train", 0us, 100us, {{"step_num", 7}})
      .event("dense/MatMul:MatMul", 10us, 30us)
      .event("cuLaunchKernel", 12us, 14us, {{"correlation_id", 5}});
  return host;
}

TEST(XSpace, AKernelBelongsToTheOpAroundItsLaunch) {
  const std::string details = "regs:32 shm:0 grid:4,2,1 block:128,1,1 occ_pct:50";
  const Profile profile = open_content(
      host_with_launch().encode() + TestPlane("/device:GPU:0")
                                        .line("Stream #1")
                                        .event("volta_h884gemm", 90us, 140us,
                                               {{"correlation_id", 5}, {"kernel_details", details}})
                                        .encode());

  const Table kernels = ask("kernels", profile).table("kernels");
  ASSERT_EQ(kernels.rows.size(), 1U);
  EXPECT_EQ(kernels.at(0, "op"), Cell("dense/MatMul"));
  EXPECT_EQ(kernels.at(0, "total_us"), Cell(50.0));
  EXPECT_EQ(kernels.at(0, "tensor_core"), Cell(true));
  EXPECT_EQ(kernels.at(0, "registers"), Cell(32));
  EXPECT_EQ(kernels.at(0, "occupancy"), Cell(0.5));
  EXPECT_EQ(cell_where(ask("steps", profile).table("steps"), "step", 7, "duration_us"),
            Cell(140.0));
}

TEST(XSpace, DetailsDecideBetweenKernelAndCopy) {
  const Profile profile =
      open_content(TestPlane("/device:GPU:0")
                       .line("Stream #1")
                       .event("MemcpyH2D", 0us, 10us, {{"memcpy_details", "size:4096 async:1"}})
                       .event("MemcpyD2D", 10us, 13us, {{"kernel_details", "regs:8"}})
                       .encode());

  const Result result = ask("kernels", profile);
  EXPECT_EQ(cell_where(result.table("copies"), "kind", "host_to_device", "bytes"), Cell(4096));
  EXPECT_EQ(cell_where(result.table("kernels"), "name", "MemcpyD2D", "total_us"), Cell(3.0));
}

TEST(XSpace, DerivedLinesAreNotCountedAgain) {
  const Profile profile = open_content(TestPlane("/device:GPU:0")
                                           .line("Stream #1")
                                           .event("gemm", 0us, 10us, {{"tf_op", "a:MatMul"}})
                                           .line("TensorFlow Ops")
                                           .event("a:MatMul", 0us, 10us)
                                           .encode());

  EXPECT_EQ(profile.file.events, 2);
  EXPECT_EQ(cell_where(ask("ops", profile).table("ops"), "name", "a", "self_us"), Cell(10.0));
}

TEST(XSpace, LinesWithEpochStartsKeepTheirPicoseconds) {
  constexpr std::int64_t kEpochNanos = 1'700'000'000'123'456'789;
  const Profile profile = open_content(TestPlane("/host:CPU")
                                           .line("first", kEpochNanos)
                                           .event("a:Add", Duration(1), Duration(4))
                                           .line("second", kEpochNanos + 1)
                                           .event("b:Add", Duration(3), Duration(5))
                                           .encode());

  EXPECT_EQ(profile.length, Duration(1004));
}

TEST(XSpace, ALoopOnATpuKeepsOnlyItsOwnTime) {
  const Profile profile =
      open_content(TestPlane("/device:TPU:0")
                       .line("XLA Ops")
                       .event("%while.1 = f32[] while()", 0us, 100us)
                       .event("%fusion.2 = f32[] fusion()", 10us, 80us, {{"tf_op", "net/dot:"}})
                       .encode());

  const Table ops = ask("ops", profile).table("ops");
  EXPECT_EQ(cell_where(ops, "name", "while.1", "self_us"), Cell(30.0));
  EXPECT_EQ(cell_where(ops, "name", "net/dot", "self_us"), Cell(70.0));
}

TEST(XSpace, AnEagerOpWithNoEventOfItsOwnStillCountsOnce) {
  TestPlane host("/host:CPU");
  host.line("main");
  for (const Duration start : {0us, 100us}) {
    host.event("EagerExecute", start, start + 90us, {{"is_func", 0}})
        .event("EagerLocalExecute: MatMul", start + 1us, start + 89us)
        .event("EagerKernelExecute", start + 20us, start + 80us);
  }
  host.event("MatMul:MatMul", 130us, 170us);

  const Table ops = ask("ops", open_content(host.encode())).table("ops");
  EXPECT_EQ(cell_where(ops, "name", "MatMul", "count"), Cell(2));
  EXPECT_EQ(cell_where(ops, "name", "MatMul", "self_us"), Cell(100.0));
}

TEST(XSpace, AnXlaOpsExecutionsAddUpOverRecompiledPrograms) {
  TestPlane host("/host:CPU");
  host.line("main");
  Duration start{};
  for (const auto& [program, instruction] : {std::pair(1, "dot.1"), {1, "add.2"}, {2, "dot.7"}}) {
    host.event(instruction, start, start + 5us,
               {{"hlo_op", instruction},
                {"hlo_module", "jit_f"},
                {"program_id", program},
                {"name", "dense"}});
    start += 10us;
  }

  const Table ops = ask("ops", open_content(host.encode())).table("ops");
  EXPECT_EQ(cell_where(ops, "name", "dense", "count"), Cell(2));
}

TEST(XSpace, ACutFileGivesTheEventsBeforeTheCut) {
  std::string file = host_with_launch().encode();
  file.resize(file.size() - 3);
  const Profile profile = open_content(file);

  EXPECT_EQ(profile.file.events, 2);
  EXPECT_EQ(count_of_warning(profile.warnings, "truncated"), 1);
}

TEST(XSpace, NoCutOrFlippedByteIsWorseThanAnError) {
  const std::string file = host_with_launch().encode();
  int opened = 0;
  for (size_t at = 0; at < file.size(); ++at) {
    std::string flipped = file;
    flipped[at] = static_cast<char>(~flipped[at]);
    opened += static_cast<int>(refusal_of(file.substr(0, at)).empty());
    opened += static_cast<int>(refusal_of(flipped).empty());
  }
  EXPECT_GT(opened, std::ssize(file) / 2);
}

TEST(XSpace, TheProfilersOwnErrorsBecomeFindings) {
  const std::string host = TestPlane("/host:CPU").line("main").event("a:Add", 0us, 1us).encode();
  const Profile healthy = open_content(host);
  const Profile dropped = open_content(host + message_field(3, "12 events dropped"));
  const Profile untraced = open_content(host + TestPlane("/device:GPU:0").encode() +
                                        message_field(2, "Failed to load libcupti"));

  EXPECT_THAT(ask("report", healthy).findings, testing::IsEmpty());
  EXPECT_EQ(ask("report", dropped).findings.at(0).id, "events-dropped");
  EXPECT_EQ(ask("report", untraced).findings.at(0).subject, "tracing failed");
  EXPECT_THAT(untraced.warnings.at(0).message, HasSubstr("libcupti"));
}

}  // namespace
}  // namespace opscope
