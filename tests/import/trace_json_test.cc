#include <fmt/format.h>

#include <cmath>

#include "export/chrome_trace.h"
#include "support/test_files.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::HasSubstr;

std::string slice(std::string_view name, int start, int length, std::string_view more = "") {
  return fmt::format(R"({{"ph":"X","name":"{}","pid":1,"tid":1,"ts":{},"dur":{}{}}})", name, start,
                     length, more);
}

Cell self_of(const Profile& profile, std::string_view op) {
  return cell_where(ask("ops", profile).table("ops"), "name", op, "self_us");
}

TEST(TraceJson, BeginsPairWithEndsInAnyOrder) {
  const Profile profile = open_content(R"([
    {"ph":"E","pid":1,"tid":1,"ts":100}, {"ph":"B","name":"outer","pid":1,"tid":1,"ts":0},
    {"ph":"B","name":"inner","pid":1,"tid":1,"ts":10}, {"ph":"E","pid":1,"tid":1,"ts":40}])");

  EXPECT_EQ(profile.file.events, 2);
  EXPECT_EQ(self_of(profile, "outer"), Cell(70.0));
  EXPECT_EQ(self_of(profile, "inner"), Cell(30.0));
}

TEST(TraceJson, AsyncEndsPairByScopeProcessAndName) {
  // The first runs from 0 to 20, and the second from 10 to 50.
  const auto lengths = [](std::string_view first, std::string_view second) {
    const Profile profile = open_content(fmt::format(
        R"([{{"ph":"b","cat":"c","ts":0,{0}}}, {{"ph":"b","cat":"c","ts":10,{1}}},
            {{"ph":"e","cat":"c","ts":20,{0}}}, {{"ph":"e","cat":"c","ts":50,{1}}}, {2}])",
        first, second, slice("a", 0, 5)));
    std::vector<Duration> found;
    for (const Track& track : profile.tracks) {
      if (track.role != Track::Role::kAsync) continue;
      found.insert(found.end(), track.duration.begin(), track.duration.end());
    }
    return found;
  };
  const auto apart = testing::ElementsAre(20us, 40us);

  EXPECT_THAT(lengths(R"("id":1,"scope":"x")", R"("id":1,"scope":"y")"), apart);
  EXPECT_THAT(lengths(R"("pid":1,"id2":{"local":1})", R"("pid":2,"id2":{"local":1})"), apart);
  EXPECT_THAT(lengths(R"("id":1,"name":"x")", R"("id":1,"name":"y")"), apart);
  EXPECT_THAT(lengths(R"("pid":1,"id2":{"global":1})", R"("pid":2,"id2":{"global":1})"),
              testing::ElementsAre(50us, 10us));
}

std::string process_named(int pid, std::string_view name) {
  return fmt::format(R"({{"ph":"M","name":"process_name","pid":{},"args":{{"name":"{}"}}}})", pid,
                     name);
}

TEST(TraceJson, ProcessesAndThreadsMayBeNamedLikeATimelines) {
  const Profile profile = open_content(fmt::format(
      R"([{}, {}, {{"ph":"M","name":"thread_name","pid":1,"tid":1,"args":{{"name":"lane 1"}}}},
          {}, {{"ph":"X","name":"b","pid":2,"tid":1,"ts":2,"dur":5}}])",
      process_named(1, "Worker Compute"), process_named(2, "Worker Compute"), slice("a", 0, 10)));

  EXPECT_EQ(self_of(profile, "a"), Cell(10.0));
  EXPECT_TRUE(std::ranges::none_of(profile.tracks, &Track::is_lane));
}

TEST(TraceJson, AllOnATimelinesCopyStreamIsACopy) {
  const Profile profile = open_content(fmt::format(
      R"([{}, {}, {}, {{"ph":"X","name":"Const","pid":2,"tid":1,"ts":2,"dur":5}}])",
      process_named(1, "/device:GPU:0/stream:14<MemcpyHtoD> Compute"),
      process_named(2, "/device:GPU:0/stream:15<Compute> Compute"), slice("Const", 0, 10)));

  EXPECT_EQ(profile.label_of({0, 0}).kind, Kind::kCopy);
  EXPECT_EQ(profile.label_of({0, 0}).work.copy_kind, CopyKind::kHostToDevice);
  EXPECT_EQ(profile.label_of({1, 0}).kind, Kind::kKernel);
}

TEST(TraceJson, ACounterKeepsTheNanOfADivergedLoss) {
  const Profile profile = open_content(fmt::format(
      R"([{}, {{"ph":"C","name":"loss","ts":1,"pid":1,"args":{{"v":"NaN"}}}}])", slice("a", 0, 5)));
  StringOutput converted;
  write_chrome_trace({&profile, 1}, {}, converted);

  ASSERT_EQ(profile.counters.size(), 1U);
  EXPECT_TRUE(std::isnan(profile.counters.front().value));
  EXPECT_THAT(converted.text(), testing::Not(HasSubstr("null")));
}

TEST(TraceJson, EpochTimesNeverPassThroughADouble) {
  const Profile profile = open_content(R"({"traceEvents":[
    {"ph":"X","name":"a","pid":1,"tid":1,"ts":1700000000000000.001,"dur":0.002},
    {"ph":"X","name":"b","pid":1,"tid":1,"ts":1700000000000000.004,"dur":1e-3}]})");

  EXPECT_EQ(profile.length, 4ns);
}

