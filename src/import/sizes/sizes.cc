#include "import/sizes/sizes.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <optional>
#include <span>

#include "base/error.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/sizes/text_table.h"

namespace opscope {
namespace {

// Some twenty million lines. More sizes than that tell nothing new.
constexpr size_t kLargestSizeFile = size_t{256} << 20;
// Sums of these over any file that fits stay within 64 bits.
constexpr double kLargestSize = 1e10;
constexpr size_t kRowsToJudgeBy = 200;
constexpr int kWidestQuote = 40;

std::string_view cell_at(const TextRow& row, size_t column) {
  return column < row.cells.size() ? std::string_view(row.cells[column]) : std::string_view();
}

bool is_missing_size(std::string_view cell) {
  return equals_any(to_lower(cell), {"", "na", "n/a", "#n/a", "nan", "null", "none", "-"});
}

// As typed, or as a spreadsheet or NumPy writes it: 1024, 1,024, 1 024, 1024.0, 1024,0, 1.024e+03.
std::optional<double> number_in_cell(std::string_view cell) {
  static const RE2 kThousands(R"([1-9]\d{0,2}([,' ]\d{3})+(\.\d+)?)");
  if (const auto plain = parse_number<std::int64_t>(cell)) return static_cast<double>(*plain);
  if (cell.starts_with('+') || cell.starts_with('\'')) cell.remove_prefix(1);
  std::string text(cell);
  if (RE2::FullMatch(text, kThousands)) {
    std::erase_if(text, [](char c) { return !is_digit(c) && c != '.'; });
  }
  std::ranges::replace(text, ',', '.');
  const auto number = parse_number<double>(text);
  return number && std::isfinite(*number) ? number : std::nullopt;
}

bool has_number(const TextRow& row) {
  return std::ranges::any_of(row.cells,
                             [](const auto& cell) { return number_in_cell(cell).has_value(); });
}

// The numbers of "480x640" or "(480, 640)"; none for any other cell.
std::vector<std::string> parts_of_shape(std::string_view cell) {
  static const RE2 kShape(R"(\d+( ?[xX×] ?\d+)+|[\[(]\d+(, ?\d+)*,?[\])])");
  static const RE2 kNumber(R"((\d+))");
  std::vector<std::string> parts;
  if (std::ranges::all_of(cell, is_digit) || !RE2::FullMatch(cell, kShape)) return parts;
  re2::StringPiece rest(cell.data(), cell.size());
  for (std::string part; RE2::FindAndConsume(&rest, kNumber, &part);) parts.push_back(part);
  constexpr size_t kHighestRank = 32;
  if (parts.size() > kHighestRank) parts.clear();
  return parts;
}

// Gives each number of a shape a column of its own, under its heading.
void spread_shapes(std::vector<TextRow>& rows) {
  bool is_first = true;
  for (size_t row = 0; row < rows.size(); ++row) {
    std::vector<std::string>& cells = rows[row].cells;
    std::vector<std::string>* header =
        is_first && row > 0 && !has_number(rows[row - 1]) ? &rows[row - 1].cells : nullptr;
    std::vector<std::string> spread;
    std::vector<std::string> headings;
    for (size_t column = 0; column < cells.size(); ++column) {
      std::vector<std::string> parts = parts_of_shape(cells[column]);
      is_first = is_first && parts.empty();
      if (parts.empty()) parts.push_back(std::move(cells[column]));
      if (header != nullptr && column < header->size()) {
        headings.insert(headings.end(), parts.size(), (*header)[column]);
      }
      std::ranges::move(parts, std::back_inserter(spread));
    }
    if (header != nullptr && !is_first) {
      const auto used = std::min(std::ssize(cells), std::ssize(*header));
      headings.insert(headings.end(), header->begin() + used, header->end());
      *header = std::move(headings);
    }
    cells = std::move(spread);
  }
}

enum class Heading : std::uint8_t { kUnknown, kHeight, kWidth, kLength, kCount, kNoSize };

// Goes by its words: "Image Height (px)", "seq_len", "numTokens".
Heading meaning_of_heading(std::string_view heading) {
  std::string spaced = " ";
  for (size_t i = 0; i < heading.size(); ++i) {
    if (i > 0 && is_upper(heading[i]) && is_lower(heading[i - 1])) spaced += ' ';
    spaced += is_word(heading[i]) && heading[i] != '_' ? heading[i] : ' ';
  }
  const std::string words = to_lower(spaced + " ");
  if (contains_any(words, {" height ", " h ", " rows "})) return Heading::kHeight;
  if (contains_any(words, {" width ", " w ", " cols "})) return Heading::kWidth;
  if (equals_any(trim(words), {"count", "counts", "frequency", "freq", "occurrences"})) {
    return Heading::kCount;
  }
  if (trim(words).empty() && heading.size() <= 1) return Heading::kNoSize;
  if (contains_any(words, {" id ", " idx ", " index ", " unnamed ", " label ", " class ", " file ",
                           " bytes ", " batch ", " channels "})) {
    return Heading::kNoSize;
  }
  const bool is_length = contains_any(
      words, {" length ", " lengths ", " len ", " size ", " sizes ", " tokens ", " frames "});
  return is_length ? Heading::kLength : Heading::kUnknown;
}

bool names_a_size(const TextRow& row) {
  return std::ranges::any_of(row.cells, [](const std::string& cell) {
    const Heading meaning = meaning_of_heading(cell);
    return meaning >= Heading::kHeight && meaning <= Heading::kLength;
  });
}

class SizeTable {
 public:
  explicit SizeTable(std::vector<TextRow> rows) : rows_(std::move(rows)) {
    spread_shapes(rows_);
    const auto first = std::ranges::find_if(
        rows_, [&](const TextRow& row) { return has_number(row) && !is_title(row); });
    if (first == rows_.end()) throw Error("it holds no sizes. Give one whole number a line.");
    data_ = std::span(first, rows_.end());
    // A row of units, or a first row with no valid size, can follow the header.
    auto header =
        std::ranges::find_if(std::make_reverse_iterator(first), rows_.rend(), names_a_size);
    if (header == rows_.rend() || header->cells.size() < first->cells.size())
      header = std::make_reverse_iterator(first);
    if (header != rows_.rend() && (header->cells.size() > 1 || first->cells.size() <= 2)) {
      header_ = *header;
      if (header_.cells.size() == 1) data_ = std::span(header.base(), rows_.end());
    }
    // pandas heads unnamed columns with their numbers, and its index with nothing.
    if (first == rows_.begin() && data_.size() > 1 && cell_at(*first, 0).empty() &&
        cell_at(*first, 1) == "0") {
      header_ = *first;
      data_ = data_.subspan(1);
    }
    const auto titles = std::ssize(rows_) - std::ssize(data_) - (header_.cells.empty() ? 0 : 1);
    if (titles > 0) {
      const TextRow& title = rows_[rows_.front().line == header_.line ? 1 : 0];
      warn("title-skipped", titles, title.line, "above the first sizes");
    }
  }

