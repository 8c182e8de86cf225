#pragma once

#include <map>
#include <string>
#include <vector>

#include "base/warning.h"
#include "graph/graph.h"
#include "graph/shapes.h"
#include "tune/convolution.h"

// The convolutions that a user asks about.
namespace opscope::tune {

// Layers of one shape, whose data arrives in one layout.
struct Layer {
  Convolution convolution;
  Layout layout = Layout::kNhwc;
  std::string name;  // Of the first, in a graph.
  std::int64_t count = 1;
};

// Flags by name, as typed.
using Flags = std::map<std::string, std::string, std::less<>>;

// "8", "1,8,64", "32:256:32" or a mix. Throws, naming the flag.
Sizes parse_sweep(std::string_view flag, std::string_view text);

// Every combination that batch, size, channels, filters, kernel, stride, padding, dilation, groups,
// dtype, pass and layout describe. One that is impossible is a warning, unless all are.
std::vector<Layer> layers_of_flags(const Flags& flags, std::vector<Warning>& warnings);

// Adds each convolution of the graph to `layers`, or to a warning that says why it is left out.
// `precision` replaces the graph's own.
void add_layers_of_graph(const graph::Graph& graph, const graph::TensorTypes& types,
                         std::optional<Precision> precision, std::vector<Layer>& layers,
                         std::vector<Warning>& warnings);

// "64x28x28x1", in the layer's layout.
std::string input_text(const Layer& layer);
// "valid", "same" or "1+1x0+2".
std::string padding_text(const Convolution& convolution);
// "64x28x28x1 * 5x5x1x6 /2 same", with the filter as TensorFlow holds it.
std::string shape_text(const Layer& layer);
std::string filter_text(const Convolution& convolution);

}  // namespace opscope::tune
