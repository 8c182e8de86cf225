#include <fmt/format.h>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "result/grid.h"
#include "result/prose.h"
#include "result/render.h"

namespace opscope {
namespace {

// Invisible, and ends whatever GitHub would have turned into a link.
constexpr std::string_view kBreak = "<!-- -->";

// Names from a profile must not become links, markup or mentions in a pull request.
std::string escaped(std::string_view text) {
  const auto is_alphanumeric = [&](size_t at) {
    return at < text.size() && is_word(text[at]) && text[at] != '_';
  };
  std::string safe;
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    // An underscore inside a word is never emphasis.
    const bool is_inside_word = c == '_' && is_alphanumeric(at - 1) && is_alphanumeric(at + 1);
    if (contains("\\`*_[]<>|&~#!$", text.substr(at, 1)) && !is_inside_word) safe += '\\';
    safe += c;
    const std::string_view rest = text.substr(at + 1);
    if (c == '@' || (c == '#' && is_alphanumeric(at + 1)) || (c == ':' && rest.starts_with("//")) ||
        (rest.starts_with('.') && text.substr(0, at + 1).ends_with("www"))) {
      safe += kBreak;
    }
  }
  return safe;
}

// At the start of a line, "- " and "1. " would open a list.
std::string escaped_line(std::string_view text) {
  std::string safe = escaped(printable(text));
  const size_t mark = safe.find_first_not_of("0123456789");
  if (mark == std::string::npos) return safe;
  const std::string_view rest = std::string_view(safe).substr(mark);
  if (mark == 0 ? starts_with_any(rest, {"-", "+"}) : starts_with_any(rest, {". ", ") "})) {
    safe.insert(mark, 1, '\\');
  }
  return safe;
}

// A table's cell loses the spaces that indent a tree.
std::string escaped_cell(std::string_view text) {
  std::string safe;
  for (; text.starts_with(' '); text.remove_prefix(1)) safe += "&nbsp;";
  return safe + escaped(text);
}

// Code lines become an indented block, which no content can break out of.
std::string prose_and_code(std::string_view text, std::string_view emphasis = "") {
  std::string markdown;
  bool in_code = false;
  for (const auto [line, is_code] : prose_lines(text)) {
    if (!markdown.empty()) markdown += in_code && is_code ? "\n" : "\n\n";
    markdown += is_code ? "    " + printable(line)
                        : fmt::format("{0}{1}{0}", emphasis, escaped_line(trim(line)));
    in_code = is_code;
  }
  return markdown.empty() ? markdown : markdown + "\n";
}

class MarkdownPage {
 public:
  MarkdownPage(const Result& result, std::optional<size_t> top) : result_(result), top_(top) {}

  std::string operator()(const Paragraph& paragraph) const {
    return prose_and_code(paragraph.text, paragraph.style == Paragraph::Style::kStrong ? "**" : "");
  }

  std::string operator()(const TableView& view) const {
    Grid grid = make_grid(result_.table(view.table), view, rows_to_show(view, top_, SIZE_MAX));
    std::erase_if(grid.columns, [](const Grid::Column& column) { return column.is_bar(); });
    if (grid.columns.empty()) return "";
    std::string text = view.title.empty() ? "" : "### " + escaped(printable(view.title)) + "\n\n";
    const auto line = [&](auto cell_of) {
      for (const Grid::Column& column : grid.columns) text += "| " + cell_of(column) + " ";
      text += "|\n";
    };
    line([](const Grid::Column& column) { return escaped(column.heading); });
    line([](const Grid::Column& column) { return std::string(column.is_text ? "---" : "--:"); });
    for (size_t row = 0; row < grid.rows; ++row) {
      line([&](const Grid::Column& column) { return escaped_cell(column.cells[row]); });
    }
    if (grid.rows_left_out > 0 && !view.top) {
      text += fmt::format("\n{} left out.\n",
                          count_of(static_cast<std::int64_t>(grid.rows_left_out), "row"));
    }
    return text;
  }

  std::string operator()(const FindingList& list) const {
    if (result_.findings.empty()) return prose_and_code(list.when_empty);
    std::vector<std::string> parts;
    for (size_t i = 0; i < result_.findings.size(); ++i) {
      const Finding& finding = result_.findings[i];
      parts.push_back(fmt::format("### {}. {} ({})\n", i + 1, escaped(printable(finding.title)),
                                  name_of(finding.severity)));
      for (const Evidence& evidence : finding.evidence) {
        parts.push_back(escaped_line(trim(evidence.text)) + "\n");
      }
      if (finding.fix.empty()) continue;
      parts.push_back((finding.fix.starts_with(' ') ? "**Fix:**\n\n" : "**Fix:** ") +
                      prose_and_code(finding.fix));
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
