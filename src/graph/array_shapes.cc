#include <algorithm>

#include "graph/shape_rules.h"

// Ops that make, cut, join and rearrange tensors. Graphs compute shapes with these, so they carry
// the values of small vectors along.
namespace opscope::graph::shape_rules {
namespace {

Numbers::iterator place_in(Numbers& numbers, size_t index) {
  return numbers.begin() + static_cast<std::ptrdiff_t>(index);
}

TensorType shape_as_tensor(const TensorType& tensor) {
  return {DataType::kInt32, Numbers{tensor.shape ? tensor.rank() : kUnknown}, tensor.shape};
}

Outputs shapes_of_inputs(const Site& site) {
  Outputs outputs;
  for (size_t input = 0; input < site.size(); ++input)
    outputs.push_back(shape_as_tensor(site.in(input)));
  return outputs;
}

Outputs measure(const Site& site) {
  const Shape& shape = site.in(0).shape;
  const std::int64_t value = !shape                     ? kUnknown
                             : site.node.type == "Rank" ? std::ssize(*shape)
                                                        : product(*shape);
  return {{DataType::kInt32, Numbers(), Numbers{value}}};
}

Outputs reshape(const Site& site) {
  const TensorType& input = site.in(0);
  Shape sizes = site.vector(1);
  if (sizes) {
    if (const auto open = std::ranges::find(*sizes, -1); open != sizes->end()) {
      *open = 1;
      *open = over(input.elements().value_or(kUnknown), product(*sizes));
    }
  }
  return {{input.dtype, sizes, input.values}};
}

Outputs expand_dims(const Site& site) {
  TensorType result = site.in(0);
  if (const auto axis = axis_in(site.scalar(1), result.rank() + 1); axis && result.shape) {
    result.shape->insert(place_in(*result.shape, *axis), 1);
  } else {
    result.shape.reset();
  }
  return {result};
}

Outputs squeeze(const Site& site) {
  const TensorType& input = site.in(0);
  const Numbers& axes = site.node.attribute("squeeze_dims").numbers;
  if (!input.shape || (axes.empty() && !input.elements())) return site.like(0, std::nullopt);
  Numbers sizes;
  for (int axis = 0; axis < input.rank(); ++axis) {
    const bool is_listed =
        std::ranges::count(axes, axis) + std::ranges::count(axes, axis - input.rank()) > 0;
    if (axes.empty() ? input.dim(axis) != 1 : !is_listed) sizes.push_back(input.dim(axis));
  }
  return {{input.dtype, sizes, input.values}};
}

Outputs transpose(const Site& site) {
  Shape sizes = site.vector(1);
  if (!sizes) return site.like(0, unknown_sizes(site.in(0).rank()));
  for (std::int64_t& size : *sizes) size = site.in(0).dim(size);
  TensorType result{site.in(0).dtype, sizes};
  // The gradient of Tile interleaves two shapes in this way.
  if (const std::optional<Numbers>& values = site.in(0).values;
      values && site.in(0).rank() == 2 && site.constant(1) == Numbers{1, 0}) {
    const auto rows = static_cast<size_t>(site.in(0).dim(0));
    result.values.emplace();
    for (size_t i = 0; i < values->size(); ++i)
      result.values->push_back((*values)[i % rows * (values->size() / rows) + i / rows]);
  }
  return {result};
}

Outputs invert_permutation(const Site& site) {
  TensorType result{site.in(0).dtype, site.in(0).shape, site.constant(0)};
  if (!result.values) return {result};
  const Numbers order = *result.values;
  for (std::int64_t axis = 0; std::int64_t& value : *result.values)
    value = std::ranges::find(order, axis++) - order.begin();
  return {result};
}

// The elements of inputs `first` to `last`, one after another.
std::optional<Numbers> joined_values(const Site& site, size_t first, size_t last) {
  Numbers all;
  for (size_t input = first; input < last; ++input) {
    const TensorType& part = site.in(input);
    const std::int64_t count = part.elements().value_or(kMostTrackedValues + 1);
    if (count > kMostTrackedValues - std::ssize(all)) return std::nullopt;
    const Numbers values = part.values.value_or(Numbers(static_cast<size_t>(count), kUnknown));
    all.insert(all.end(), values.begin(), values.end());
  }
  return all;
}

Outputs pack(const Site& site) {
  Shape sizes;
  for (size_t input = 0; input < site.size(); ++input) sizes = combine(sizes, site.in(input).shape);
  const auto axis =
      sizes ? axis_in(site.node.number("axis"), std::ssize(*sizes) + 1) : std::nullopt;
  if (!axis) return site.like(0, std::nullopt);
  sizes->insert(place_in(*sizes, *axis), static_cast<std::int64_t>(site.size()));
  return {
      {site.in(0).dtype, sizes, *axis == 0 ? joined_values(site, 0, site.size()) : std::nullopt}};
}

size_t output_count(const Site& site, std::string_view key) {
  constexpr std::int64_t kMostPieces = 4096;
  return static_cast<size_t>(std::clamp<std::int64_t>(site.node.number(key), 0, kMostPieces));
}

Outputs unpack(const Site& site) {
  const TensorType& input = site.in(0);
  Outputs outputs(output_count(site, "num"), {input.dtype});
  const std::optional<size_t> axis = axis_in(site.node.number("axis"), input.rank());
  for (size_t i = 0; axis && i < outputs.size(); ++i) {
    outputs[i].shape = input.shape;
    outputs[i].shape->erase(place_in(*outputs[i].shape, *axis));
    if (input.rank() == 1 && input.values) outputs[i].values = {at(input.values, i)};
  }
  return outputs;
}

Outputs concat(const Site& site) {
  if (site.size() < 2) return {};
  const bool axis_leads = site.node.type == "Concat";
  const size_t first = axis_leads ? 1 : 0;
  const size_t last = first + site.size() - 1;
  Shape sizes;
  for (size_t input = first; input < last; ++input) sizes = combine(sizes, site.in(input).shape);
  if (!sizes) return site.like(first, std::nullopt);
  const auto axis = axis_in(site.scalar(axis_leads ? 0 : last), std::ssize(*sizes));
  if (!axis) return site.like(first, unknown_sizes(std::ssize(*sizes)));
  (*sizes)[*axis] = 0;
  for (size_t input = first; input < last; ++input) {
    (*sizes)[*axis] = plus((*sizes)[*axis], at(site.in(input).shape, *axis));
  }
  return {
      {site.in(first).dtype, sizes, *axis == 0 ? joined_values(site, first, last) : std::nullopt}};
}

Outputs concat_offsets(const Site& site) {
  Outputs outputs;
  for (size_t input = 1; input < site.size(); ++input)
    outputs.push_back({DataType::kInt32, site.in(input).shape});
  return outputs;
}

Outputs split_up(const Site& site) {
  const bool is_even = site.node.type == "Split";
  const TensorType& input = site.in(is_even ? 1 : 0);
  Outputs outputs(output_count(site, "num_split"), {input.dtype, unknown_sizes(input.rank())});
  const std::optional<size_t> axis = axis_in(site.scalar(is_even ? 0 : 2), input.rank());
  if (!axis) return outputs;
  const std::int64_t whole = at(input.shape, *axis);
  const Numbers sizes = is_even ? Numbers(outputs.size(), over(whole, std::ssize(outputs)))
                                : with_rank(site.vector(1), outputs.size());
  std::int64_t rest = whole;
  for (const std::int64_t size : sizes) rest = size == -1 ? rest : minus(rest, size);
  for (size_t i = 0; i < outputs.size(); ++i) {
    outputs[i].shape = input.shape;
    (*outputs[i].shape)[*axis] = sizes[i] == -1 ? rest : sizes[i];
  }
  return outputs;
}

Outputs slice(const Site& site) {
  const TensorType& input = site.in(0);
  const std::optional<Numbers> begin = site.vector(1);
  Shape sizes = combine(site.vector(2), unknown_sizes(input.rank()));
  // `combine` takes -1, which here means "to the end", for an unknown.
  for (size_t axis = 0; sizes && axis < sizes->size(); ++axis) {
    if (at(site.vector(2), axis) == -1)
      (*sizes)[axis] = minus(at(input.shape, axis), at(begin, axis));
  }
  TensorType result{input.dtype, sizes};
  if (input.values && input.rank() == 1 && at(begin, 0) >= 0 &&
      at(sizes, 0) <= kMostTrackedValues) {
    result.values.emplace();
    for (std::int64_t i = 0; i < at(sizes, 0); ++i) {
      result.values->push_back(at(input.values, static_cast<size_t>(plus(at(begin, 0), i))));
    }
  }
  return {result};
}

// One of Python's slices, applied to an axis.
struct Stride {
  std::int64_t first = kUnknown;
  std::int64_t step = kUnknown;
  std::int64_t count = kUnknown;
};

Stride stride_along(const Site& site, size_t index, std::int64_t size) {
  const auto has = [&](std::string_view mask) {
    return (site.node.number(mask) >> index & 1) != 0;
  };
  const std::int64_t step = at(site.in(3).values, index);
  if (size == kUnknown || step == kUnknown) return {};
  const std::int64_t lowest = step > 0 ? 0 : -1;
  const std::int64_t highest = size + lowest;
  const auto bound = [&](size_t input, bool is_open, std::int64_t open) {
    const std::int64_t value = at(site.in(input).values, index);
    if (is_open || value == kUnknown) return is_open ? open : kUnknown;
    return std::clamp(value < 0 ? value + size : value, lowest, highest);
  };
  const bool picks_one = has("shrink_axis_mask");
  const std::int64_t first = bound(1, has("begin_mask") && !picks_one, step > 0 ? lowest : highest);
  const std::int64_t end = bound(2, has("end_mask"), step > 0 ? highest : lowest);
  const std::int64_t count = picks_one ? 1 : over_up(minus(end, first), step);
  return {first, step, count == kUnknown ? kUnknown : std::max<std::int64_t>(count, 0)};
}

Outputs strided_slice(const Site& site) {
  constexpr std::int64_t kMaskBits = 32;
  const TensorType& input = site.in(0);
  const std::int64_t entries = site.in(1).dim(0);
  if (!input.shape || entries < 0 || entries > kMaskBits) return site.like(0, std::nullopt);
  const auto has = [&](std::string_view mask, std::int64_t index) {
    return (site.node.number(mask) >> index & 1) != 0;
  };
  std::int64_t spanned = input.rank();  // By the ellipsis.
  for (std::int64_t i = 0; i < entries; ++i) {
    if (!has("ellipsis_mask", i) && !has("new_axis_mask", i)) --spanned;
  }
  TensorType result{input.dtype, Numbers()};
  std::int64_t axis = 0;
  Stride last;
  for (std::int64_t i = 0; i < entries; ++i) {
    if (has("ellipsis_mask", i)) {
      for (; spanned > 0; --spanned) result.shape->push_back(input.dim(axis++));
    } else if (has("new_axis_mask", i)) {
      result.shape->push_back(1);
    } else {
      last = stride_along(site, static_cast<size_t>(i), input.dim(axis++));
      if (!has("shrink_axis_mask", i)) result.shape->push_back(last.count);
    }
  }
  while (axis < input.rank()) result.shape->push_back(input.dim(axis++));
  if (input.values && input.rank() == 1 && last.first != kUnknown && last.count != kUnknown) {
    result.values.emplace();
    for (std::int64_t i = 0; i < last.count; ++i) {
      result.values->push_back(at(input.values, static_cast<size_t>(last.first + i * last.step)));
    }
  }
  return {result};
}

Outputs pad(const Site& site) {
  Shape sizes = combine(site.in(0).shape, unknown_sizes(site.in(1).dim(0)));
  const auto apply = site.node.type == "MirrorPadGrad" ? minus : plus;
  for (size_t axis = 0; sizes && axis < sizes->size(); ++axis) {
    const std::int64_t margin =
        plus(at(site.in(1).values, 2 * axis), at(site.in(1).values, 2 * axis + 1));
    (*sizes)[axis] = apply((*sizes)[axis], margin);
  }
  return site.like(0, sizes);
}

Outputs tile(const Site& site) {
  Shape sizes = combine(site.in(0).shape, unknown_sizes(site.in(1).dim(0)));
  for (size_t axis = 0; sizes && axis < sizes->size(); ++axis) {
    (*sizes)[axis] = times((*sizes)[axis], at(site.in(1).values, axis));
  }
  return site.like(0, sizes);
}

Outputs fill(const Site& site) {
  TensorType result{site.in(1).dtype, site.vector(0)};
  const std::int64_t count = result.elements().value_or(kMostTrackedValues + 1);
  if (site.in(1).values && count <= kMostTrackedValues) {
    result.values = Numbers(static_cast<size_t>(count), site.scalar(1));
  }
  return {result};
}

Outputs range(const Site& site) {
  const std::int64_t count = over_up(minus(site.scalar(1), site.scalar(0)), site.scalar(2));
  TensorType result{site.in(0).dtype, Numbers{count}};
  if (count >= 0 && count <= kMostTrackedValues) {
    result.values.emplace();
    for (std::int64_t i = 0; i < count; ++i) {
      result.values->push_back(plus(site.scalar(0), times(i, site.scalar(2))));
    }
  }
  return {result};
}

Outputs gather(const Site& site) {
  const TensorType& table = site.in(0);
  const TensorType& indices = site.in(1);
  const auto axis = axis_in(site.node.type == "GatherV2" ? site.scalar(2) : 0, table.rank());
  const std::int64_t batch = site.node.number("batch_dims");
  if (!axis || batch < 0 || batch > indices.rank() || table.dtype == DataType::kResource) {
    return site.like(0, std::nullopt);
  }
  TensorType result{table.dtype, table.shape};
  const auto gap = result.shape->erase(place_in(*result.shape, *axis));
  result.shape->insert(gap, indices.shape->begin() + batch, indices.shape->end());
  if (table.rank() == 1 && table.values && indices.values) {
    result.values = indices.values;
    for (std::int64_t& value : *result.values) value = at(table.values, static_cast<size_t>(value));
  }
  return {result};
}

// The gradient of a reduction builds the shape with kept axes in this way.
Outputs stitch(const Site& site) {
  const size_t parts = site.size() / 2;
  const std::optional<Numbers> indices = joined_values(site, 0, parts);
  const std::optional<Numbers> values = joined_values(site, parts, 2 * parts);
  if (!indices || !values || indices->size() != values->size())
    return site.like(parts, std::nullopt);
  Numbers stitched;
  for (size_t i = 0; i < indices->size(); ++i) {
    const std::int64_t index = (*indices)[i];
    if (index < 0 || index >= kMostTrackedValues) return site.like(parts, unknown_sizes(1));
    stitched.resize(std::max(stitched.size(), static_cast<size_t>(index) + 1), kUnknown);
    stitched[static_cast<size_t>(index)] = (*values)[i];
  }
  return {{site.in(parts).dtype, Numbers{std::ssize(stitched)}, stitched}};
}

Outputs one_hot(const Site& site) {
  Shape sizes = site.in(0).shape;
  const auto axis =
      sizes ? axis_in(site.node.number("axis", -1), site.in(0).rank() + 1) : std::nullopt;
  if (!axis) return site.like(2, std::nullopt);
  sizes->insert(place_in(*sizes, *axis), site.scalar(1));
  return site.like(2, sizes);
}

constexpr Rule kArrayRules[] = {
    {"Const HostConst",
     [](const Site& site) { return Outputs{site.node.attribute("value").tensor}; }},
    {"Shape ShapeN VariableShape", shapes_of_inputs},
    {"Rank Size", measure},
    {"Reshape", reshape},
    {"ExpandDims", expand_dims},
    {"Squeeze", squeeze},
    {"Transpose ConjugateTranspose", transpose},
    {"InvertPermutation", invert_permutation},
    {"Pack", pack},
    {"Unpack", unpack},
    {"Concat ConcatV2", concat},
    {"ConcatOffset", concat_offsets},
    {"Split SplitV", split_up},
    {"Slice", slice},
    {"StridedSlice", strided_slice},
    {"StridedSliceGrad", [](const Site& site) { return site.like(4, site.vector(0)); }},
    {"Pad PadV2 MirrorPad MirrorPadGrad", pad},
    {"Tile", tile},
    {"BroadcastTo", [](const Site& site) { return site.like(0, site.vector(1)); }},
    {"ScatterNd", [](const Site& site) { return site.like(1, site.vector(2)); }},
    {"Fill", fill},
    {"Range", range},
    {"Gather GatherV2 ResourceGather", gather},
    {"DynamicStitch", stitch},
    {"OneHot", one_hot},
};

}  // namespace

std::span<const Rule> array_rules() { return kArrayRules; }

}  // namespace opscope::graph::shape_rules