  SizeFile read(std::string_view asked) && {
    const std::vector<size_t> columns = asked.empty() ? guess_columns() : find_columns(asked);
    std::optional<size_t> counts;
    for (size_t column = 0; column < header_.cells.size(); ++column) {
      if (heading(column) == Heading::kCount && std::ranges::count(columns, column) == 0) {
        counts = column;
      }
    }
    file_.dimensions = static_cast<int>(columns.size());
    if (!header_.cells.empty() || data_.front().cells.size() > 1) {
      file_.columns = name_columns(columns, " by ");
    }
    if (counts) file_.columns += ", counted by " + name_columns({*counts}, "");
    for (const size_t column : columns) refuse_points_for_thousands(column);
    add_rows(columns, counts);
    if (file_.counts.empty()) {
      throw Error("no row has a size above zero in {}.", name_columns(columns, " and "));
    }
    return std::move(file_);
  }

 private:
  // "Exported;2024" is no data if a header follows.
  bool is_title(const TextRow& row) const {
    constexpr std::ptrdiff_t kMostTitleRows = 5;
    const auto index = &row - rows_.data();
    if (index >= kMostTitleRows || number_in_cell(row.cells.front())) return false;
    const auto end = rows_.begin() + std::min(kMostTitleRows + 1, std::ssize(rows_) - 1);
    return std::any_of(std::min(rows_.begin() + index + 1, end), end, [](const TextRow& later) {
      return !has_number(later) && !is_missing_size(later.cells.back()) && names_a_size(later);
    });
  }

  Heading heading(size_t column) const {
    return column < header_.cells.size() ? meaning_of_heading(header_.cells[column])
                                         : Heading::kUnknown;
  }

