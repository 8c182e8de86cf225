#include <fmt/format.h>

#include <future>

#include "base/error.h"
#include "base/text/text.h"
#include "session/registry.h"
#include "sql/statement.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::HasSubstr;
using testing::ThrowsMessage;

constexpr const char* kEndless = "WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) ";

// Events 0 to 4 are the thread's, 5 and 6 the stream's, and 7 repeats the kernel.
Profile example() {
  return TestProfile()
      .thread("main")
      .step(0us, 100us)
      .op("dense:MatMul", 10us, 40us)
      .launch(1, 20us, 25us)
      .step(100us, 200us)
      .op("act:Relu", 110us, 115us)
      .stream("GPU:0")
      .kernel("gemm", 30us, 90us, 1)
      .copy(CopyKind::kHostToDevice, 64, 120us, 130us)
      .stream("GPU:0", Track::Role::kMirror)
      .kernel("gemm", 30us, 90us)
      .build();
}

class Sql : public testing::Test {
 public:
  Sql() { profiles.push_back(example()); }

  Result run(const std::string& query, const SqlLimits& limits = {}) {
    const auto load = [&](const ReadOptions& least, std::vector<Warning>& /*warnings*/) {
      const std::scoped_lock lock(mutex);
      asked.emplace_back(least.details ? "details" : "events");
      return std::span<const Profile>(profiles);
    };
    const auto analyse = [&](const Analysis& analysis, const Request& request) {
      const std::scoped_lock lock(mutex);
      asked.push_back(analysis.name);
      const std::vector<RunListing> runs{{"test", "test", 1}};
      const Selection selection(profiles.front(), request);
      return analysis.present(
          {runs, runs.front(), request, Facts::of(selection, analysis.needs(request.options))});
    };
    const std::vector<sql::TableEntry> entries = sql::make_catalog(all);
    sql::RunData data(entries, {load, analyse}, filter);
    return sql::execute(query, data, limits);
  }

  // Cells apart by commas, and rows by spaces.
  std::string rows(const std::string& query) {
    const Result result = run(query);
    std::vector<std::string> lines;
    for (const Row& row : result.table("result").rows) {
      std::vector<std::string> cells;
      for (const Cell& cell : row) cells.push_back(format_cell(cell, Unit::kId));
      lines.push_back(join(cells, ","));
    }
    return join(lines, " ");
  }

  std::vector<Profile> profiles;
  std::vector<Analysis> all = analyses();
  Filter filter;
  std::mutex mutex;
  std::vector<std::string> asked;
};

TEST_F(Sql, EventsHoldWhatWasDerived) {
  EXPECT_EQ(rows("SELECT id, kind, side, start_us, end_us, self_us, op, op_type, step, parent, "
                 "launch, bytes, device FROM events WHERE id IN (1, 2, 5, 6, 7)"),
            "1,op,host,10,40,30,dense,MatMul,0,0,-,-,CPU:0 "
            "2,launch,host,20,25,-,-,-,0,1,-,-,CPU:0 "
            "5,kernel,device,30,90,60,dense,MatMul,0,-,2,-,GPU:0 "
            "6,copy,device,120,130,10,-,-,1,-,-,64,GPU:0 "
            "7,mirror,-,30,90,-,-,-,-,-,-,-,GPU:0");
}

TEST_F(Sql, IdsRunOnAcrossFiles) {
  profiles.push_back(example());
  profiles.back().file_number = 1;
  profiles.back().offset = 1000us;

  EXPECT_EQ(rows("SELECT k.id, l.id, l.start_us, t.id, t.number FROM events k "
                 "JOIN events l ON l.id = k.launch JOIN tracks t ON t.id = k.track ORDER BY 1"),
            "5,2,20,1,1 13,10,1020,4,1");
}

// SQLite never hands a table a test on `+column`, so the second query is a plain scan.
TEST_F(Sql, SkippingByOrderNeverChangesAnAnswer) {
  for (const char* column : {"id", "track", "parent", "start_us", "end_us"}) {
    for (const char* test : {"=", "<", "<=", ">", ">="}) {
      for (const char* value :
           {"-1", "0", "1", "1.5", "7", "8", "30", "90", "200", "1e30", "NULL"}) {
        const std::string condition = fmt::format("{} {} {}", column, test, value);
        EXPECT_EQ(rows("SELECT id FROM events WHERE " + condition),
                  rows("SELECT id FROM events WHERE +" + condition))
            << condition;
      }
    }
  }
}

