#include "graph/rewrite/rewrite.h"

#include <gmock/gmock.h>

#include <algorithm>
#include <numeric>
#include <random>

#include "graph/assemble.h"
#include "import/graphs/graph_formats.h"
#include "import/graphs/graph_messages.h"
#include "import/graphs/graph_writer.h"
#include "support/test_graph.h"

namespace opscope::graph {
namespace {

// Calls `visit` with every setting of the switches that are not fixed.
template <class Visit>
void for_each_setting(SwitchId switches, Visit visit) {
  for (std::uint32_t bits = 0; bits < 1U << (switches - 2); ++bits) {
    std::vector<bool> is_on{false, true};
    for (SwitchId id = 2; id < switches; ++id) is_on.push_back((bits >> (id - 2) & 1) != 0);
    visit(is_on);
  }
}

TEST(MinCut, FindsTheCheapestSettingWithTheFewestOn) {
  constexpr SwitchId kSwitches = 9;
  for (unsigned seed = 0; seed < 200; ++seed) {
    std::mt19937 random(seed);
    std::vector<Penalty> penalties(random() % 16);
    for (Penalty& penalty : penalties) {
      penalty.cost = random() % 6;
      for (std::vector<SwitchId>* side : {&penalty.any_on, &penalty.any_off}) {
        for (size_t n = random() % 4; n > 0; --n) side->push_back(random() % kSwitches);
      }
    }
    const auto rank_of = [&](const std::vector<bool>& is_on) {
      const auto on = [&](SwitchId id) { return is_on[id]; };
      std::int64_t cost = 0;
      for (const Penalty& penalty : penalties) {
        if (std::ranges::any_of(penalty.any_on, on) && !std::ranges::all_of(penalty.any_off, on))
          cost += static_cast<std::int64_t>(penalty.cost);
      }
      return std::pair(cost, std::ranges::count(is_on, true));
    };
    auto best = rank_of({false, true, false, false, false, false, false, false, false});
    for_each_setting(kSwitches, [&](const auto& is_on) { best = std::min(best, rank_of(is_on)); });

    EXPECT_EQ(rank_of(cheapest_setting(kSwitches, penalties)), best) << "seed " << seed;
  }
}

// The model's index of each element, as the elements are stored.
Numbers stored_elements(const Numbers& sizes, const AxisOrder& order) {
  Numbers elements{0};
  for (const std::int64_t axis : all_axes(order, sizes.size())) {
    const std::int64_t stride =
        std::accumulate(sizes.begin() + axis + 1, sizes.end(), std::int64_t{1}, std::multiplies());
    Numbers longer;
    for (const std::int64_t element : elements) {
      for (std::int64_t i = 0; i < sizes[axis]; ++i) longer.push_back(element + i * stride);
    }
    elements = std::move(longer);
  }
  return elements;
}

TEST(AxisOrder, AfterAReshapeHoldsTheElementsWhereTheyWere) {
  int carried = 0;
  for (unsigned seed = 0; seed < 2000; ++seed) {
    std::mt19937 random(seed);
    Numbers before(1 + random() % 4, 1);
    Numbers after(1 + random() % 5, 1);
    for (const int factor : {2, 2, 3, 2}) {
      before[random() % before.size()] *= factor;
      after[random() % after.size()] *= factor;
    }
    Numbers axes = all_axes({}, before.size());
    std::ranges::shuffle(axes, random);
    // What holds with a size unknown must hold for the size that it turns out to have.
    Numbers known_before = before;
    Numbers known_after = after;
    if (seed % 2 == 0) {
      known_before[random() % before.size()] = known_after[random() % after.size()] =
          kUnknownNumber;
    }

    const auto order =
        order_after_reshape(known_before, as_order(axes), known_after,
                            usual_order(Layout::kChannelsFirst, static_cast<int>(after.size())));

    if (!order) continue;
    carried += order->empty() ? 0 : 1;
    EXPECT_EQ(stored_elements(before, as_order(axes)), stored_elements(after, *order)) << seed;
  }
  EXPECT_GT(carried, 100);
}

TEST(AxisOrder, DoesNotOutlastAFlatten) {
  EXPECT_EQ(order_after_reshape({2, 7, 7, 16}, {0, 3, 1, 2}, {2, 784}, {}), std::nullopt);
  EXPECT_EQ(order_after_reshape({2, 1, 1, 16}, {0, 3, 1, 2}, {2, 16}, {}), AxisOrder());
}

std::string vector_text(std::string_view name, std::string_view values) {
  return node_text(name, "Const", {},
                   fmt::format("attr {{ key: 'value' value {{ tensor {{ dtype: DT_INT32 "
                               "tensor_shape {{ dim {{ size: {} }} }} int_val: [{}] }} }} }}",
                               std::ranges::count(values, ',') + 1, values));
}

// Convolutions, ops that cannot be converted, and ops that can, which change a tensor's size.
std::string random_network(std::mt19937& random) {
  std::string text = placeholder_text("t0", {2, 6, 6, 4}) +
                     placeholder_text("filter", {3, 3, 4, 4}) + vector_text("twice", "2, 1, 1, 1") +
                     vector_text("zeros", "0, 0, 0, 0") + vector_text("first", "1, -1, -1, -1") +
                     vector_text("batch", "0") + vector_text("swap", "0, 2, 1, 3");
  for (size_t i = 1; i < 10; ++i) {
    const std::string name = fmt::format("t{}", i);
    const std::string a = fmt::format("t{}", i - 1 - random() % std::min<size_t>(i, 2));
    const std::string b = fmt::format("t{}", random() % i);
    const std::string choices[] = {
        conv_text(name, a),
        conv_text(name, a),
        node_text(name, "Mystery", {a, b}),
        node_text(name, "LRN", {a}),
        node_text(name, "Relu", {a}),
        node_text(name, "Tile", {a, "twice"}),
        node_text(name, "Slice", {a, "zeros", "first"}),
        node_text(name, "ConcatV2", {a, b, "batch"}),
        node_text(name, "Transpose", {a, "swap"}),
    };
    const std::string& choice = choices[random() % std::size(choices)];
    // An op with no rule has no shape either, so it ends a branch.
    text += contains(choice, "Mystery")
                ? replace_all(choice, "name: '", "name: 'end_") + node_text(name, "Softsign", {a})
                : choice;
  }
  return text;
}

// Reads the graph as it was written, and so knows nothing of how it was chosen.
std::int64_t bytes_transposed_in(const std::string& graph_def) {
  const Graph graph = assemble(decode_graph_def(graph_def), {});
  const TensorTypes types(graph);
  std::int64_t bytes = 0;
  for (const GraphNode& node : graph.nodes) {
    if (node.type == "Transpose") bytes += types[node.inputs.front()].bytes().value();
  }
  return bytes;
}

TEST(Rewrite, BlocksOfChannelsEndARegion) {
  const auto bytes_with_blocks = [](std::string_view blocks) {
    const std::string given = encode_whole_graph_def(
        placeholder_text("x", {2, 6, 6, 4}) + placeholder_text("filter", {3, 3, 4, 4}) +
        vector_text("blocks", blocks) +
        node_text("zeros", "Const", {},
                  "attr { key: 'value' value { tensor { dtype: DT_INT32 tensor_shape { dim { size: "
                  "3 } dim { size: 2 } } int_val: 0 } } }") +
        conv_text("first", "x") + node_text("cut", "SpaceToBatchND", {"first", "blocks", "zeros"}) +
        node_text("joined", "BatchToSpaceND", {"cut", "blocks", "zeros"}) +
        conv_text("second", "joined"));
    const auto plan = RewritePlan::of(decode_graph_def(given), {}, parse_gpu("P100"), {});
    const auto is_on = cheapest_setting(plan.choice.switches, plan.choice.penalties);
    return bytes_transposed_in(encode_edited_graph(given, rewrite_with(plan, is_on).edit));
  };
  constexpr std::int64_t kTensorBytes = std::int64_t{2} * 6 * 6 * 4 * 4;

  EXPECT_EQ(bytes_with_blocks("2, 2, 1"), 2 * kTensorBytes);
  // In NCHW, the batch between the two would be numbered otherwise.
  EXPECT_EQ(bytes_with_blocks("2, 2, 2"), 4 * kTensorBytes);
}

TEST(Rewrite, TransposesAsFewBytesAsAnyChoiceOfOps) {
  int with_a_choice = 0;
  for (unsigned seed = 0; seed < 40; ++seed) {
    std::mt19937 random(seed);
    const std::string given = encode_whole_graph_def(random_network(random));
    const auto plan = RewritePlan::of(decode_graph_def(given), {}, parse_gpu("P100"), {});
    const auto bytes_with = [&](const std::vector<bool>& is_on) {
      return bytes_transposed_in(encode_edited_graph(given, rewrite_with(plan, is_on).edit));
    };
    if (plan.choice.switches > 9) continue;
    std::vector<std::int64_t> all;
    for_each_setting(plan.choice.switches,
                     [&](const auto& is_on) { all.push_back(bytes_with(is_on)); });

    const std::int64_t chosen =
        bytes_with(cheapest_setting(plan.choice.switches, plan.choice.penalties));

    EXPECT_EQ(chosen, std::ranges::min(all)) << "seed " << seed;
    with_a_choice += chosen < std::min(all.front(), all.back()) ? 1 : 0;
  }
  // Neither converting nothing nor converting everything would have done.
  EXPECT_GE(with_a_choice, 5);
}

}  // namespace
}  // namespace opscope::graph