  void warn(std::string id, std::int64_t count, std::int64_t line, std::string_view what) {
    file_.warnings.push_back(
        {std::move(id),
         fmt::format("skipped {} {}, from line {}.", count_of(count, "row"), what, line), count});
  }

  std::string name_columns(const std::vector<size_t>& columns, std::string_view between) const {
    std::vector<std::string> names;
    for (const size_t column : columns) {
      const std::string_view name = cell_at(header_, column);
      const bool tells = !name.empty() && std::ranges::count(header_.cells, name) == 1;
      names.push_back(tells ? elide(printable(to_valid_utf8(name)), kWidestQuote)
                            : fmt::format("column {}", column + 1));
    }
    return join(names, between);
  }

  std::span<const TextRow> sample() const {
    return data_.first(std::min(data_.size(), kRowsToJudgeBy));
  }

  std::vector<size_t> numeric_columns() const {
    size_t width = 0;
    for (const TextRow& row : sample()) width = std::max(width, row.cells.size());
    std::vector<size_t> columns;
    for (size_t column = 0; column < width; ++column) {
      std::int64_t balance = 0;
      for (const TextRow& row : sample()) {
        const std::string_view cell = cell_at(row, column);
        if (!is_missing_size(cell)) balance += number_in_cell(cell) ? 2 : -1;
      }
      if (balance > 0) columns.push_back(column);
    }
    return columns;
  }

  // Whether each row holds the one before plus `step`.
  bool advances_by(size_t column, double step) const {
    const auto first = number_in_cell(cell_at(data_.front(), column));
    for (size_t row = 0; row < data_.size(); ++row) {
      const double expected = first.value_or(0) + step * static_cast<double>(row);
      if (number_in_cell(cell_at(data_[row], column)) != expected) return false;
    }
    return data_.size() > 2 && (step == 0 || first <= 1);
  }

  std::vector<size_t> guess_columns() const {
    std::vector<size_t> columns = numeric_columns();
    const auto headed = [&](Heading meaning) {
      std::vector<size_t> found;
      for (size_t column = 0; column < header_.cells.size(); ++column) {
        if (heading(column) == meaning) found.push_back(column);
      }
      return found;
    };
    const std::vector<size_t> heights = headed(Heading::kHeight);
    const std::vector<size_t> widths = headed(Heading::kWidth);
    if (heights.size() == 1 && widths.size() == 1) return {heights.front(), widths.front()};
    const auto drop = [&](auto is_no_size) {
      if (!std::ranges::all_of(columns, is_no_size)) std::erase_if(columns, is_no_size);
    };
    drop([&](size_t column) { return heading(column) >= Heading::kCount; });
    drop([&](size_t column) { return heading(column) == Heading::kUnknown; });
    drop([&](size_t column) { return column == 0 && advances_by(column, 1); });
    if (columns.size() > 2) drop([&](size_t column) { return advances_by(column, 0); });
    if (columns.empty()) throw Error("it has no column of numbers. Give one whole number a line.");
    if (columns.size() <= 2) return columns;
    constexpr size_t kColumnsListed = 8;
    columns.resize(std::min(columns.size(), kColumnsListed));
    throw Error("several columns could be sizes: {}. Pick one or two with --columns.",
                name_columns(columns, ", "));
  }

  std::vector<size_t> find_columns(std::string_view asked) const {
    std::vector<size_t> columns;
    for (const std::string_view part : split(asked, ",")) {
      const std::string name = to_lower(trim(part));
      const size_t known = columns.size();
      for (size_t column = 0; column < header_.cells.size(); ++column) {
        if (to_lower(header_.cells[column]) == name) columns.push_back(column);
      }
      if (columns.size() > known) continue;
      const size_t number = parse_number<size_t>(name).value_or(0);
      if (number == 0 || number > std::max(header_.cells.size(), data_.front().cells.size())) {
        throw Error("it has no column \"{}\". Give a number from 1 to {}{}.", trim(part),
                    data_.front().cells.size(),
                    header_.cells.empty() ? "" : ", or one of " + join(header_.cells, ", "));
      }
      columns.push_back(number - 1);
    }
    if (columns.size() > 2) throw Error("--columns takes one or two, not {}.", columns.size());
    return columns;
  }

