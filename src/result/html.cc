#include "result/html.h"

#include <fmt/format.h>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "result/grid.h"
#include "result/prose.h"
#include "result/render.h"

namespace opscope {
namespace {

// Styles are inline, as notebooks drop a style sheet from output that they do not trust.
constexpr std::string_view kQuietStyle = "opacity:.7";
constexpr std::string_view kWordsStyle =
    "text-align:left;white-space:pre-wrap;overflow-wrap:break-word;max-width:40em";
constexpr std::string_view kFigureStyle = "text-align:right;white-space:nowrap";

std::string as_html(std::string_view text) {
  std::string safe;
  for (const char c : printable(text)) {
    if (contains("&<>\"'", {&c, 1})) {
      safe += fmt::format("&#{};", int{c});
    } else {
      safe += c;
    }
  }
  return safe;
}

std::string element(std::string_view tag, std::string_view style, std::string_view html) {
  return fmt::format(R"(<{0} style="{1}">{2}</{0}>)", tag, style, html);
}

std::string html_lines(std::string_view text, std::string_view style = "") {
  std::string html;
  std::vector<std::string> code;
  const auto end_code = [&] {
    if (!code.empty()) html += element("pre", "margin:.3em 1.5em", join(code, "\n"));
    code.clear();
  };
  for (const auto [line, is_code] : prose_lines(text)) {
    if (is_code) {
      code.push_back(as_html(line));
    } else {
      end_code();
      html += element("p", fmt::format("margin:.3em 0;{}", style), as_html(line));
    }
  }
  end_code();
  return html;
}

std::string_view style_of(const Grid::Column& column) {
  return column.is_text ? kWordsStyle : kFigureStyle;
}

std::string html_cell(const Grid::Column& column, size_t row) {
  if (!column.is_bar()) return element("td", style_of(column), as_html(column.cells[row]));
  const std::string bar =
      fmt::format("height:.8em;background:#3b8fd0;width:{:.1f}%", column.bar_shares[row] * 100);
  return element("td", "", element("div", "width:10em;background:#8883", element("div", bar, "")));
}

class HtmlPage {
 public:
  HtmlPage(const Result& result, std::optional<size_t> top) : result_(result), top_(top) {}

  std::string operator()(const Paragraph& paragraph) const {
    if (paragraph.style == Paragraph::Style::kPlain) return html_lines(paragraph.text);
    return html_lines(paragraph.text, paragraph.style == Paragraph::Style::kStrong
                                          ? "font-weight:bold"
                                          : kQuietStyle);
  }

  std::string operator()(const TableView& view) const {
    const Grid grid =
        make_grid(result_.table(view.table), view, rows_to_show(view, top_, kDefaultTextRows));
    if (grid.rows == 0) return "";
    std::string html = html_lines(view.title, "font-weight:bold") +
                       R"(<table style="margin:.3em 0;table-layout:auto">)";
    if (grid.has_headings()) {
      html += "<thead><tr>";
      for (const Grid::Column& column : grid.columns) {
        html += element("th", style_of(column), as_html(column.heading));
      }
      html += "</tr></thead>";
    }
    for (size_t row = 0; row < grid.rows; ++row) {
      html += "<tr>";
      for (const Grid::Column& column : grid.columns) html += html_cell(column, row);
      html += "</tr>";
    }
    html += "</table>";
    if (grid.rows_left_out == 0 || view.top) return html;
    const auto left_out = static_cast<std::int64_t>(grid.rows_left_out);
    return html + html_lines(fmt::format("… and {}", count_of(left_out, "more row")), kQuietStyle);
  }

  std::string operator()(const FindingList& list) const {
    if (result_.findings.empty()) return html_lines(list.when_empty);
    std::string html;
    for (const Finding& finding : result_.findings) {
      std::string item = html_lines(
          fmt::format("{} ({})", finding.title, name_of(finding.severity)), "font-weight:bold");
      for (const Evidence& evidence : finding.evidence) item += html_lines(trim(evidence.text));
      if (!finding.fix.empty()) {
        item += html_lines((finding.fix.starts_with(' ') ? "Fix:\n" : "Fix: ") + finding.fix);
      }
      html += element("li", "margin-bottom:.8em", item);
    }
    return "<ol>" + html + "</ol>";
  }

 private:
  const Result& result_;
  std::optional<size_t> top_;
};

}  // namespace

std::string html_fragment(const Result& result, std::optional<size_t> top) {
  // The classes keep a "$" in a name from starting a formula.
  std::string html = R"(<div class="opscope tex2jax_ignore mathjax_ignore">)";
  for (const Block& block : result.layout) {
    const std::string part = std::visit(HtmlPage(result, top), block);
    if (!part.empty()) html += element("div", "margin-bottom:1em", part);
  }
  return html + "</div>";
}

}  // namespace opscope
