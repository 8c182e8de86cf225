#include "app/cli/python/packed_table.h"

#include <algorithm>
#include <bit>
#include <cmath>

namespace opscope {
namespace {

// Past this, a double no longer holds every whole number.
constexpr std::int64_t kLargestExactInteger = std::int64_t{1} << 53;

bool is_measure(Unit unit) {
  return unit == Unit::kNumber || unit == Unit::kMicroseconds || unit == Unit::kShare;
}

template <class T>
std::string_view bytes_of_array(const std::vector<T>& items) {
  return {reinterpret_cast<const char*>(items.data()), items.size() * sizeof(T)};
}

}  // namespace

void PackedTable::PackedColumn::push(Tag tag, std::int64_t value) {
  tags.push_back(tag);
  values.push_back(value);
  tags_seen |= 1U << static_cast<unsigned>(tag);
}

void PackedTable::PackedColumn::operator()(double number) {
  if (std::isnan(number)) {
    push(Tag::kNull, 0);
  } else {
    push(Tag::kReal, std::bit_cast<std::int64_t>(number));
  }
}

void PackedTable::PackedColumn::unify_numbers() {
  if (!has(Tag::kInteger) || has(Tag::kText) || !(has(Tag::kReal) || is_measure(column.unit))) {
    return;
  }
  for (size_t i = 0; i < tags.size(); ++i) {
    const bool is_exact = -kLargestExactInteger <= values[i] && values[i] <= kLargestExactInteger;
    if (tags[i] == Tag::kInteger && !is_exact) return;
  }
  tags_seen = 0;
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] == Tag::kInteger) {
      tags[i] = Tag::kReal;
      values[i] = std::bit_cast<std::int64_t>(static_cast<double>(values[i]));
    }
    tags_seen |= 1U << static_cast<unsigned>(tags[i]);
  }
}

std::string_view PackedTable::PackedColumn::kind() const {
  const int kinds = std::popcount(tags_seen) - (has(Tag::kNull) ? 1 : 0);
  if (kinds > 1) return "mixed";
  const bool goes_by_unit = kinds == 0;
  if (has(Tag::kFlag) || (goes_by_unit && column.unit == Unit::kFlag)) return "flag";
  if (has(Tag::kText) || (goes_by_unit && column.unit == Unit::kText)) return "text";
  const bool may_be_real = is_measure(column.unit) || column.unit == Unit::kVaries;
  return has(Tag::kReal) || (goes_by_unit && may_be_real) ? "real" : "integer";
}

void PackedTable::begin(const TableSchema& schema) {
  name_ = schema.name;
  columns_ = std::vector<PackedColumn>(schema.columns.size());
  for (size_t i = 0; i < columns_.size(); ++i) columns_[i].column = schema.columns[i];
}

bool PackedTable::add(std::span<const sql::Value> row) {
  for (size_t i = 0; i < row.size(); ++i) std::visit(columns_[i], row[i]);
  return ++rows_ < most_rows_;
}

void PackedTable::fill_from(const Table& table) {
  begin(table.schema);
  rows_ = std::min(table.rows.size(), most_rows_);
  for (const Row& row : std::span(table.rows).first(rows_)) {
    for (size_t i = 0; i < columns_.size(); ++i) {
      std::visit(columns_[i], i < row.size() ? row[i].value() : Cell::Value());
    }
  }
}

void PackedTable::describe(JsonWriter& json) {
  json.begin_object().key("name").string(name_).key("columns").begin_array();
  for (PackedColumn& packed : columns_) {
    packed.unify_numbers();
    json.begin_object().key("name").string(packed.column.name).key("kind").string(packed.kind());
    json.key("texts").begin_array();
    for (StringId id = 0; id < packed.texts.size(); ++id) json.string(packed.texts[id]);
    json.end_array().end_object();
  }
  json.end_array().end_object();
}

void PackedTable::send(const ParentChannel& channel) {
  for (PackedColumn& packed : columns_) {
    const bool needs_tags = packed.has(Tag::kNull) || packed.kind() == "mixed";
    channel.send(bytes_of_array(packed.values));
    channel.send(needs_tags ? bytes_of_array(packed.tags) : "");
    // The parent's copy grows as ours shrinks.
    packed = {};
  }
}

}  // namespace opscope