TEST_F(Sql, ListsTextAndOrdersGiveTheRightRows) {
  EXPECT_EQ(rows("SELECT id FROM events WHERE track IN (1, 0) ORDER BY start_us"), "0 1 2 5 3 4 6");
  EXPECT_EQ(rows("SELECT id FROM events WHERE track = 1 ORDER BY start_us DESC"), "6 5");
  EXPECT_EQ(rows("SELECT id FROM events WHERE track IN ('1', 'x', 2) ORDER BY id"), "5 6 7");
  EXPECT_EQ(rows("SELECT id FROM events WHERE id = 1 OR track = 1 OR id = 5 ORDER BY id"), "1 5 6");
  EXPECT_EQ(rows("SELECT id FROM events WHERE track = 0 AND end_us > 50 AND start_us < 105"),
            "0 3");
  EXPECT_EQ(rows("SELECT step FROM steps WHERE step IN (0, '1', 2) ORDER BY 1"), "0 1");
  EXPECT_EQ(rows("SELECT name FROM ops WHERE name COLLATE NOCASE IN ('A', 'ACT')"), "act");
}

TEST_F(Sql, JoinsEventsWithAnAnalysis) {
  EXPECT_EQ(rows("SELECT e.name, s.start_us FROM events e JOIN steps s USING (step) "
                 "WHERE e.kind = 'op' ORDER BY e.id"),
            "dense:MatMul,0 act:Relu,100");
}

TEST_F(Sql, ReadsOnlyWhatTheQueryUsesAndEachThingOnce) {
  run("SELECT * FROM schema_columns");
  run("SELECT count(*) FROM events");
  run("SELECT * FROM steps, idle, breakdown");
  run("SELECT * FROM tracks UNION ALL SELECT arguments, 1, 2, 3, 4, 5, 6, 7, 8, 9, 0 FROM events");

  EXPECT_THAT(asked, ElementsAre("events", "steps", "details"));
}

TEST_F(Sql, EveryTableOfEveryAnalysisIsThere) {
  for (const Analysis& analysis : all) {
    for (const TableSchema& schema : analysis.tables) {
      const Result result = run(fmt::format("SELECT * FROM {}_{}", analysis.name, schema.name));
      EXPECT_EQ(result.table("result").schema.columns.size(), schema.columns.size());
    }
  }
}

TEST_F(Sql, ANewAnalysisGetsTablesThatTakeItsOptionsAndNoOthersName) {
  static constexpr Option kFactor{"factor", "N", "", CountValue{}, "2"};
  const TableSchema summary{"summary", "", {{"factor", Unit::kText}}};
  all.push_back({.name = "extra",
                 .options = {kFactor},
                 .tables = {summary},
                 .needs = [](const Options&) { return Needs(); },
                 .present =
                     [&](const Context& context) {
                       return Result{{{summary, {{kFactor.in(context.request.options)}}}}};
                     }});

  EXPECT_EQ(rows("SELECT steps FROM summary"), "2");
  EXPECT_EQ(rows("SELECT * FROM extra_summary UNION ALL SELECT * FROM extra_summary(3)"), "2 3");
}

TEST(Analyses, NoOptionThatAQueryOrABrowserCanSetIsFreeTextSuchAsAPath) {
  for (const Analysis& analysis : analyses()) {
    for (const OptionSpec& option : analysis.options) {
      EXPECT_THROW(option.check("/etc/passwd"), Error) << analysis.name << " --" << option.name;
    }
  }
}

TEST_F(Sql, OptionsAreArgumentsOfTheTable) {
  EXPECT_EQ(rows("SELECT name FROM ops('type') WHERE side = 'host'"), "MatMul Relu");
  EXPECT_EQ(rows("SELECT name FROM ops WHERE _match = '^a'"), "act");
  EXPECT_EQ(rows("SELECT count(*) FROM ops WHERE _by = 'name' OR _by = 'type'"), "8");
  EXPECT_THAT([&] { run("SELECT * FROM ops('colour')"); },
              ThrowsMessage<Error>(HasSubstr("one of")));
}

TEST_F(Sql, AnOptionMayBeTestedMoreThanOnce) {
  EXPECT_EQ(rows("SELECT count(*) FROM ops('type') WHERE _by = 'name'"), "0");
  EXPECT_EQ(rows("SELECT b.name FROM ops('type') a JOIN ops('type') b ON a._by = b._by "
                 "AND a.name = b.name AND a.side = b.side WHERE a.side = 'host' ORDER BY 1"),
            "MatMul Relu");
  EXPECT_EQ(rows("SELECT name FROM ops WHERE side = 'host' AND "
                 "(_by = 'type' AND self_us > 10 OR _by = 'name' AND self_us < 10) ORDER BY 1"),
            "MatMul act");
}

