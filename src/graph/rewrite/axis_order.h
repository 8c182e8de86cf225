#pragma once

#include <optional>

#include "graph/graph.h"
#include "graph/layout_ops.h"

namespace opscope::graph {

// How a tensor is stored: its axis `i` is the model's axis `order[i]`. The model's own order is
// always empty, never 0, 1, 2..., so that equal orders compare equal. An order that is longer than
// the tensor's rank counts leading axes of size 1, as broadcasting does.
using AxisOrder = Numbers;

// The model's own order, for a rank that has no channels to move.
AxisOrder usual_order(Layout target, int rank);

// 0, 1, 2... for the model's own order.
Numbers all_axes(const AxisOrder& order, size_t rank);
// The reverse: empty if they are in order.
AxisOrder as_order(Numbers axes);

// Where each of the model's axes is stored.
Numbers places_in(const AxisOrder& order, size_t rank);
// The Transpose that leads from one order to the other.
Numbers permutation_between(const AxisOrder& from, const AxisOrder& to, size_t rank);

// Takes whole rows of `width` numbers.
Numbers pick_rows(const Numbers& numbers, const Numbers& rows, size_t width = 1);

// Whether that Transpose moves only axes of size 1, and so no data.
bool moves_no_elements(const Numbers& sizes, const AxisOrder& from, const AxisOrder& to);

// `axes` count from 0.
AxisOrder without_axes(const AxisOrder& order, size_t rank, const Numbers& axes);
// With a new axis at the model's place `axis`: `preferred`, if the others then keep their order.
AxisOrder with_axis(const AxisOrder& order, size_t rank, std::int64_t axis,
                    const AxisOrder& preferred);

// The order in which a Reshape of the stored tensor leaves its result: `preferred`, if that is
// one. Nothing if it joins axes that are not stored side by side, or might.
std::optional<AxisOrder> order_after_reshape(const Numbers& before, const AxisOrder& order,
                                             const Numbers& after, const AxisOrder& preferred);

}  // namespace opscope::graph