TEST(TraceJson, ACutFileGivesItsWholeEvents) {
  const std::string whole = "{\"traceEvents\":[" + slice("a", 0, 5) + ",";
  const Profile profile = open_content(whole + R"({"ph":"X","na)");

  EXPECT_EQ(profile.file.events, 1);
  EXPECT_THAT(profile.warnings.at(0).message, HasSubstr(fmt::format("byte {}", whole.size())));
}

TEST(TraceJson, AnArrayMayStayOpen) {
  EXPECT_EQ(open_content("[" + slice("a", 0, 5) + ",\n").file.events, 1);
}

TEST(TraceJson, InvalidTextIsRepairedAndReported) {
  for (const std::string_view name : {R"(say "hi" twice)", R"(C:\data\x)", "tab\there", "\xff"}) {
    const Profile profile = open_content("{\"traceEvents\":[\n" + slice("a", 0, 5) + ",\n" +
                                         slice(name, 5, 5) + ",\n" + slice("b", 10, 7) + "]}");

    EXPECT_EQ(profile.file.events, 3) << name;
    EXPECT_EQ(self_of(profile, "b"), Cell(7.0)) << name;
    EXPECT_EQ(count_of_warning(profile.warnings, "repaired"), 1) << name;
  }
}

TEST(TraceJson, AnEventWithAnImpossibleTimeIsLeftOutAndCounted) {
  const Profile profile =
      open_content("[" + slice("a", 0, 5) + "," + slice("b", 5, 5) + "," + slice("c", 5, -5) +
                   R"(,{"ph":"X","name":"d","pid":1,"tid":1,"ts":1e30,"dur":1}])");

  EXPECT_EQ(profile.length, 10us);
  EXPECT_EQ(count_of_warning(profile.warnings, "bad-time"), 2);
}

TEST(TraceJson, EventsSurviveEveryChunkBoundary) {
  constexpr int kEvents = 40'000;
  std::string text = "[";
  for (int i = 0; i < kEvents; ++i) {
    text += slice("a", i * 3, 2, R"(,"args":{"text":"},{\"ph\":\"X\""})") + ",";
  }
  text.back() = ']';
  const Profile profile = open_content(text);

  EXPECT_THAT(profile.warnings, testing::IsEmpty());
  EXPECT_EQ(self_of(profile, "a"), Cell(2.0 * kEvents));
}

TEST(TraceJson, KinetoLinksAKernelToItsInnermostOp) {
  const Profile profile = open_content(R"({"schemaVersion":1,"distributedInfo":{"rank":3},
   "traceEvents":[
    {"ph":"X","cat":"user_annotation","name":"ProfilerStep#4","pid":9,"tid":9,"ts":0,"dur":50},
    {"ph":"X","cat":"cpu_op","name":"aten::linear","pid":9,"tid":9,"ts":0,"dur":40},
    {"ph":"X","cat":"cpu_op","name":"aten::addmm","pid":9,"tid":9,"ts":5,"dur":30},
    {"ph":"X","cat":"cuda_runtime","name":"cudaLaunchKernel","pid":9,"tid":9,"ts":10,"dur":5,
     "args":{"correlation":77}},
    {"ph":"X","cat":"kernel","name":"sgemm","pid":0,"tid":7,"ts":20,"dur":60,
     "args":{"correlation":77,"device":0,"grid":[2,3,1]}},
    {"ph":"X","cat":"gpu_user_annotation","name":"ProfilerStep#4","pid":0,"tid":7,"ts":20,"dur":60}
   ]})");

  const Table ops = ask("ops", profile, {{"devices", "GPU"}}).table("ops");
  EXPECT_EQ(profile.framework, Framework::kPyTorch);
  EXPECT_EQ(profile.rank, 3);
  EXPECT_EQ(cell_where(ops, "name", "aten::addmm", "self_us"), Cell(60.0));
  EXPECT_EQ(cell_where(ops, "name", "aten::linear", "self_us"), Cell(0.0));
  EXPECT_EQ(cell_where(ops, "name", "aten::linear", "total_us"), Cell(60.0));
  EXPECT_EQ(cell_where(ask("steps", profile).table("steps"), "step", 4, "duration_us"), Cell(80.0));
}

TEST(TraceJson, TimelineListsAGpuOpThriceAndItCountsOncePerSide) {
  std::string text = "{\"traceEvents\":[";
  int pid = 0;
  for (const auto& [device, length] :
       {std::pair("/job:localhost/replica:0/task:0/device:GPU:0", 4),
        std::pair("/device:GPU:0/stream:all", 30), std::pair("/device:GPU:0/stream:7", 30)}) {
    text += fmt::format(
        R"({{"ph":"M","name":"process_name","pid":{0},"args":{{"name":"{1} Compute"}}}},
           {{"ph":"X","cat":"Op","name":"MatMul","pid":{0},"tid":0,"ts":0,"dur":{2},
             "args":{{"name":"dense","op":"MatMul"}}}},)",
        ++pid, device, length);
  }
  text.back() = ']';
  const Table ops = ask("ops", open_content(text + "}")).table("ops");

  EXPECT_EQ(cell_where(ops, "side", "host", "self_us"), Cell(4.0));
  EXPECT_EQ(cell_where(ops, "side", "device", "self_us"), Cell(30.0));
  EXPECT_EQ(cell_where(ops, "side", "device", "count"), Cell(1));
}

}  // namespace
}  // namespace opscope
