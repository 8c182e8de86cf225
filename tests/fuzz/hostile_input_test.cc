// The right results for the kinds of input that tests/fuzz/findings/ holds.

#include <gmock/gmock.h>

#include "base/error.h"
#include "derive/selection/request.h"
#include "graph/assemble.h"
#include "graph/shapes.h"
#include "import/memory/log.h"
#include "import/sizes/sizes.h"
#include "session/cluster/task.h"
#include "session/registry.h"
#include "support/test_files.h"
#include "tune/measurement.h"

namespace opscope::fuzz {
namespace {

using testing::HasSubstr;
using testing::ThrowsMessage;

std::string repeated(std::string_view text, int times) {
  std::string all;
  for (int i = 0; i < times; ++i) all += text;
  return all;
}

TEST(HostileInput, ImpossibleSizesAreUnknownAndCounted) {
  const Profile profile = open_content(R"([
    {"ph":"X","cat":"gpu_memcpy","name":"Memcpy HtoD","pid":0,"tid":7,"ts":0,"dur":1,
     "args":{"bytes":-5}},
    {"ph":"i","name":"[memory]","pid":1,"tid":1,"ts":1,"args":{"Bytes":-9223372036854775808}},
    {"ph":"i","name":"[memory]","pid":1,"tid":1,"ts":2,"args":{"Bytes":8,"Total Allocated":-1}}])");

  EXPECT_EQ(count_of_warning(profile.warnings, "bad-value"), 3);
  EXPECT_EQ(profile.label_of(profile.tracks.front(), 0).work.bytes, std::nullopt);
  ASSERT_EQ(profile.allocations.size(), 1);
  EXPECT_EQ(profile.allocations.front().bytes, 8);
  EXPECT_FALSE(profile.allocations.front().in_use_bytes);
}

TEST(HostileInput, OverlappingKernelsCannotAddUpPastWhatATimeHolds) {
  const std::string kernel = R"({"ph":"X","cat":"kernel","name":"k","pid":0,"tid":7,"ts":0,
                                 "dur":2000000000000,"args":{"device":0}},)";
  const Profile profile = open_content("[" + repeated(kernel, 5));

  const Duration each = std::chrono::microseconds(2'000'000'000'000);
  EXPECT_THAT(profile.tracks.at(0).duration,
              testing::ElementsAre(each, each, Duration(), Duration(), Duration()));
  EXPECT_EQ(count_of_warning(profile.warnings, "bad-value"), 3);
}

TEST(HostileInput, EventsAfterALongStretchOfBrokenStringsAreFound) {
  const std::string event = R"({"ph":"X","name":"a","pid":1,"ts":1,"dur":1},)";
  const Profile profile = open_content("[" + event + "x" + repeated(R"({"a":"b" c )", 300) +
                                       repeated(" ", 140'000) + repeated(event, 2));

  EXPECT_EQ(profile.file.events, 3);
  EXPECT_EQ(count_of_warning(profile.warnings, "damaged"), 1);
}

TEST(HostileInput, LargeButRealSizesAreKept) {
  const Profile profile = open_content(R"([
    {"ph":"X","cat":"user_annotation","name":"ProfilerStep#1700000000000000000",
     "pid":1,"ts":0,"dur":9},
    {"ph":"i","name":"[memory]","ts":2,"args":{"Bytes":-4000000000000,"Total Allocated":0}}])");

  EXPECT_EQ(count_of_warning(profile.warnings, "bad-value"), 0);
  EXPECT_EQ(profile.steps.at(0).number, 1'700'000'000'000'000'000);
  EXPECT_EQ(profile.allocations.at(0).bytes, -4'000'000'000'000);
}

TEST(HostileInput, ALogThatEndsInAFigureDoesNotGiveIt) {
  const auto read = [](std::string_view ending) {
    Reading reading;
    read_memory_log(
        Bytes(fmt::format("CUDA out of memory. Tried to allocate 2.00 GiB. GPU 0 has a total "
                          "capacity of {}",
                          ending)),
        reading);
    return std::pair(reading.profile().memory_failures.at(0).capacity_bytes.value_or(0),
                     reading.faults.truncated.count);
  };

  for (const std::string_view cut : {"1", "16.0", "16.00 ", "16.00 Gi"}) {
    EXPECT_THAT(read(cut), testing::Pair(0, 1)) << cut;
  }
  EXPECT_THAT(read("16.00 GiB"), testing::Pair(std::int64_t{16} << 30, 0));
}

TEST(HostileInput, PrintedStepStatsThatEndBetweenNodesAreCutShort) {
  const std::string cut = R"(step_stats { dev_stats { device: "/cpu:0"
    node_stats { node_name: "a" all_start_micros: 1 all_end_rel_micros: 2 })";

  EXPECT_EQ(count_of_warning(open_content(cut).warnings, "truncated"), 1);
  EXPECT_THAT(open_content("a log's {\n" + cut + "}}\nanother {").warnings, testing::IsEmpty());
}

