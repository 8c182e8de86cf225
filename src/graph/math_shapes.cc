#include <algorithm>

#include "base/text/text.h"
#include "graph/shape_rules.h"

// Elementwise ops, reductions, products and control flow.
namespace opscope::graph::shape_rules {
namespace {

Shape broadcast(const Shape& left, const Shape& right) {
  if (!left || !right) return std::nullopt;
  Numbers longer = left->size() >= right->size() ? *left : *right;
  const Numbers& shorter = left->size() >= right->size() ? *right : *left;
  auto size = longer.rbegin();
  for (auto other = shorter.rbegin(); other != shorter.rend(); ++other, ++size) {
    if (*size == 1 || (*size == kUnknown && *other != 1)) *size = *other;
  }
  return longer;
}

DataType result_type(const Site& site) {
  if (starts_with_any(site.node.type, {"Greater", "Less", "Logical", "Is"}) ||
      site.node.type.ends_with("Equal")) {
    return DataType::kBool;
  }
  const DataType operand = site.in(0).dtype;
  return site.node.data_type(
      "Tout", operand != DataType::kUnknown ? operand : site.node.data_type("T", operand));
}

std::int64_t compute(std::string_view type, std::int64_t left, std::int64_t right) {
  if (left == kUnknown || right == kUnknown) return kUnknown;
  if (type == "Add" || type == "AddV2") return plus(left, right);
  if (type == "Sub") return minus(left, right);
  if (type == "Mul") return times(left, right);
  if (type == "FloorDiv") return over(left, right);
  if (type == "FloorMod") return minus(left, times(over(left, right), right));
  if (type == "Maximum") return std::max(left, right);
  return type == "Minimum" ? std::min(left, right) : kUnknown;
}

Outputs pass_through(const Site& site) { return {site.in(0)}; }

Outputs pass_all_through(const Site& site) {
  Outputs outputs;
  for (size_t input = 0; input < site.size(); ++input) outputs.push_back(site.in(input));
  return outputs;
}

Outputs cast(const Site& site) {
  TensorType result = site.in(0);
  result.dtype = site.node.data_type("DstT", DataType::kUnknown);
  if (result.dtype != DataType::kInt32 && result.dtype != DataType::kInt64) result.values.reset();
  return {result};
}

Outputs read_variable(const Site& site) {
  // A handle that declares no value is a scalar itself.
  const bool is_bare = site.in(0).dtype == DataType::kResource;
  return {{site.node.data_type("dtype", site.in(0).dtype), is_bare ? Shape() : site.in(0).shape}};
}

Outputs all_alike(const Site& site) {
  Shape shape;
  for (size_t input = 0; input < site.size(); ++input) shape = combine(shape, site.in(input).shape);
  return {{result_type(site), shape}};
}

Outputs select_alike(const Site& site) {
  return site.like(1, combine(site.in(1).shape, site.in(2).shape));
}

Outputs select_broadcast(const Site& site) {
  return site.like(1, broadcast(site.in(0).shape, broadcast(site.in(1).shape, site.in(2).shape)));
}

Outputs fork(const Site& site) {
  constexpr std::int64_t kMostBranches = 1024;
  const auto branches = std::clamp<std::int64_t>(site.node.number("num_outs", 2), 0, kMostBranches);
  Outputs outputs(static_cast<size_t>(branches), site.in(0));
  return outputs;
}

// What its inputs agree on. The edge that closes a loop has no type yet, and no say.
Outputs merge(const Site& site) {
  std::optional<TensorType> common;
  for (const Port input : site.node.inputs) {
    if (site.types.outputs(input.node).empty()) continue;
    const TensorType& next = site.types[input];
    if (!common) common = {next.dtype, next.shape};
    if (common->rank() != next.rank()) common->shape.reset();
    for (int axis = 0; axis < common->rank(); ++axis) {
      if (common->dim(axis) != next.dim(axis))
        (*common->shape)[static_cast<size_t>(axis)] = kUnknown;
    }
  }
  return {common.value_or(TensorType()), {DataType::kInt32, Numbers()}};
}

Shape reduced(const Site& site, bool keeps_axes) {
  const TensorType& input = site.in(0);
  const std::optional<Numbers> axes = site.constant(1);
  if (!input.shape) return std::nullopt;
  if (!axes) return keeps_axes ? unknown_sizes(input.rank()) : std::nullopt;
  Numbers sizes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    if (std::ranges::count(*axes, axis) + std::ranges::count(*axes, axis - input.rank()) == 0) {
      sizes.push_back(input.dim(axis));
    } else if (keeps_axes) {
      sizes.push_back(1);
    }
  }
  return sizes;
}

Outputs arg_extreme(const Site& site) {
  return {{site.node.data_type("output_type", DataType::kInt64), reduced(site, false)}};
}

Outputs matrix_product(const Site& site) {
  const TensorType& left = site.in(0);
  const TensorType& right = site.in(1);
  const auto flag = [&](std::string_view plain, std::string_view batched) {
    return site.node.number(plain) != 0 || site.node.number(batched) != 0;
  };
  const auto batch_of = [](const TensorType& matrix) -> Shape {
    if (matrix.rank() < 2) return std::nullopt;
    return Numbers(matrix.shape->begin(), matrix.shape->end() - 2);
  };
  Shape shape =
      contains(site.node.type, "Batch") ? broadcast(batch_of(left), batch_of(right)) : Numbers();
  if (shape) {
    shape->push_back(left.dim(flag("transpose_a", "adj_x") ? -1 : -2));
    shape->push_back(right.dim(flag("transpose_b", "adj_y") ? -2 : -1));
  }
  return site.like(0, shape);
}

Outputs einsum(const Site& site) {
  constexpr std::string_view kEllipsis = "...";
  const std::string equation = replace_all(site.node.attribute("equation").text, kEllipsis, ".");
  const std::vector<std::string_view> operands = split(before_first(equation, "->"), ",");
  std::map<char, std::int64_t> sizes;
  Shape rest = Numbers();
  for (size_t input = 0; input < operands.size(); ++input) {
    const std::string_view letters = operands[input];
    const size_t dots = std::min(letters.find('.'), letters.size());
    const TensorType& operand = site.in(input);
    for (size_t i = 0; i < letters.size(); ++i) {
      const auto axis = static_cast<std::int64_t>(i) - (i > dots ? std::ssize(letters) : 0);
      std::int64_t& size = sizes.try_emplace(letters[i], kUnknown).first->second;
      size = std::max(size, operand.dim(axis));
    }
    if (dots == letters.size()) continue;
    if (operand.rank() + 1 < std::ssize(letters) || !operand.shape)
      return site.like(0, std::nullopt);
    const auto after = static_cast<std::ptrdiff_t>(letters.size() - dots - 1);
    rest = broadcast(rest, Numbers(operand.shape->begin() + static_cast<std::ptrdiff_t>(dots),
                                   operand.shape->end() - after));
  }
  Numbers shape;
  for (const char letter : after_last(equation, "->")) {
    if (letter == '.') {
      shape.insert(shape.end(), rest->begin(), rest->end());
    } else {
      shape.push_back(sizes.try_emplace(letter, kUnknown).first->second);
    }
  }
  return site.like(0, shape);
}

Outputs cross_entropy(const Site& site) {
  const TensorType& logits = site.in(0);
  return {{logits.dtype, Numbers{logits.dim(0)}}, {logits.dtype, with_rank(logits.shape, 2)}};
}

// The axes along which each of two shapes was broadcast.
Outputs broadcast_axes(const Site& site) {
  Outputs outputs(2, {DataType::kInt32, Numbers{kUnknown}});
  const std::optional<Numbers> shapes[] = {site.constant(0), site.constant(1)};
  if (!shapes[0] || !shapes[1]) return outputs;
  const size_t rank = std::max(shapes[0]->size(), shapes[1]->size());
  for (size_t side = 0; side < 2; ++side) {
    const size_t missing = rank - shapes[side]->size();
    Numbers axes;
    for (size_t axis = 0; axis < rank && shapes[0] != shapes[1]; ++axis) {
      if (axis < missing || (*shapes[side])[axis - missing] == 1) {
        axes.push_back(static_cast<std::int64_t>(axis));
      }
    }
    outputs[side] = {DataType::kInt32, Numbers{std::ssize(axes)}, axes};
  }
  return outputs;
}

Outputs random_values(const Site& site) {
  return {{site.node.data_type("dtype", site.node.data_type("Tout", DataType::kFloat)),
           site.vector(0)}};
}

Outputs checked(const Site& site) {
  const std::vector<Shape>& declared = site.node.attribute("shape").shapes;
  return site.like(0, combine(declared.empty() ? Shape() : declared.front(), site.in(0).shape));
}

constexpr Rule kMathRules[] = {
    {"Identity StopGradient PreventGradient Snapshot Enter RefEnter Exit RefIdentity",
     pass_through},
    {"IdentityN", pass_all_through},
    {"Cast", cast},
    {"ReadVariableOp", read_variable},
    {"EnsureShape", checked},
    {"Softmax LogSoftmax Softsign ClipByValue Cumsum Cumprod Roll ReverseV2 Reverse Invert Erfinv "
     "Assign AssignAdd AssignSub BiasAddV1 CheckNumericsV2 Print DebugIdentityV2 AdjustContrastv2 "
     "AdjustHue AdjustSaturation RGBToHSV HSVToRGB FakeQuantWithMinMaxVarsPerChannel "
     "FakeQuantWithMinMaxArgsGradient FakeQuantWithMinMaxVarsGradient  "
     "TensorScatterUpdate TensorScatterAdd MatrixBandPart CollectiveReduce CollectiveReduceV2 "
     "NcclAllReduce HorovodAllreduce",
     unary},
    {"FloorMod DivNoNan MulNoNan Xdivy Xlogy Xlog1py BitwiseAnd BitwiseOr BitwiseXor LeftShift "
     "RightShift",
     binary},
    {"AddN Betainc EluGrad InvGrad LeakyReluGrad ReciprocalGrad Relu6Grad ReluGrad RsqrtGrad "
     "SeluGrad SigmoidGrad SoftplusGrad SoftsignGrad SqrtGrad TanhGrad",
     all_alike},
    {"Select", select_alike},
    {"SelectV2", select_broadcast},
    {"Switch RefSwitch _SwitchN", fork},
    {"Merge RefMerge _XlaMerge", merge},
    {"EuclideanNorm", reduce},
    {"ArgMax ArgMin", arg_extreme},
    {"L2Loss", [](const Site& site) { return site.like(0, Numbers()); }},
    {"MatMul _FusedMatMul BatchMatMul BatchMatMulV2 BatchMatMulV3", matrix_product},
    {"Einsum", einsum},
    {"SoftmaxCrossEntropyWithLogits SparseSoftmaxCrossEntropyWithLogits", cross_entropy},
    {"BroadcastGradientArgs", broadcast_axes},
    {"RandomUniform RandomUniformInt RandomStandardNormal TruncatedNormal StatelessRandomUniform "
     "StatelessRandomUniformV2 StatelessRandomNormal StatelessRandomNormalV2 "
     "StatelessTruncatedNormal StatelessTruncatedNormalV2 StatelessRandomUniformIntV2 Empty",
     random_values},
};

}  // namespace

Outputs unary(const Site& site) { return {{result_type(site), site.in(0).shape}}; }

Outputs binary(const Site& site) {
  TensorType result{result_type(site), broadcast(site.in(0).shape, site.in(1).shape)};
  const std::optional<Numbers>& left = site.in(0).values;
  const std::optional<Numbers>& right = site.in(1).values;
  if (!left || !right || (result.rank() > 1 && site.in(0).shape != site.in(1).shape))
    return {result};
  result.values.emplace();
  for (size_t i = 0; i < std::max(left->size(), right->size()); ++i) {
    result.values->push_back(compute(site.node.type, at(left, left->size() == 1 ? 0 : i),
                                     at(right, right->size() == 1 ? 0 : i)));
  }
  return {result};
}

Outputs reduce(const Site& site) {
  TensorType result{site.in(0).dtype, reduced(site, site.node.number("keep_dims") != 0)};
  if (site.node.type == "Prod" && site.in(0).values) result.values = {product(*site.in(0).values)};
  return {result};
}

std::span<const Rule> math_rules() { return kMathRules; }

}  // namespace opscope::graph::shape_rules
