#pragma once

#include <optional>
#include <string>
#include <vector>

#include "graph/regions.h"
#include "result/result.h"

// The tables that `layout` gives alike for a profile and for a graph.
namespace opscope {

struct TransposeRow {
  std::string op;
  std::string source;
  std::string direction;
  std::int64_t count = 0;
  std::optional<WideDuration> total;
  std::optional<double> share;
  std::optional<std::int64_t> bytes;
  std::string shape;
  std::string dtype;
  std::string free_because;
};

// What some transposes cost together, leaving out those that are free.
struct TransposeCost {
  std::int64_t count = 0;
  // Sums of those that are known.
  std::int64_t bytes = 0;
  WideDuration time{};
  double share = 0;
  bool has_all_bytes = true;
  bool has_all_times = true;

  static TransposeCost of(const std::vector<TransposeRow>& rows);
  void add(const TransposeRow& row);

  std::optional<std::int64_t> bytes_if_known() const {
    return has_all_bytes ? std::optional(bytes) : std::nullopt;
  }
  std::optional<WideDuration> time_if_known() const {
    return has_all_times ? std::optional(time) : std::nullopt;
  }
};

struct LayoutSummary {
  bool predicted = false;
  std::string gpu;
  std::string target;   // Of TensorFlow's layout optimizer.
  std::string fastest;  // For this GPU and data type.
  std::string failure;
};

std::vector<TableSchema> layout_schemas();

// Adds the tables, and their views after what the result's layout already holds.
void add_layout_tables(const LayoutSummary& summary, std::vector<TransposeRow> transposes,
                       const graph::RegionMap& regions, Result& result);

// "norm1 and norm2 (LRN)", "a, b and 3 more (Reshape)".
std::string name_breaks(const std::vector<const graph::Break*>& breaks);

}  // namespace opscope