TEST_F(Sql, FiltersApplyToTheEvents) {
  filter = {.steps = StepRange{1, 1}};
  EXPECT_EQ(rows("SELECT id FROM events"), "3 4 6");
  filter = {.devices = {"CPU"}};
  EXPECT_EQ(rows("SELECT max(id) FROM events UNION ALL SELECT id FROM events WHERE id = 5"), "4");
  filter = {.match = "MatMul"};
  EXPECT_EQ(rows("SELECT id FROM events"), "1 5");
}

TEST_F(Sql, HasPatternsAndPercentiles) {
  EXPECT_EQ(rows("SELECT id FROM events WHERE op REGEXP '^d.n'"), "1 5");
  EXPECT_EQ(
      rows("SELECT median(id), percentile(id, 100), percentile(id, 25), median(NULL) FROM events"),
      "3.5,7,1.75,-");
  for (const char* wrong :
       {"'a' REGEXP '('", "percentile(1, 101)", "median('a')", "percentile(id, id) FROM events"}) {
    EXPECT_THROW(run(fmt::format("SELECT {}", wrong)), Error) << wrong;
  }
}

TEST_F(Sql, RefusesAllButReading) {
  for (const char* query :
       {"ATTACH ':memory:' AS other", "VACUUM", "CREATE TEMP TABLE t(x)", "DELETE FROM events",
        "UPDATE sqlite_master SET name = 1", "PRAGMA temp_store = FILE", "BEGIN",
        "SELECT load_extension('none')", "SELECT 1; SELECT 2", "", " ; -- nothing"}) {
    EXPECT_THROW(run(query), Error) << query;
  }
  EXPECT_EQ(rows("SELECT 1; -- done"), "1");
}

TEST_F(Sql, AWrongQueryGetsSqlitesMessage) {
  EXPECT_THAT([&] { run("SELEC 1"); }, ThrowsMessage<Error>(HasSubstr("syntax error")));
  EXPECT_THAT([&] { run("SELECT \"nmae\" FROM events"); },
              ThrowsMessage<Error>(testing::ContainsRegex("no such column: .?nmae")));
}

TEST_F(Sql, AnEndlessQueryIsStopped) {
  const std::string query = std::string(kEndless) + "SELECT count(*) FROM n";

  EXPECT_THAT([&] { run(query, {.time = 20ms}); }, ThrowsMessage<Error>(HasSubstr("stopped")));
}

TEST_F(Sql, ALongResultIsCutShortWithAWarning) {
  const std::string query = std::string(kEndless) + "SELECT hex(zeroblob(5000)) FROM n";

  EXPECT_EQ(run(query, {.rows = 3}).table("result").rows.size(), 3U);
  EXPECT_EQ(run(query, {.bytes = 25'000}).table("result").rows.size(), 2U);
  EXPECT_EQ(run("SELECT id FROM events", {.rows = 3, .counts_the_rest = true}).warnings.at(0).count,
            5);
  EXPECT_TRUE(run("SELECT id FROM events", {.rows = 8}).warnings.empty());
}

TEST_F(Sql, ASortStopsAtTheMemoryLimit) {
  limit_sql_memory(8 << 20);
  EXPECT_THAT(
      [&] { run("SELECT zeroblob(50000) || a.id FROM events a, events b, events c ORDER BY 1"); },
      ThrowsMessage<Error>(HasSubstr("out of memory")));
  // SQLite fills this in only when its bytes are asked for.
  EXPECT_THROW(run("SELECT zeroblob(50000000 + id) FROM events"), std::exception);
  limit_sql_memory(0);
}

TEST_F(Sql, ColumnsOfOneNameStayApart) {
  const Table table = run("SELECT 1 AS a, x'00FF' AS a").table("result");

  EXPECT_EQ(table.at(0, "a"), 1);
  EXPECT_EQ(table.at(0, "a:1"), "00FF");
}

TEST_F(Sql, QueriesRunSideBySide) {
  std::array<std::future<std::string>, 4> answers;
  for (auto& answer : answers) {
    answer = std::async(std::launch::async, [&] {
      return rows(
          "SELECT count(*) FROM events a, events b, steps WHERE b.end_us > a.start_us - 1e3");
    });
  }
  for (auto& answer : answers) EXPECT_EQ(answer.get(), "128");
}

}  // namespace
}  // namespace opscope
