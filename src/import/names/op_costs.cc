#include "import/names/op_costs.h"

#include <algorithm>
#include <cmath>
#include <set>

#include "import/names/element_bytes.h"
#include "import/names/tensor_types.h"

namespace opscope {
namespace {

struct Arithmetic {
  double multiply_adds = 0;
  double elements = 0;  // Read and written.
};

void set_arithmetic(const Arithmetic& work, const TensorType& operand, LabelSpec& spec) {
  const std::uint8_t width = element_bytes(operand.dtype);
  spec.cost = {.is_matrix_op = true};
  // The width picks the device's peak, and those are for floating-point numbers.
  if (!contains(operand.dtype, "int")) spec.cost.element_bytes = width;
  if (!std::isfinite(work.multiply_adds * work.elements) || work.multiply_adds <= 0) return;
  spec.cost.flops = 2 * work.multiply_adds;
  spec.cost.bytes = work.elements * width;
}

double from_end(const TensorType& type, size_t back) {
  return static_cast<double>(type.dimensions[type.rank() - back]);
}

// Of [..., m, k] and [..., k, n], each either way round.
Arithmetic product(const TensorType& left, const TensorType& right, double k) {
  if (left.rank() < 2 || right.rank() < 2) return {};
  const double left_matrix = from_end(left, 1) * from_end(left, 2);
  const double right_matrix = from_end(right, 1) * from_end(right, 2);
  double batch = 1;
  for (size_t back = 3; back <= std::max(left.rank(), right.rank()); ++back) {
    batch *= std::max(back <= left.rank() ? from_end(left, back) : 1,
                      back <= right.rank() ? from_end(right, back) : 1);
  }
  const double outputs = batch * (left_matrix / k) * (right_matrix / k);
  return {outputs * k, left.elements() + right.elements() + outputs};
}

// With transposition unrecorded, the shared dimension must be the only one that could be.
Arithmetic product_either_way(const TensorType& left, const TensorType& right) {
  if (left.rank() < 2 || right.rank() < 2) return {};
  std::set<double> shared;
  for (const double size : {from_end(left, 1), from_end(left, 2)}) {
    if (size == from_end(right, 1) || size == from_end(right, 2)) shared.insert(size);
  }
  return shared.size() == 1 ? product(left, right, *shared.begin()) : Arithmetic();
}

// Each element of the result takes one filter; `weights` lists the filters first.
Arithmetic convolution(double inputs, const TensorType& weights, double outputs) {
  if (weights.rank() < 3) return {};
  return {outputs * weights.elements() / static_cast<double>(weights.dimensions[0]),
          inputs + weights.elements() + outputs};
}

// aten::convolution(input, weight, bias, stride, padding, dilation, transposed, ...)
Arithmetic pytorch_convolution(const TensorTypes& types, const std::vector<std::string>& values) {
  const TensorType& input = types[0];
  const TensorType& weights = types[1];
  if (values.size() < 7 || values[6] != "False" || weights.rank() < 3 ||
      input.rank() != weights.rank()) {
    return {};
  }
  double outputs = from_end(input, input.rank()) * from_end(weights, weights.rank());
  for (size_t axis = 2; axis < input.rank(); ++axis) {
    std::array<double, 3> settings{};
    for (size_t i = 0; i < settings.size(); ++i) {
      const auto sizes = dimensions_in(values[3 + i]);
      if (!sizes || sizes->empty()) return {};
      settings[i] = static_cast<double>((*sizes)[std::min(axis - 2, sizes->size() - 1)]);
    }
    const auto [stride, padding, dilation] = settings;
    const size_t back = input.rank() - axis;
    const double reach = dilation * (from_end(weights, back) - 1) + 1;
    outputs *= std::floor((from_end(input, back) + 2 * padding - reach) / stride) + 1;
  }
  return convolution(input.elements(), weights, outputs);
}

// aten::convolution_backward(gradient, input, weight, ..., transposed, _, groups, wanted)
Arithmetic pytorch_gradients(const TensorTypes& types, const std::vector<std::string>& values) {
  if (types.size() < 3 || values.size() < 11 || values[7] != "False") return {};
  const std::vector<std::string_view> wanted = split(values[10], ",");
  if (wanted.size() != 3) return {};
  const Arithmetic each = convolution(types[1].elements(), types[2], types[0].elements());
  const double passes =
      (contains(wanted[0], "True") ? 1 : 0) + (contains(wanted[1], "True") ? 1 : 0);
  return {passes * each.multiply_adds, passes * each.elements};
}

// An operand of rank 3 has a matrix for each group. One of rank 2 is cut up among the groups.
Arithmetic grouped_product(const TensorType& left, const TensorType& right) {
  if (left.rank() < 2 || right.rank() < 2) return {};
  if (left.rank() == right.rank()) return product(left, right, from_end(left, 1));
  const double outputs = from_end(left, 2) * from_end(right, 1);
  return {outputs * from_end(left, 1), left.elements() + right.elements() + outputs};
}

struct AttentionOp {
  std::string_view name;
  size_t causal;             // Which of its arguments says so.
  size_t sequence_axis = 2;  // From the end.
};

constexpr AttentionOp kAttentionOps[] = {
    {"aten::_scaled_dot_product_flash_attention", 4},
    {"aten::_scaled_dot_product_flash_attention_for_cpu", 4},
    {"aten::_scaled_dot_product_efficient_attention", 6},
    {"aten::_scaled_dot_product_cudnn_attention", 6},
    {"aten::_scaled_dot_product_flash_attention_backward", 11},
    {"aten::_scaled_dot_product_flash_attention_for_cpu_backward", 7},
    {"aten::_scaled_dot_product_efficient_attention_backward", 11},
    {"aten::_scaled_dot_product_cudnn_attention_backward", 14},
    {"flash_attn::_flash_attn_forward", 5, 3},
};

// The scores and their product with the values. The backward pass makes the scores again, and has
// two gradients for each of the two products.
Arithmetic attention(const AttentionOp& op, const TensorTypes& types,
                     const std::vector<std::string>& values) {
  const size_t first = op.name.ends_with("backward") ? 1 : 0;
  if (types.size() < first + 3 || values.size() <= op.causal ||
      !equals_any(values[op.causal], {"True", "False"}))
    return {};
  const TensorType& query = types[first];
  const TensorType& key = types[first + 1];
  const TensorType& value = types[first + 2];
  // flash-attn's next argument is a window, which leaves out more.
  const bool has_window =
      op.sequence_axis == 3 && (values.size() <= op.causal + 1 || values[op.causal + 1] != "-1");
  if (query.rank() != 4 || key.rank() != 4 || value.rank() != 4 || has_window) return {};
  const double scores = query.elements() / from_end(query, 1) * from_end(key, op.sequence_axis) /
                        (values[op.causal] == "True" ? 2 : 1);
  const double depth = first == 0 ? from_end(query, 1) + from_end(value, 1)
                                  : (3 * from_end(query, 1)) + (2 * from_end(value, 1));
  return {scores * depth,
          ((2 * query.elements()) + key.elements() + value.elements()) * (first == 0 ? 1 : 2)};
}

// Inductor lists each tensor that its kernel reads or writes.
void describe_triton_kernel(const TensorTypes& types, LabelSpec& spec) {
  const bool multiplies = spec.name.starts_with("triton_tem_") && contains(spec.name, "mm") &&
                          !contains_any(spec.name, {"attention", "convolution"});
  for (size_t i = 0; multiplies && i + 2 < types.size(); ++i) {
    const TensorType& left = types[i];
    const TensorType& right = types[i + 1];
    if (left.rank() < 2 || left.rank() != right.rank() || from_end(left, 1) != from_end(right, 2))
      continue;
    set_arithmetic(product(left, right, from_end(left, 1)), left, spec);
    return;
  }
  for (const TensorType& type : types) {
    if (type.rank() > 0) spec.cost.bytes += type.elements() * element_bytes(type.dtype);
  }
}

}  // namespace

void describe_tensorflow_inputs(const Fields& fields, LabelSpec& spec) {
  const TensorTypes types = parse_tensorflow_types(fields[Field::kShape]);
  spec.shapes = describe_types(types);
  const std::string_view type = spec.op_type;
  if (types.size() < 2 || !contains_any(type, {"MatMul", "Conv2D", "Conv3D"})) return;
  Arithmetic work;
  if (contains(type, "MatMul")) {
    work = product_either_way(types[0], types[1]);
  } else if (contains(type, "BackpropInput") && types.size() == 3 && types[1].rank() > 2) {
    // The input's size is not recorded, and so neither are the bytes.
    work = {types[2].elements() * types[1].elements() / from_end(types[1], 1), 0};
  }
  set_arithmetic(work, types[contains(type, "BackpropInput") ? 1 : 0], spec);
}

void describe_pytorch_inputs(const Fields& fields, LabelSpec& spec) {
  const TensorTypes types =
      parse_pytorch_types(fields[Field::kInputDims], fields[Field::kInputTypes]);
  spec.shapes = describe_types(types);
  if (types.size() < 2) return;
  const std::string_view name = spec.name;
  const bool adds = types.size() > 2 && equals_any(name, {"aten::addmm", "aten::baddbmm"});
  const auto* attends = std::ranges::find(kAttentionOps, name, &AttentionOp::name);
  if (attends != std::end(kAttentionOps)) {
    set_arithmetic(attention(*attends, types, parse_strings(fields[Field::kConcreteInputs])),
                   types[0], spec);
  } else if (name.starts_with("triton_")) {
    describe_triton_kernel(types, spec);
  } else if (starts_with_any(name, {"aten::_grouped_mm", "aten::_scaled_grouped_mm"})) {
    set_arithmetic(grouped_product(types[0], types[1]), types[0], spec);
  } else if (contains_any(name, {"attn", "attention", "::mha_"}) && !name.starts_with("aten::") &&
             types[0].rank() >= 3 && spec.kind == Kind::kOp) {
    // The lengths of its sequences are in a tensor, whose values no profile has.
    set_arithmetic({}, types[0], spec);
  } else if (adds || equals_any(name, {"aten::mm", "aten::bmm", "aten::_scaled_mm",
                                       "aten::_scaled_mm_v2"})) {
    const TensorType& left = types[adds ? 1 : 0];
    if (left.rank() < 2) return;
    set_arithmetic(product(left, types[adds ? 2 : 1], from_end(left, 1)), left, spec);
  } else if (name == "aten::convolution" || name == "aten::convolution_backward") {
    const std::vector<std::string> values = parse_strings(fields[Field::kConcreteInputs]);
    const auto work_of = name == "aten::convolution" ? pytorch_convolution : pytorch_gradients;
    set_arithmetic(work_of(types, values), types[0], spec);
  } else if (name == "aten::cudnn_convolution_backward_input" && types.size() > 2) {
    const double multiply_adds = convolution(0, types[2], types[1].elements()).multiply_adds;
    set_arithmetic({multiply_adds, 0}, types[1], spec);
  } else if (name == "aten::cudnn_convolution_backward_weight") {
    set_arithmetic({}, types[1], spec);
  }
}

void describe_onnx_inputs(const Fields& fields, LabelSpec& spec) {
  const TensorTypes inputs = parse_onnx_types(fields[Field::kInputTypeShapes]);
  const TensorTypes outputs = parse_onnx_types(fields[Field::kOutputTypeShapes]);
  spec.shapes = describe_types(inputs);
  if (inputs.empty() || outputs.empty() || inputs[0].rank() == 0) return;
  const double results = outputs[0].elements();
  if (equals_any(spec.op_type, {"Conv", "FusedConv"})) {
    set_arithmetic(
        inputs.size() > 1 ? convolution(inputs[0].elements(), inputs[1], results) : Arithmetic(),
        inputs[0], spec);
  } else if (equals_any(spec.op_type, {"MatMul", "Gemm", "FusedGemm"}) && outputs[0].rank() > 1) {
    // Weights that were packed ahead of time are not listed.
    const double k = spec.op_type == "MatMul" ? from_end(inputs[0], 1)
                                              : inputs[0].elements() / from_end(outputs[0], 2);
    const double weights = inputs.size() > 1 ? inputs[1].elements() : k * from_end(outputs[0], 1);
    set_arithmetic({results * k, inputs[0].elements() + weights + results}, inputs[0], spec);
  }
}

}  // namespace opscope
