#include "app/cli/python/packed_table.h"

#include <algorithm>
#include <bit>
#include <cmath>
#include <cstring>

namespace opscope {
namespace {

// Past this, a double no longer holds every whole number.
constexpr std::int64_t kLargestExactInteger = std::int64_t{1} << 53;

bool is_measure(Unit unit) {
  return unit == Unit::kNumber || unit == Unit::kMicroseconds || unit == Unit::kShare;
}

static_assert(std::endian::native == std::endian::little);
constexpr size_t kWidest = sizeof(std::int64_t);

std::int64_t cut_to(size_t width, std::int64_t value) {
  const size_t spare_bits = 8 * (kWidest - width);
  return value << spare_bits >> spare_bits;
}

}  // namespace

// Each is written and read as eight bytes, of which the next one's overwrite the spare.
void NarrowIntegers::push(std::int64_t value) {
  while (cut_to(width_, value) != value) widen_to(2 * width_);
  if (size_ == capacity_) move_to((4 * capacity_) + 1, width_);
  std::memcpy(&bytes_[size_++ * width_], &value, kWidest);
}

std::int64_t NarrowIntegers::operator[](size_t index) const {
  std::int64_t value = 0;
  std::memcpy(&value, &bytes_[index * width_], kWidest);
  return cut_to(width_, value);
}

void NarrowIntegers::widen_to(size_t width) {
  if (width > width_) move_to(capacity_, width);
}

void NarrowIntegers::move_to(size_t capacity, size_t width) {
  auto moved = std::make_unique_for_overwrite<char[]>((capacity * width) + kWidest);
  for (size_t i = 0; i < size_; ++i) {
    const std::int64_t value = (*this)[i];
    std::memcpy(&moved[i * width], &value, kWidest);
  }
  bytes_ = std::move(moved);
  capacity_ = capacity;
  width_ = width;
}

void PackedTable::PackedColumn::list_tags() {
  tags.resize(values.size(), static_cast<Tag>(std::countr_zero(tags_seen)));
}

void PackedTable::PackedColumn::push(Tag tag, std::int64_t value) {
  const unsigned bit = 1U << static_cast<unsigned>(tag);
  if ((tags_seen | bit) != bit) {
    if (tags.empty()) list_tags();
    tags.push_back(tag);
  }
  values.push(value);
  tags_seen |= bit;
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
  list_tags();
  PackedColumn reals{.column = column};
  for (size_t i = 0; i < tags.size(); ++i) {
    if (tags[i] != Tag::kInteger) {
      reals.push(tags[i], values[i]);
    } else if (-kLargestExactInteger <= values[i] && values[i] <= kLargestExactInteger) {
      reals(static_cast<double>(values[i]));
    } else {
      return;
    }
  }
  *this = std::move(reals);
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

[[gnu::flatten]] bool PackedTable::add(std::span<const sql::Value> row) {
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
    if (packed.has(Tag::kReal) || packed.kind() == "real") packed.values.widen_to(kWidest);
    json.begin_object().key("name").string(packed.column.name).key("kind").string(packed.kind());
    json.key("width").integer(static_cast<std::int64_t>(packed.values.width()));
    json.key("texts").begin_array();
    for (StringId id = 0; id < packed.texts.size(); ++id) json.string(packed.texts[id]);
    json.end_array().end_object();
  }
  json.end_array().end_object();
}

void PackedTable::send(const ParentChannel& channel) {
  for (PackedColumn& packed : columns_) {
    const bool needs_tags = packed.has(Tag::kNull) || packed.kind() == "mixed";
    if (needs_tags) packed.list_tags();
    channel.send(packed.values.bytes());
    channel.send(
        {reinterpret_cast<const char*>(packed.tags.data()), needs_tags ? packed.tags.size() : 0});
    // The parent's copy grows as ours shrinks.
    packed = {};
  }
}

}  // namespace opscope
