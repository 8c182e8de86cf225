#include "result/render.h"

#include <gmock/gmock.h>

#include <cmath>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

using testing::AllOf;
using testing::HasSubstr;
using testing::Not;
using enum ViewColumn::Show;

Table names(const std::vector<Cell>& cells) {
  Table table{{"t", "", {{"name", Unit::kText}}}};
  for (const Cell& cell : cells) table.rows.push_back({cell});
  return table;
}

Result showing(const Table& table) {
  return {.tables = {table}, .layout = {whole_view(table.schema)}};
}

std::string csv(const Table& table) {
  StringOutput output;
  write_csv(table, output);
  return output.text();
}

std::string markdown(const Result& result, std::optional<size_t> top = std::nullopt) {
  StringOutput output;
  write_markdown(result, top, output);
  return output.text();
}

std::string text(const Result& result, const TextOptions& options = {}) {
  StringOutput output;
  write_text(result, options, output);
  return output.text();
}

Result wide() {
  const Table table{{"t",
                     "",
                     {{"name", Unit::kText},
                      {"count", Unit::kCount},
                      {"a_us", Unit::kMicroseconds},
                      {"size", Unit::kBytes},
                      {"share", Unit::kShare}}},
                    {{"模型/" + std::string(90, 'x') + "/MatMul", 12345, 1500.0, 2048, 0.25}}};
  return {.tables = {table},
          .layout = {TableView{.table = "t",
                               .columns = {{"name", "name"},
                                           {"count", "count"},
                                           {"count", "spare", kIfRoom},
                                           {"a_us", "time"},
                                           {"size", "size"},
                                           {"share", "share"},
                                           {"share", "", kAsBar}}}}};
}

TEST(Cells, AnExactHalfRoundsAwayFromZeroAsOnThePage) {
  EXPECT_EQ(format_cell(1.125, Unit::kNumber), "1.13");
  EXPECT_EQ(format_cell(-100.5, Unit::kNumber), "-101");
}

TEST(Csv, QuotesWhatWouldSplitAField) {
  EXPECT_EQ(csv(names({"a,b", "say \"hi\"", "a;b", "two\nlines", "plain"})),
            "name\n\"a,b\"\n\"say \"\"hi\"\"\"\n\"a;b\"\n\"two\nlines\"\nplain\n");
}

TEST(Csv, TextNeitherRunsAsAFormulaNorDrivesATerminal) {
  EXPECT_EQ(csv(names({"=1+1", " @x", "\x1b[2J", -3})), "name\n'=1+1\n' @x\n\\x1b[2J\n-3\n");
}

TEST(Csv, ARowOfOneNullIsStillARow) {
  EXPECT_EQ(csv(names({Cell(), std::nan(""), 0.1, true})), "name\n\"\"\n\"\"\n0.1\ntrue\n");
}

TEST(Json, HoldsFourKeysAndOnlyValidValues) {
  StringOutput output;
  JsonWriter json(output);
  write_json({.tables = {names({"\xff", HUGE_VAL})}, .warnings = {{"id", "text", 2}}}, json);
  json.flush();

  EXPECT_EQ(output.text(), R"({"schema":1,"tables":{"t":[{"name":"�"},{"name":null}]},)"
                           R"("findings":[],"warnings":[{"id":"id","message":"text","count":2}]})");
}

TEST(Markdown, ATableHasItsUnitsAndNoBars) {
  EXPECT_THAT(markdown(wide()), AllOf(HasSubstr("| --- | --: | --: | --: | --: | --: |\n"),
                                      HasSubstr("| 12,345 | 1.50 ms | 2.00 KiB | 25% |\n")));
}

TEST(Markdown, NamesBecomeNoMarkupLinkOrMention) {
  EXPECT_EQ(markdown(showing(names({"a|b<i>", "@me #1", "www.x://y", "max_pool _x_"}))),
            "| name |\n| --- |\n| a\\|b\\<i\\> |\n| @<!-- -->me \\#<!-- -->1 |\n"
            "| www<!-- -->.x:<!-- -->//y |\n| max_pool \\_x\\_ |\n");
  EXPECT_EQ(markdown({.layout = {Paragraph{"1. a\n- b\n1.5 ms"}}}), "1\\. a\n\n\\- b\n\n1.5 ms\n");
}

TEST(Markdown, EachLineOfAStrongParagraphIsStrong) {
  EXPECT_EQ(markdown({.layout = {Paragraph{"a \nb", Paragraph::Style::kStrong}}}),
            "**a**\n\n**b**\n");
}

