#include <fmt/format.h>
#include <gmock/gmock.h>

#include <filesystem>

#include "app/server/folder_watch.h"
#include "app/server/html_report.h"
#include "app/server/http.h"
#include "app/server/run_cache.h"
#include "app/server/timeline_json.h"
#include "base/io/output.h"
#include "import/runs/grouping.h"
#include "support/test_files.h"

namespace opscope::server {
namespace {

using namespace std::chrono_literals;
using testing::ElementsAre;
using testing::Field;
using testing::IsEmpty;
using testing::SizeIs;

// Each thread runs `events` ops of a microsecond, all with names of their own.
std::string trace(int threads, int events) {
  std::string text = R"({"traceEvents":[)";
  for (int i = 0; i < threads * events; ++i) {
    text += fmt::format(
        R"({}{{"ph":"X","cat":"cpu_op","name":"op{:x}","pid":1,"tid":{},"ts":{},"dur":1}})",
        i > 0 ? "," : "", mix_bits(i), i / events, i % events);
  }
  return text + "]}";
}

auto in(std::chrono::seconds time) { return FolderWatch::Clock::now() + time; }

TEST(FolderWatch, AWholeFileAppearsOnceItHasBeenQuiet) {
  const TestFolder folder;
  folder.write("a.json", trace(1, 3));
  FolderWatch watch(folder.path());
  EXPECT_THAT(group_runs(watch.look(in(-60s)).survey), IsEmpty());
  EXPECT_THAT(group_runs(watch.look(in(2s)).survey), SizeIs(1));
}

TEST(FolderWatch, AFileCutShortWaitsUntilItsWriterMustBeGone) {
  const std::string whole = trace(1, 2000);
  const std::string packed = gzip(whole);
  const std::string space =
      message_field(1, message_field(2, "/host:CPU") + message_field(9, whole));
  for (const std::string& content : {whole.substr(0, whole.size() - 2),
                                     packed.substr(0, packed.size() - 4), space.substr(0, 1000)}) {
    const TestFolder folder;
    const std::string path = folder.write("profile", content);
    FolderWatch watch(folder.path());
    EXPECT_THAT(watch.look(in(10s)).unfinished, ElementsAre(path));
    EXPECT_THAT(group_runs(watch.look(in(40s)).survey), SizeIs(1));
  }
}

TEST(FolderWatch, ACaptureWaitsForItsLastHost) {
  const TestFolder folder;
  folder.write("plugins/profile/run/rank0.json", trace(1, 3));
  folder.write("plugins/profile/run/rank1.json", trace(1, 3).substr(0, 100));
  FolderWatch watch(folder.path());
  EXPECT_THAT(group_runs(watch.look(in(5s)).survey), IsEmpty());
  folder.write("plugins/profile/run/rank1.json", trace(1, 3));
  watch.look(in(6s));
  EXPECT_THAT(group_runs(watch.look(in(8s)).survey),
              ElementsAre(Field(&opscope::Run::files, SizeIs(2))));
}

TEST(RunCache, DropsTheLeastRecentlyUsedRunBeyondItsBudget) {
  const TestFolder folder;
  for (const char* name : {"a/t.json", "b/t.json", "c/t.json"}) folder.write(name, trace(1, 100));
  const auto run = [&](const char* name) { return choose_run(folder.path(), name); };
  const std::uint64_t each = OpenRun(run("a"), true, nullptr).bytes();
  RunCache cache(each * 5 / 2);
  const auto first = cache.open(run("a"), "1")->get();
  cache.open(run("b"), "1")->get();
  EXPECT_EQ(cache.open(run("a"), "1")->get(), first);
  cache.open(run("c"), "1")->get();
  EXPECT_TRUE(cache.find("a/t.json", "1"));
  EXPECT_FALSE(cache.find("b/t.json", "1"));
  EXPECT_TRUE(cache.find("c/t.json", "1"));
}

TEST(Window, StaysUnderItsLimitHoweverMuchIsInSight) {
  const TestFolder folder;
  const OpenRun run(choose_run(folder.write("t.json", trace(60, 700))), false, nullptr);
  WindowRequest request{.span = {0, 700}, .pixels = 20'000};
  for (std::uint32_t level = 0; level < 60; ++level) request.levels.push_back(level);
  const std::string answer = window_json(run, request);
  EXPECT_LT(answer.size(), kMostWindowBytes);
  EXPECT_THAT(answer, testing::HasSubstr(R"({"level":59,"slices":[0,)"));
}

TEST(HtmlReport, IsCutOnlyWhenItMustBeAndThenFits) {
  const TestFolder folder;
  const OpenRun run(choose_run(folder.write("t.json", trace(1, 20'000))), false, nullptr);
  const HtmlReport whole = make_html_report(run, {});
  EXPECT_THAT(whole.warnings, IsEmpty());
  const size_t limit = whole.html.size() / 5;
  const HtmlReport cut = make_html_report(run, {}, limit);
  EXPECT_LE(cut.html.size(), limit);
  EXPECT_THAT(cut.warnings,
              ElementsAre(Field(&Warning::id, "table-cut"), Field(&Warning::id, "timeline-cut")));
}

TEST(Failures, RunningOutOfMemoryIsA503) {
  EXPECT_EQ(failure_response(std::bad_alloc()).status, Status::kUnavailable);
}

TEST(Mapping, AFileThatShrinksReadsAsZeros) {
  const TestFolder folder;
  const std::string path = folder.write("file", std::string(1 << 20, 'x'));
  const Bytes mapped = map_file(path);
  std::filesystem::resize_file(path, 0);
  EXPECT_EXIT(
      {
        read_zeros_if_mapping_breaks();
        std::_Exit(40 + mapped.view().back());
      },
      testing::ExitedWithCode(40), "");
}

}  // namespace
}  // namespace opscope::server
