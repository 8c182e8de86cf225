#pragma once

#include "graph/graph.h"

namespace opscope::graph {

// Where a size is open, the gradient of an elementwise op sums and reshapes in case its operands
// were broadcast. TensorFlow's constant folding, which runs before the layout optimizer, removes
// both when the operands have the same shape. This turns them into identities likewise.
void fold_idle_broadcasts(Graph& graph);

// TensorFlow also drops a chain of reshapes that ends in the shape that it began with. This does
// likewise, and is false if there is none.
bool fold_idle_reshapes(Graph& graph);

}  // namespace opscope::graph
