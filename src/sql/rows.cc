#include "sql/rows.h"

#include <algorithm>
#include <bit>

namespace opscope::sql {
namespace {

// Plans are made before any table is computed, so sizes are guesses. They only need to put the
// events in the outer loop of a join, and these tables, which have indexes, in the inner one.
constexpr double kTypicalRows = 1000;
constexpr double kTypicalMatches = 5;

std::optional<std::uint64_t> hash_of(const Value& value) {
  if (const auto* text = std::get_if<std::string_view>(&value)) return Hash{}(*text);
  // Adding zero makes -0.0 into 0.0.
  if (const auto number = number_in(value)) return std::bit_cast<std::uint64_t>(*number + 0.0);
  return std::nullopt;
}

}  // namespace

class Rows::RowCursor final : public Cursor {
 public:
  explicit RowCursor(Rows& rows) : rows_(rows) {}

  void start(std::span<const Constraint> constraints) override {
    chosen_ = rows_.candidates(constraints);
    at_ = 0;
  }
  bool at_end() const override {
    return at_ >= (chosen_ != nullptr ? chosen_->size() : rows_.count_);
  }
  void next() override { ++at_; }
  Value value(size_t column) override { return rows_.read_(row(), column); }
  std::int64_t row_id() const override { return static_cast<std::int64_t>(row()); }

 private:
  size_t row() const { return chosen_ != nullptr ? (*chosen_)[at_] : at_; }

  Rows& rows_;
  const std::vector<size_t>* chosen_ = nullptr;
  size_t at_ = 0;
};

Rows::Rows(const TableSchema& schema, size_t count, Reader read)
    : count_(count), read_(std::move(read)) {
  for (const Column& column : schema.columns) units_.push_back(column.unit);
}

Rows::Rows(const Table& table)
    : Rows(table.schema, table.rows.size(),
           [&table](size_t row, size_t column) { return value_of(table.rows[row].at(column)); }) {}

Plan Rows::plan(size_t columns, std::span<const Constraint> constraints) {
  Plan plan{.rows = kTypicalRows};
  for (const Constraint& constraint : constraints) {
    plan.uses.push_back(constraint.test == Constraint::Test::kEqual && constraint.column < columns);
    if (plan.uses.back()) plan.rows = kTypicalMatches;
  }
  return plan;
}

std::unique_ptr<Cursor> Rows::open() { return std::make_unique<RowCursor>(*this); }

const std::vector<size_t>* Rows::candidates(std::span<const Constraint> constraints) {
  static const std::vector<size_t> kNoRows;
  // An index repays its making only in a join, which scans again and again.
  if (scans_++ == 0) return nullptr;
  const std::vector<size_t>* fewest = nullptr;
  for (const auto& [column, test, value] : constraints) {
    const std::optional<std::uint64_t> hash = hash_of(value);
    if (!hash) return &kNoRows;
    // SQLite converts between text and numbers before it compares them.
    if (std::holds_alternative<std::string_view>(value) != (units_[column] == Unit::kText))
      continue;
    const Index& index = index_of(column);
    const auto found = index.find(*hash);
    if (found == index.end()) return &kNoRows;
    if (fewest == nullptr || found->second.size() < fewest->size()) fewest = &found->second;
  }
  return fewest;
}

const Rows::Index& Rows::index_of(size_t column) {
  const auto [entry, is_new] = indexes_.try_emplace(column);
  for (size_t row = 0; is_new && row < count_; ++row) {
    if (const auto hash = hash_of(read_(row, column))) entry->second[*hash].push_back(row);
  }
  return entry->second;
}

}  // namespace opscope::sql