  // "2.000" is two thousand in much of the world, unless every size is written with decimals.
  void refuse_points_for_thousands(size_t column) const {
    static const RE2 kAmbiguous(R"([1-9]\d{0,2}\.000)");
    const auto is_bare = [&](const TextRow& row) {
      return parse_number<std::int64_t>(cell_at(row, column)).has_value();
    };
    const auto row = std::ranges::find_if(data_, [&](const TextRow& each) {
      const std::string_view cell = cell_at(each, column);
      return cell.ends_with(".000") && RE2::FullMatch(cell, kAmbiguous);
    });
    if (row == data_.end() || std::ranges::none_of(data_, is_bare)) return;
    throw Error("line {} has \"{}\", which can be read in two ways. Save it without separators.",
                row->line, cell_at(*row, column));
  }

  // Zero when it is missing.
  static std::int64_t whole_number(const TextRow& row, size_t column) {
    const std::string_view cell = cell_at(row, column);
    const std::optional<double> number = number_in_cell(cell);
    if (!number && is_missing_size(cell)) return 0;
    if (number && *number >= 0 && *number <= kLargestSize && *number == std::floor(*number)) {
      return static_cast<std::int64_t>(*number);
    }
    throw Error(
        "line {} has \"{}\" where a size should be. Sizes are whole numbers of elements, such as "
        "1024; --columns picks their column.",
        row.line, elide(printable(to_valid_utf8(cell)), kWidestQuote));
  }

  bool is_no_sample(const TextRow& row) const {
    const auto label = std::ranges::find_if_not(row.cells, &std::string::empty);
    return row.cells == header_.cells ||
           (&row == &data_.back() &&
            equals_any(before_first(to_lower(*label), ":"), {"total", "sum", "mean", "average"}));
  }

  void add_rows(const std::vector<size_t>& columns, std::optional<size_t> counts) {
    FaultCount empty;
    FaultCount other;
    for (const TextRow& row : data_) {
      if (is_no_sample(row)) {
        other.add(row.line);
        continue;
      }
      const std::array size{whole_number(row, columns.front()),
                            columns.size() > 1 ? whole_number(row, columns.back()) : 1};
      const std::int64_t count = counts ? whole_number(row, *counts) : 1;
      if (size[0] == 0 || size[1] == 0) {
        empty.add(row.line);
      } else if (count > 0) {
        file_.counts[size] += count;
      }
    }
    const auto report = [&](std::string id, const FaultCount& rows, std::string_view what) {
      if (rows.count == 0) return;
      warn(std::move(id), rows.count, static_cast<std::int64_t>(rows.first_offset), what);
    };
    report("size-missing", empty, "with a missing or zero size");
    report("row-skipped", other, "of totals or repeated headings");
  }

  std::vector<TextRow> rows_;
  std::span<const TextRow> data_;
  TextRow header_;
  SizeFile file_;
};

// "3, 4, 5" on one line is a list.
std::vector<TextRow> one_size_a_row(std::vector<TextRow> rows) {
  if (rows.size() != 1 || rows.front().cells.size() <= 2) return rows;
  std::vector<TextRow> list;
  for (std::string& cell : rows.front().cells)
    list.push_back({rows.front().line, {std::move(cell)}});
  std::erase_if(list, [](const TextRow& row) { return row.cells.front().empty(); });
  return list;
}

}  // namespace

SizeFile parse_size_file(std::string_view text, std::string_view columns) {
  if (text.find('\0') != std::string_view::npos) {
    throw Error("it is not text. Save a spreadsheet as CSV, and an array with numpy.savetxt.");
  }
  return SizeTable(one_size_a_row(split_text_table(text))).read(columns);
}

SizeFile read_size_file(const std::string& path, std::string_view columns) {
  const std::string name = path == "-" ? "standard input" : path;
  try {
    const std::unique_ptr<Stream> stream = decode(open_file(expand_home(path)));
    const std::string text = stream->read_all(kLargestSizeFile);
    if (const std::string damage = stream->damage(); !damage.empty()) throw Error(damage + ".");
    SizeFile file = parse_size_file(text, columns);
    for (Warning& warning : file.warnings) warning.message = name + ": " + warning.message;
    return file;
  } catch (const Error& error) {
    const std::string_view cause = error.what();
    throw Error("cannot read sizes from {}: {}{}", printable(name), cause,
                cause.ends_with('.') ? "" : ".");
  }
}

}  // namespace opscope
