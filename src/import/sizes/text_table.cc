#include "import/sizes/text_table.h"

#include <re2/re2.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope {
namespace {

constexpr char kNoSeparator = '\n';
// Enough to tell the separator by.
constexpr size_t kRowsToSniff = 200;

class RowSplitter {
 public:
  RowSplitter(std::string_view text, char separator) : rest_(text), separator_(separator) {}

  std::vector<TextRow> rows(size_t most) {
    std::vector<TextRow> rows;
    while (!rest_.empty() && rows.size() < most) {
      TextRow row{line_};
      skip_blanks();
      // "#,length" is a header, though, and "#DIV/0!" a spreadsheet's error.
      const bool is_comment =
          rest_.starts_with('#') &&
          !starts_with_any(rest_, {"#N/A", "#DIV/0!", "#VALUE!", "#REF!", "#NUM!", "#NAME?"}) &&
          (separator_ == ' ' || !rest_.substr(1).starts_with(separator_));
      if (is_comment || rest_.starts_with("```"))
        rest_.remove_prefix(std::min(rest_.find('\n'), rest_.size()));
      do {
        row.cells.push_back(next_cell());
      } while (pass_separator());
      while (!row.cells.empty() && row.cells.back().empty()) row.cells.pop_back();
      if (!row.cells.empty()) rows.push_back(std::move(row));
    }
    return rows;
  }

  std::int64_t unclosed_quote_line() const { return unclosed_quote_line_; }

 private:
  bool is_separator(char c) const { return c == separator_ || (separator_ == ' ' && c == '\t'); }

  void skip_blanks() {
    while (rest_.starts_with(' ') || (separator_ != '\t' && rest_.starts_with('\t'))) {
      rest_.remove_prefix(1);
    }
  }

  std::string next_cell() {
    skip_blanks();
    std::string cell = rest_.starts_with('"') ? quoted_part() : "";
    size_t end = 0;
    while (end < rest_.size() && rest_[end] != '\n' && !is_separator(rest_[end])) ++end;
    cell += rest_.substr(0, end);
    rest_.remove_prefix(end);
    return std::string(trim(cell));
  }

  std::string quoted_part() {
    std::string part;
    while (rest_.starts_with('"')) {
      const size_t close = rest_.find('"', 1);
      if (close == std::string_view::npos) {
        unclosed_quote_line_ = line_;
        break;
      }
      part += rest_.substr(1, close - 1);
      rest_.remove_prefix(close + 1);
      if (rest_.starts_with('"')) part += '"';
    }
    line_ += std::ranges::count(part, '\n');
    return part;
  }

  // False at the end of a row.
  bool pass_separator() {
    if (rest_.empty()) return false;
    const bool ends_row = rest_.front() == '\n';
    rest_.remove_prefix(1);
    if (ends_row) ++line_;
    return !ends_row;
  }

  std::string_view rest_;
  char separator_;
  std::int64_t line_ = 1;
  std::int64_t unclosed_quote_line_ = 0;
};

// In "987" and "1,024", the comma separates thousands. "640,480" alone is two numbers.
bool separates_thousands(const std::vector<TextRow>& rows) {
  static const RE2 kGroups(R"([1-9]\d{0,2}(,\d{3})*)");
  bool is_certain = false;
  bool has_numbers = false;
  for (const TextRow& row : rows) {
    if (!has_numbers && !is_digit(row.cells.front().c_str()[0])) {
      // So is a header of one word.
      is_certain = row.cells.size() == 1 && !contains(row.cells.front(), " ");
      continue;
    }
    has_numbers = true;
    if (!RE2::FullMatch(join(row.cells, ","), kGroups)) return false;
    is_certain = is_certain || row.cells.size() == 1 || row.cells.back().starts_with('0');
  }
  return has_numbers && is_certain;
}

// The first that splits most rows.
char sniff_separator(std::string_view text) {
  for (const char separator : {'\t', ';', '|', ',', ' '}) {
    const std::vector<TextRow> rows = RowSplitter(text, separator).rows(kRowsToSniff);
    const auto split =
        std::ranges::count_if(rows, [](const TextRow& row) { return row.cells.size() > 1; });
    // One column, with a separator after each value.
    if (split == 0 && separator != ' ' && trim(text).ends_with(separator)) return separator;
    if (split * 2 <= std::ssize(rows)) continue;
    if ((separator == ',' || separator == ' ') && separates_thousands(rows)) return kNoSeparator;
    return separator;
  }
  return kNoSeparator;
}

// "[3, 4, 5]" has a row for each number, and "[(3, 4), (5, 6)]" one for each pair.
std::vector<TextRow> split_printed_list(std::string_view text) {
  std::vector<TextRow> groups(1);
  std::vector<TextRow> numbers;
  std::int64_t line = 1;
  while (!text.empty()) {
    const size_t size = std::min(text.find_first_of("[](), \t\n"), text.size());
    if (size > 0) {
      numbers.push_back({line, {std::string(text.substr(0, size))}});
      groups.back().line = line;
      groups.back().cells.push_back(numbers.back().cells.front());
    } else if (text.front() == '\n') {
      ++line;
    } else if ((text.front() == ']' || text.front() == ')') && !groups.back().cells.empty()) {
      groups.emplace_back();
    }
    text.remove_prefix(std::max<size_t>(size, 1));
  }
  if (groups.back().cells.empty()) groups.pop_back();
  return groups.size() > 1 ? groups : numbers;
}

}  // namespace

std::vector<TextRow> split_text_table(std::string_view text) {
  static const RE2 kPrintedList(R"(\s*[\[(][\s\[(]*\d)");
  static const RE2 kExcelHint("\"?sep=([,;|\t])\"?\n");
  std::string lines = replace_all(replace_all(text, "\r\n", "\n"), "\r", "\n");
  for (const std::string_view space : {"\u00a0", "\u202f"}) lines = replace_all(lines, space, " ");
  // DOS marks the end so.
  if (lines.ends_with('\x1a')) lines.pop_back();
  re2::StringPiece head(lines);
  if (RE2::Consume(&head, kPrintedList)) return split_printed_list(lines);

  std::string hinted;
  if (RE2::Consume(&head, kExcelHint, &hinted)) lines.erase(0, lines.find('\n'));
  RowSplitter splitter(lines, hinted.empty() ? sniff_separator(lines) : hinted.front());
  std::vector<TextRow> rows = splitter.rows(SIZE_MAX);
  if (const std::int64_t line = splitter.unclosed_quote_line(); line > 0) {
    throw Error("line {} opens a quote that never closes. Close it, or remove it.", line);
  }
  return rows;
}

}  // namespace opscope