TEST(HostileInput, FunctionsThatDoubleAtEachCallAreRefused) {
  const auto call = [](std::string name, int function) {
    return graph::StoredNode{{.name = std::move(name), .type = std::to_string(function)}};
  };
  const auto doubling = [&](int times) {
    graph::StoredGraph stored{.nodes = {call("top", 0)}};
    for (int i = 0; i < times; ++i) {
      stored.functions[std::to_string(i)].nodes = {call("a", i + 1), call("b", i + 1)};
    }
    return stored;
  };

  EXPECT_EQ(graph::assemble(doubling(9), {}).nodes.size(), 1023);
  EXPECT_THAT([&] { graph::assemble(doubling(15), {}); },
              ThrowsMessage<Error>(HasSubstr("call each other")));
}

TEST(HostileInput, ANameThatNoInputCanSpellIsNotRewritten) {
  for (const std::string name : {"", "^a", "a:1"}) {
    const graph::StoredGraph stored{.nodes = {{{.name = name, .type = "Conv2D"}}}};
    EXPECT_THAT([&] { graph::assemble_top_level(stored, {}); },
                ThrowsMessage<Error>(HasSubstr("does not allow")));
  }
}

TEST(HostileInput, ARowOfManyShapesIsSpreadInOrder) {
  const SizeFile file = parse_size_file(
      repeated("3x4,", 500) + "5x6\n" + repeated("1x2,", 500) + "7x8\n", "1001,1002");

  EXPECT_EQ(file.counts, (decltype(file.counts){{{5, 6}, 1}, {{7, 8}, 1}}));
}

TEST(HostileInput, ARangeOfRanksCannotWrapPastItsLimit) {
  EXPECT_THROW(Filter::of({{"ranks", "1,0-9223372036854775807"}}), Error);
}

TEST(HostileInput, ACachedTimeThatIsNoTimeIsAMiss) {
  for (const std::string_view time : {"nan", "inf", "-1", "1e300"}) {
    EXPECT_FALSE(tune::Measurement::from_text(fmt::format("listed\t1\t2\t{}\n", time))) << time;
  }
  // That of a wrong result is as it was measured.
  const tune::Measurement wrong{.trials = {{.status = tune::Status::kWrong, .error = INFINITY}}};
  EXPECT_EQ(tune::Measurement::from_text(wrong.to_text()), wrong);
}

TEST(HostileInput, ATaskWithoutItsOptionsTakesTheirDefaults) {
  const std::string summary = summarise(make_task("ops", {}, {}, {}), {});

  EXPECT_THAT(read_summary(summary, {}).outcome.files, testing::IsEmpty());
}

TEST(HostileInput, AnyChangedByteOfASummaryIsNoticed) {
  const std::string summary = sealed("some twenty-one bytes");

  EXPECT_EQ(unsealed(summary), "some twenty-one bytes");
  for (size_t at = 0; at < summary.size(); ++at) {
    std::string changed = summary;
    ++changed[at];
    EXPECT_THROW(unsealed(changed), Error) << at;
    EXPECT_THROW(unsealed(summary.substr(0, at)), Error) << at;
  }
}

}  // namespace
}  // namespace opscope::fuzz