TEST(Markdown, CodeKeepsItsOwnIndentation) {
  const Result result{.findings = {{.title = "T", .fix = " with x:\n     f(*y)\nThen run."}},
                      .layout = {FindingList{}}};

  EXPECT_EQ(markdown(result),
            "### 1. T (medium)\n\n**Fix:**\n\n    with x:\n        f(*y)\n\nThen run.\n");
  EXPECT_EQ(text(result), "1. T\n   Fix:\n    with x:\n        f(*y)\n   Then run.\n");
}

TEST(Markdown, HoldsEveryRowButThoseOfAnExcerpt) {
  Result result = showing(names(std::vector<Cell>(30, "x")));
  EXPECT_EQ(std::ranges::count(markdown(result), 'x'), 30);
  EXPECT_THAT(markdown(result, 2), HasSubstr("28 rows left out"));

  auto& view = std::get<TableView>(result.layout.front());
  view.is_whole = true;
  EXPECT_EQ(std::ranges::count(markdown(result, 2), 'x'), 30);

  view.is_whole = false;
  view.top = 1;
  EXPECT_EQ(markdown(result), "| name |\n| --- |\n| x |\n");
}

TEST(Text, ShowsTwentyRowsAndCountsTheRest) {
  const Result result = showing(names(std::vector<Cell>(23, "x")));

  EXPECT_THAT(text(result), HasSubstr("3 rows left out"));
  EXPECT_THAT(text(result, {.top = 23}), Not(HasSubstr("left out")));
}

TEST(Text, EveryWidthHoldsEveryFigure) {
  for (int width = 24; width <= 160; ++width) {
    const std::string page = text(wide(), {.width = width});
    for (const std::string_view line : split(page, "\n")) EXPECT_LE(display_width(line), width);
    EXPECT_THAT(page, AllOf(HasSubstr("12,345"), HasSubstr("1.50 ms"), HasSubstr("2.00 KiB"),
                            HasSubstr("25%"), HasSubstr("Mul")));
  }
}

TEST(Text, OptionalColumnsGiveWayFirst) {
  EXPECT_THAT(text(wide(), {.width = 120}), AllOf(HasSubstr("spare"), HasSubstr("█")));
  EXPECT_THAT(text(wide(), {.width = 80}), AllOf(Not(HasSubstr("spare")), HasSubstr("█")));
}

TEST(Text, ProseWrapsAndCodeDoesNot) {
  EXPECT_EQ(text({.layout = {Paragraph{"one two three\n  f(a, b, c, d)"}}}, {.width = 8}),
            "one two\nthree\n  f(a, b, c, d)\n");
}

TEST(Text, OnlyColourWritesEscapes) {
  const Result result = showing(names({"\x1b[31m"}));

  EXPECT_EQ(text(result), "  name\n  \\x1b[31m\n");
  EXPECT_THAT(text(result, {.colour = true}), HasSubstr("\x1b[2m"));
}

TEST(Views, AColumnOfNullsIsLeftOutUnlessAskedFor) {
  Result result = showing(names({Cell()}));
  EXPECT_EQ(text(result) + markdown(result), "");

  std::get<TableView>(result.layout.front()).columns.front().show = kEvenIfEmpty;
  EXPECT_EQ(text(result), "  name\n  -\n");
}

TEST(Views, ARowCanNameItsUnitAndAChangeHasItsSign) {
  const Table table{{"t", "", {{"v", Unit::kVaries}, {"unit", Unit::kText}}},
                    {{2048, "bytes"}, {-1500.0, "us"}, {-0.00001, "share"}, {Cell(), "us"}}};
  const TableView view{.table = "t", .columns = {{"v", "v", kAlways, true}}};

  EXPECT_EQ(markdown({.tables = {table}, .layout = {view}}),
            "| v |\n| --: |\n| +2.00 KiB |\n| -1.50 ms |\n| 0.0% |\n| - |\n");
}

TEST(Views, KeepingOneTableShowsTheRowsThatItsViewsLeaveOut) {
  Result result = showing(names({"shown", "other"}));
  auto& view = std::get<TableView>(result.layout.front());
  view.where_column = "name";
  view.where_value = "shown";
  EXPECT_THAT(text(result), testing::Not(HasSubstr("other")));

  result.keep_only("t");
  EXPECT_THAT(text(result), HasSubstr("other"));
}

TEST(Views, KeepingOneTableNamesTheOthersOrSaysThatItIsEmpty) {
  Result result = showing(names({}));
  EXPECT_THAT([&] { result.keep_only("u"); }, testing::ThrowsMessage<Error>(HasSubstr("from: t")));

  result.keep_only("t");
  EXPECT_EQ(text(result), "The table t has no rows.\n");
}

}  // namespace
}  // namespace opscope
