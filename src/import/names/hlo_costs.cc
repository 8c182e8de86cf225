
#include "import/names/hlo_costs.h"

#include <re2/re2.h>

#include "base/text/text.h"
#include "import/names/element_bytes.h"
#include "import/names/hlo_wire.h"
#include "import/names/kernel_kinds.h"
#include "import/names/tensor_types.h"
#include "import/wire.h"

namespace opscope {
namespace {

double size_along(const TensorType& type, const std::vector<std::uint64_t>& axes) {
  double size = 1;
  for (const std::uint64_t axis : axes)
    size *= axis < type.rank() ? static_cast<double>(type.dimensions[axis]) : 0;
  return size;
}

double convolution_flops(std::string_view instruction, const TensorType& filter,
                         const TensorType& output) {
  const double filters =
      size_along(filter, {varint_in(bytes_in(instruction, kHloConvolutionAxes), 4)});
  double flops = filters > 0 ? 2 * output.elements() * filter.elements() / filters : 0;
  // The holes of a dilated input cost nothing.
  for (WireReader axes(bytes_in(instruction, kHloWindow)); axes.next(bytes_field(1));) {
    flops /= static_cast<double>(std::max<std::uint64_t>(varint_in(axes.bytes(), 6), 1));
  }
  return flops;
}

double library_flops(std::string_view instruction, const TensorTypes& operands,
                     const TensorType& result) {
  static const RE2 kContracted(R"re("lhs_contracting_dimensions":\s*\[\s*"?(\d+))re", RE2::Latin1);
  const std::string_view target = bytes_in(instruction, kHloCallTarget);
  if (std::uint64_t axis = 0;
      target.starts_with("__cublas") &&
      RE2::PartialMatch(bytes_in(instruction, kHloBackendConfig), kContracted, &axis)) {
    return 2 * result.elements() * size_along(operands[0], {axis});
  }
  if (!target.starts_with("__cudnn$conv")) return 0;
  if (target.ends_with("BackwardFilter"))
    return convolution_flops(instruction, result, operands[1]);
  return convolution_flops(instruction, operands[1],
                           target.ends_with("BackwardInput") ? operands[0] : result);
}

double matrix_flops(std::string_view instruction, const TensorTypes& operands,
                    const TensorType& result) {
  const std::string_view opcode = bytes_in(instruction, kHloOpcode);
  if (operands.size() < 2) return 0;
  if (opcode == "dot")
    return 2 * result.elements() *
           size_along(operands[0], packed_in(bytes_in(instruction, kHloDotAxes), 1));
  if (opcode == "convolution") return convolution_flops(instruction, operands[1], result);
  return opcode == "custom-call" ? library_flops(instruction, operands, result) : 0;
}

// XLA counts functions such as exp apart.
double other_flops(std::string_view opcode, const TensorTypes& operands, const TensorType& result) {
  if (equals_any(opcode, {"reduce", "reduce-window"}) && !operands.empty())
    return std::max(operands[0].elements() - result.elements(), 0.0);
  return equals_any(opcode,
                    {"add", "subtract", "multiply", "divide", "maximum", "minimum", "negate", "abs",
                     "compare", "select", "convert", "clamp", "and", "or", "not"})
             ? result.elements()
             : 0;
}

}  // namespace

HashMap<std::string_view, HloCosts::Cost> HloCosts::add_computation(std::string_view computation) {
  HashMap<std::string_view, Cost> costs;
  // Recent ids have their computation's in the upper half, which an operand's may lack.
  HashMap<std::uint32_t, TensorType> results;
  OpCost whole;
  for (WireReader reader(computation); reader.next(bytes_field(kComputationInstructions));) {
    const std::string_view instruction = reader.bytes();
    const std::string_view opcode = bytes_in(instruction, kHloOpcode);
    const TensorType result = type_of_shape(bytes_in(instruction, kHloShape));
    TensorTypes operands;
    for (const std::uint64_t id : packed_in(instruction, kHloOperands))
      operands.push_back(results[static_cast<std::uint32_t>(id)]);
    results[static_cast<std::uint32_t>(varint_in(instruction, kHloId))] = result;

    if (is_collective_instruction(opcode) && !operands.empty()) {
      double elements = 0;
      for (const TensorType& operand : operands) elements += operand.elements();
      costs[bytes_in(instruction, kHloName)].sent = {
          operands[0].dtype, {static_cast<std::int64_t>(std::min(elements, 1e12))}};
      continue;
    }
    OpCost cost{.flops = matrix_flops(instruction, operands, result)};
    cost.is_matrix_op = cost.flops > 0;
    if (!operands.empty()) cost.element_bytes = element_bytes(operands[0].dtype);
    if (!cost.is_matrix_op) cost.flops = other_flops(opcode, operands, result);
    if (const std::vector<std::uint64_t> called = packed_in(instruction, kHloCalled);
        opcode == "fusion" && !called.empty()) {
      cost = computations_[called.front()];
    }
    if (cost.flops == 0) continue;
    whole.flops += cost.flops;
    if (cost.is_matrix_op || !whole.is_matrix_op) whole.element_bytes = cost.element_bytes;
    whole.is_matrix_op = whole.is_matrix_op || cost.is_matrix_op;
    cost.bytes = result.elements() * element_bytes(result.dtype);
    for (const TensorType& operand : operands)
      cost.bytes += operand.elements() * element_bytes(operand.dtype);
    costs[bytes_in(instruction, kHloName)] = {cost, describe_types(operands),
                                              opcode == "custom-call"};
  }
  computations_[varint_in(computation, 5)] = whole;
  return costs;
}

}  // namespace opscope
