#include <fmt/core.h>

#include <algorithm>

#include "base/text.h"
#include "base/unicode.h"
#include "base/units.h"
#include "result/grid.h"
#include "result/render.h"

namespace opscope {
namespace {

// Names from a profile must not become links, markup or mentions in a pull request.
std::string escaped(std::string_view text) {
  std::string safe;
  for (const char c : text) {
    if (std::string_view("\\`*_[]<>|&~#!$").find(c) != std::string_view::npos) safe += '\\';
    safe += c;
    if (c == '@') safe += "<!-- -->";
  }
  return replace_all(safe, "://", ":<!-- -->//");
}

// Code lines become an indented block, which no content can break out of.
std::string prose_and_code(std::string_view text) {
  std::string markdown;
  bool in_code = false;
  for (const std::string_view line : split(text, "\n")) {
    const bool is_code = line.starts_with(' ');
    if (!markdown.empty()) markdown += in_code && is_code ? "\n" : "\n\n";
    markdown += is_code ? "  " + std::string(line.starts_with("  ") ? "" : " ") + printable(line)
                        : escaped(printable(line));
    in_code = is_code;
  }
  return markdown;
}

class MarkdownPage {
 public:
  MarkdownPage(const Result& result, std::optional<size_t> top) : result_(result), top_(top) {}

  std::string operator()(const Paragraph& paragraph) const {
    const std::string text = prose_and_code(paragraph.text);
    return paragraph.style == Paragraph::Style::kStrong ? "**" + text + "**\n" : text + "\n";
  }

  std::string operator()(const TableView& view) const {
    Grid grid = make_grid(result_.table(view.table), view, top_.value_or(SIZE_MAX));
    if (grid.rows == 0) return "";
    std::erase_if(grid.columns, [](const Grid::Column& column) { return column.is_bar(); });
    std::string text = view.title.empty() ? "" : "### " + escaped(printable(view.title)) + "\n\n";
    const auto line = [&](auto cell_of) {
      for (const Grid::Column& column : grid.columns) text += "| " + cell_of(column) + " ";
      text += "|\n";
    };
    line([](const Grid::Column& column) { return escaped(column.heading); });
    line([](const Grid::Column& column) { return std::string(column.is_text ? "---" : "--:"); });
    for (size_t row = 0; row < grid.rows; ++row) {
      line([&](const Grid::Column& column) { return escaped(column.cells[row]); });
    }
    if (grid.rows_left_out > 0) {
      text += fmt::format("\n{} left out.\n",
                          count_of(static_cast<std::int64_t>(grid.rows_left_out), "row"));
    }
    return text;
  }

  std::string operator()(const FindingList& list) const {
    if (result_.findings.empty() && !list.when_empty.empty())
      return (*this)(Paragraph{list.when_empty});
    std::vector<std::string> parts;
    for (size_t i = 0; i < result_.findings.size(); ++i) {
      const Finding& finding = result_.findings[i];
      parts.push_back(fmt::format("### {}. {} ({})\n", i + 1, escaped(printable(finding.title)),
                                  name_of(finding.severity)));
      for (const Evidence& evidence : finding.evidence) {
        parts.push_back(escaped(printable(evidence.text)) + "\n");
      }
      parts.push_back("**Fix:** " + prose_and_code(finding.fix) + "\n");
    }
    return join(parts, "\n");
  }

 private:
  const Result& result_;
  std::optional<size_t> top_;
};

}  // namespace

void write_markdown(const Result& result, std::optional<size_t> top, Output& output) {
  std::vector<std::string> blocks;
  for (const Block& block : result.layout) {
    blocks.push_back(std::visit(MarkdownPage(result, top), block));
  }
  std::erase(blocks, "");
  output.write(join(blocks, "\n"));
}

}  // namespace opscope
