#pragma once

#include <cstdint>
#include <memory>
#include <span>
#include <string_view>
#include <vector>

#include "base/io/parent.h"
#include "base/text/json_writer.h"
#include "base/text/string_pool.h"
#include "result/table.h"
#include "sql/sql.h"

namespace opscope {

// Whole numbers, each in as few bytes as the largest needs. Most columns need one or two.
class NarrowIntegers {
 public:
  void push(std::int64_t value);
  void widen_to(size_t width);

  std::int64_t operator[](size_t index) const;
  size_t size() const { return size_; }
  size_t width() const { return width_; }
  std::string_view bytes() const { return {bytes_.get(), size_ * width_}; }

 private:
  void move_to(size_t capacity, size_t width);

  std::unique_ptr<char[]> bytes_;
  size_t size_ = 0;
  size_t capacity_ = 0;
  size_t width_ = 1;
};

// A table as arrays that NumPy can take as they are. python/opscope/_table.py reads them.
class PackedTable final : public RowSink {
 public:
  explicit PackedTable(size_t most_rows) : most_rows_(most_rows) {}

  void fill_from(const Table& table);

  void begin(const TableSchema& schema) override;
  bool add(std::span<const sql::Value> row) override;

  // Both once, in this order. Each column then gives two messages: its values, and its tags if
  // they differ.
  void describe(JsonWriter& json);
  void send(const ParentChannel& channel);

 private:
  enum class Tag : std::uint8_t { kNull, kFlag, kInteger, kReal, kText };

  struct PackedColumn {
    Column column;
    std::vector<Tag> tags;  // Empty while all are the same.
    NarrowIntegers values;  // A real's bits, or a text's number in `texts`.
    SequencePool texts;
    unsigned tags_seen = 0;

    void push(Tag tag, std::int64_t value);
    void list_tags();
    bool has(Tag tag) const { return ((tags_seen >> static_cast<unsigned>(tag)) & 1U) != 0; }
    void operator()(std::monostate /*null*/) { push(Tag::kNull, 0); }
    void operator()(bool flag) { push(Tag::kFlag, flag ? 1 : 0); }
    void operator()(std::int64_t number) { push(Tag::kInteger, number); }
    void operator()(double number);
    void operator()(std::string_view text) { push(Tag::kText, texts.intern(text)); }

    // Makes whole numbers real where the column has both, or its unit is a measure.
    void unify_numbers();
    std::string_view kind() const;
  };

  size_t most_rows_;
  size_t rows_ = 0;
  std::string name_;
  std::vector<PackedColumn> columns_;
};

}  // namespace opscope
