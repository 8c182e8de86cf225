#include "base/text/text.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/unicode.h"
#include "base/text/units.h"
#include "result/render.h"
#include "result/text_table.h"

namespace opscope {
namespace {

// Longer lines of prose are hard to read, however wide the terminal.
constexpr int kWidestProse = 110;

// Breaks at spaces. Code stays on its line, so that it can be pasted.
std::vector<std::string> wrap(std::string_view text, int width) {
  std::vector<std::string> lines;
  for (const std::string_view raw : split(text, "\n")) {
    const std::string source = printable(raw);
    if (source.starts_with(' ')) {
      lines.push_back(source);
      continue;
    }
    lines.emplace_back();
    for (const std::string_view word : split(source, " ")) {
      std::string& line = lines.back();
      if (!line.empty() && display_width(line) + 1 + display_width(word) > width) {
        lines.emplace_back(word);
      } else {
        line.append(line.empty() ? "" : " ").append(word);
      }
    }
  }
  return lines;
}

std::string_view colour_of(Severity severity) {
  if (severity == Severity::kHigh) return "1;31";
  return severity == Severity::kMedium ? "1;33" : "1";
}

class TextPage {
 public:
  TextPage(const Result& result, const TextOptions& options)
      : result_(result), options_(options), paint_{options.colour} {}

  std::string operator()(const Paragraph& paragraph) const {
    std::string text;
    for (const std::string& line : wrap(paragraph.text, prose_width())) {
      if (paragraph.style == Paragraph::Style::kPlain) text += line;
      if (paragraph.style == Paragraph::Style::kStrong) text += paint_.strong(line);
      if (paragraph.style == Paragraph::Style::kQuiet) text += paint_.quiet(line);
      text += "\n";
    }
    return text;
  }

  std::string operator()(const TableView& view) const {
    const Grid grid = make_grid(result_.table(view.table), view,
                                rows_to_show(view, options_.top, kDefaultTextRows));
    if (grid.rows == 0) return "";
    std::string text = view.title.empty()
                           ? ""
                           : (*this)(Paragraph{printable(view.title), Paragraph::Style::kStrong});
    text += draw_grid(grid, options_.width, paint_);
    if (grid.rows_left_out > 0 && !view.top) {
      const auto left_out = static_cast<std::int64_t>(grid.rows_left_out);
      text += paint_.quiet(
                  fmt::format("  … {} left out; --top N shows more", count_of(left_out, "row"))) +
              "\n";
    }
    return text;
  }

  std::string operator()(const FindingList& list) const {
    if (result_.findings.empty()) return (*this)(Paragraph{list.when_empty});
    std::vector<std::string> parts;
    for (size_t i = 0; i < result_.findings.size(); ++i) {
      parts.push_back(describe(result_.findings[i], fmt::format("{}. ", i + 1)));
    }
    return join(parts, "\n");
  }

 private:
  int prose_width() const { return std::min(options_.width, kWidestProse); }

  std::string describe(const Finding& finding, const std::string& number) const {
    const std::string indent(number.size(), ' ');
    const int width = prose_width() - static_cast<int>(indent.size());
    std::string text;
    for (const std::string& line : wrap(printable(finding.title), width)) {
      text += paint_(colour_of(finding.severity), (text.empty() ? number : indent) + line) + "\n";
    }
    const auto add = [&](const std::string& paragraph) {
      for (const std::string& line : wrap(paragraph, width)) text += indent + line + "\n";
    };
    for (const Evidence& evidence : finding.evidence) add(printable(evidence.text));
    if (!finding.fix.empty())
      add((finding.fix.starts_with(' ') ? "Fix:\n" : "Fix: ") + finding.fix);
    if (!finding.command.empty() && !result_.run_arguments.empty()) {
      text += indent +
              paint_.quiet(fmt::format("More: opscope {} {}", finding.command,
                                       printable(result_.run_arguments))) +
              "\n";
    }
    return text;
  }

  const Result& result_;
  const TextOptions& options_;
  Paint paint_;
};

}  // namespace

void write_text(const Result& result, const TextOptions& options, Output& output) {
  std::vector<std::string> blocks;
  for (const Block& block : result.layout) {
    blocks.push_back(std::visit(TextPage(result, options), block));
  }
  std::erase(blocks, "");
  output.write(join(blocks, "\n"));
}

}  // namespace opscope
