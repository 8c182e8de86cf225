#include "base/error.h"
#include "session/analyse.h"
#include "session/loaded_run.h"
#include "session/registry.h"
#include "support/test_plane.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::ThrowsMessage;

std::string xspace(const std::string& host, Duration op_length) {
  return TestPlane("/host:CPU")
             .line("main")
             .event("train", 0us, 100us, {{"step_num", 1}})
             .event("a:Add", 0us, op_length)
             .encode() +
         message_field(4, host);
}

Result ask_path(std::string_view name, const std::string& path, const Options& given = {}) {
  const Analysis& analysis = *find_analysis(name);
  return analyse(analysis, make_request(analysis, given), choose_run(path));
}

Cell self_time(const Result& result) { return result.table("ops").at(0, "self_us"); }

TEST(OneFileAStep, MarkersWithNoNumberCountOnFromFileToFile) {
  const TestFolder folder;
  for (const char* name : {"step1.json", "step2.json"}) {
    folder.write(name,
                 R"([{"cat":"Session","ph":"X","name":"model_run","pid":1,"tid":1,"ts":0,"dur":9},
      {"cat":"Node","ph":"X","name":"a_kernel_time","pid":1,"tid":1,"ts":1,"dur":5,
       "args":{"op_name":"Add","provider":"CPUExecutionProvider"}}])");
  }

  const Result result = ask_path("steps", folder.path());
  const Table& steps = result.table("steps");
  ASSERT_EQ(steps.rows.size(), 2U);
  EXPECT_EQ(steps.at(1, "step"), Cell(std::int64_t{1}));
  EXPECT_EQ(steps.at(1, "inferred"), Cell(false));
}

class TwoHosts : public testing::Test {
 protected:
  TwoHosts() {
    folder.write("plugins/profile/run/east.xplane.pb", xspace("east", 10us));
    folder.write("plugins/profile/run/west.xplane.pb", xspace("west", 30us));
  }

  TestFolder folder;
};

TEST_F(TwoHosts, MakeOneRun) {
  EXPECT_EQ(self_time(ask_path("ops", folder.path())), Cell(40.0));
  EXPECT_EQ(self_time(ask_path("ops", folder.path(), {{"hosts", "west"}})), Cell(30.0));
}

TEST_F(TwoHosts, AnXSpacesJsonTwinIsNotCounted) {
  folder.write("plugins/profile/run/east.trace.json",
               R"([{"ph":"X","name":"a","pid":1,"tid":1,"ts":0,"dur":10}])");

  const Result info = ask_path("info", folder.path());
  EXPECT_EQ(info.table("runs").rows.size(), 1U);
  EXPECT_EQ(info.table("files").rows.size(), 2U);
}

TEST_F(TwoHosts, AnEmptyFileAmongThemIsAWarning) {
  folder.write("plugins/profile/run/north.xplane.pb", "");

  const Result result = ask_path("ops", folder.path());
  EXPECT_EQ(self_time(result), Cell(40.0));
  EXPECT_EQ(count_of_warning(result.warnings, "file-skipped"), 1);
}

TEST_F(TwoHosts, AFilterThatMatchesNothingSaysWhatThereIs) {
  const auto with = [&](const char* name, const char* value) {
    return [=, this] { ask_path("ops", folder.path(), {{name, value}}); };
  };
  EXPECT_THAT(with("hosts", "south"), ThrowsMessage<Error>(HasSubstr("east, west")));
  EXPECT_THAT(with("devices", "GPU:0"), ThrowsMessage<Error>(HasSubstr("CPU:0")));
  EXPECT_THAT(with("steps", "5:9"), ThrowsMessage<Error>(HasSubstr("from 1 to 1")));
}

TEST_F(TwoHosts, ALoadedRunKeepsEachFiltersFactsApart) {
  const LoadedRun run(choose_run(folder.path()), true);
  const Analysis& ops = *find_analysis("ops");
  for (int round = 0; round < 2; ++round) {
    EXPECT_EQ(self_time(run.analyse(ops, make_request(ops, {}))), Cell(40.0));
    EXPECT_EQ(self_time(run.analyse(ops, make_request(ops, {{"hosts", "east"}}))), Cell(10.0));
  }
}

TEST(Runs, TheNewestByItsNameIsChosenAndThatIsSaid) {
  const TestFolder folder;
  folder.write("plugins/profile/2024_05_02_10_00_00/h.xplane.pb", xspace("h", 20us));
  folder.write("plugins/profile/2024_05_01_10_00_00/h.xplane.pb", xspace("h", 10us));

  const Result result = ask_path("ops", folder.path());
  EXPECT_EQ(self_time(result), Cell(20.0));
  EXPECT_EQ(count_of_warning(result.warnings, "several-runs"), 1);
  EXPECT_EQ(choose_run(folder.path(), "05_01").run.name, "2024_05_01_10_00_00");
  EXPECT_THAT([&] { choose_run(folder.path(), "2024"); },
              ThrowsMessage<Error>(HasSubstr("several runs")));
}

TEST(Runs, FilesOfOneStepEachCountOnInNumberOrder) {
  const TestFolder folder;
  for (const int step : {10, 2}) {
    const std::string node = message_field(1, "a") + number_field(2, 1000UL * step) +
                             number_field(5, step) + message_field(8, "a = Add()");
    const std::string device = message_field(1, "/device:CPU:0") + message_field(2, node);
    folder.write("step_" + std::to_string(step) + ".pb",
                 message_field(1, message_field(1, device)));
  }

  const Table steps = ask_path("steps", folder.path()).table("steps");
  EXPECT_EQ(cell_where(steps, "step", 0, "duration_us"), Cell(2.0));
  EXPECT_EQ(cell_where(steps, "step", 1, "duration_us"), Cell(10.0));
  EXPECT_EQ(cell_where(steps, "step", 1, "start_us"), Cell(8000.0));
}

TEST(Runs, AFolderWithNoProfileSaysWhatEachFileIs) {
  const TestFolder folder;
  folder.write("host.xplane.pb", "");
  folder.write("big.json", "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 9\n");

  EXPECT_THAT([&] { choose_run(folder.path()); },
              ThrowsMessage<Error>(AllOf(HasSubstr("host.xplane.pb is empty"), HasSubstr("LFS"))));
}

TEST(Registry, EveryAnalysisReturnsTheTablesThatItDeclares) {
  const Profile profile = TestProfile().thread("main").step(0us, 9us).op("a:Add", 0us, 5us).build();
  for (const Analysis& analysis : analyses()) {
    const Result result = ask(analysis.name, profile);
    ASSERT_EQ(result.tables.size(), analysis.tables.size()) << analysis.name;
    for (const TableSchema& schema : analysis.tables) {
      for (const Row& row : result.table(schema.name).rows) {
        EXPECT_EQ(row.size(), schema.columns.size()) << schema.name;
      }
    }
  }
}

}  // namespace
}  // namespace opscope
