#pragma once

#include <optional>
#include <vector>

#include "graph/rewrite/axis_order.h"
#include "graph/rewrite/graph_edit.h"
#include "graph/shapes.h"

// How each node could do the same work on tensors that are stored in another order.
namespace opscope::graph {

// One of a node's inputs or outputs, as the recast node has it.
struct Reordered {
  std::uint32_t index = 0;
  AxisOrder order;  // Never the model's own: those are left out.
  DataType dtype = DataType::kUnknown;
};

// A change to an input that holds sizes, paddings or axes.
struct IndexEdit {
  enum class Kind : std::uint8_t {
    kPickRows,  // It becomes the rows that `table` names...
    kMapAxes,   // ...or each axis in it becomes `table[axis]`.
  };

  Kind kind = Kind::kPickRows;
  std::uint32_t slot = 0;
  Numbers table;
  // Rows of `filler` that are appended before picking.
  std::int64_t added_rows = 0;
  std::int64_t filler = 0;
  std::int64_t row_width = 1;
};

struct Recast {
  enum class Kind : std::uint8_t {
    kOptional,
    // TensorFlow's own optimizer would convert it when the graph is loaded, so it has to be.
    kRequired,
    // The model's Transpose into or out of the target layout, which becomes an Identity.
    kDissolves,
    // Any other Transpose. Its input and its output are chosen apart.
    kTransposes,
    // It takes its inputs however they are stored, and is no part of the choice.
    kTakesAnyOrder,
    // The same, but each output is the shape of that input as it is stored.
    kGivesShapes,
  };

  Kind kind = Kind::kOptional;
  std::vector<Reordered> inputs;
  std::vector<Reordered> outputs;
  std::vector<IndexEdit> edits;
  NewAttributes attributes;
  // Whether its order comes from a convolution or the like upstream, and is not just the usual.
  bool is_rooted = false;

  bool follows_its_inputs() const { return kind >= Kind::kTakesAnyOrder; }
  // Null if that one is as the model has it.
  const Reordered* input(std::uint32_t slot) const;
  const Reordered* output(std::uint32_t port) const;
};

// By node; nothing for one that has to stay as it is.
using Recasts = std::vector<std::optional<Recast>>;

// `types` must be certain. Throws for an image op that contradicts itself.
Recasts find_recasts(const Graph& graph, const TensorTypes& types, Layout target);

// Whether one name stands for all that it gives.
bool has_one_output(const GraphNode& node);

// The type of its sizes and axes.
DataType index_type_of(const GraphNode& node);

}  // namespace opscope::graph
