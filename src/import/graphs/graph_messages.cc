#include "import/graphs/graph_messages.h"

#include <protozero/exception.hpp>
#include <protozero/varint.hpp>

#include "base/error.h"
#include "import/wire.h"

// Field numbers are those of graph.proto.
namespace opscope {
namespace {

using graph::DataType;
using graph::Numbers;

// Half a graph would give a wrong answer, so no damage is passed over.
template <class Visit>
void for_each_graph_field(std::string_view message, Visit visit) {
  WireReader field(message);
  while (field.next() && !field.damaged()) visit(field);
  if (field.damaged()) throw Error("it is damaged or cut short. Copy or save it again.");
}

// A repeated number is packed, or has a field for each.
void append_numbers(const WireReader& field, Numbers& numbers) {
  if (field.key() % 8 == 0) {
    numbers.push_back(field.signed_value());
    return;
  }
  const char* at = field.bytes().data();
  const char* const end = at + field.bytes().size();
  try {
    while (at != end)
      numbers.push_back(static_cast<std::int64_t>(protozero::decode_varint(&at, end)));
  } catch (const protozero::exception&) {
    throw Error("it is damaged. Copy or save it again.");
  }
}

bool is_numbers(const WireReader& field, std::uint64_t number) {
  return field.key() == varint_field(number) || field.key() == bytes_field(number);
}

DataType value_type_of(std::int64_t number) {
  constexpr std::int64_t kReferenceOffset = 100;
  return static_cast<DataType>(number < 0 ? 0 : number % kReferenceOffset);
}

graph::Shape decode_graph_shape(std::string_view message) {
  if (varint_in(message, 3) != 0) return std::nullopt;
  Numbers sizes;
  for_each_graph_field(message, [&](const WireReader& field) {
    if (field.key() != bytes_field(2)) return;
    const auto size = static_cast<std::int64_t>(varint_in(field.bytes(), 1));
    sizes.push_back(size < 0 ? graph::kUnknownNumber : size);
  });
  return sizes;
}

template <class Integer>
Numbers unpack_integers(std::string_view content) {
  Numbers numbers;
  for (; content.size() >= sizeof(Integer); content.remove_prefix(sizeof(Integer))) {
    Integer value = 0;
    content.copy(reinterpret_cast<char*>(&value), sizeof(value));
    numbers.push_back(value);
  }
  return numbers;
}

graph::TensorType decode_constant(std::string_view message) {
  graph::TensorType tensor{value_type_of(static_cast<std::int64_t>(varint_in(message, 1))),
                           decode_graph_shape(bytes_in(message, 2))};
  const std::int64_t count = tensor.elements().value_or(INT64_MAX);
  const bool is_narrow = tensor.dtype == DataType::kInt32;
  if ((!is_narrow && tensor.dtype != DataType::kInt64) || count > graph::kMostTrackedValues)
    return tensor;
  const std::string_view content = bytes_in(message, 4);
  Numbers values =
      is_narrow ? unpack_integers<std::int32_t>(content) : unpack_integers<std::int64_t>(content);
  for_each_graph_field(message, [&](const WireReader& field) {
    if (is_numbers(field, is_narrow ? 7 : 10)) append_numbers(field, values);
  });
  // The last value stands for all that follow.
  const std::int64_t last = values.empty() ? 0 : values.back();
  values.resize(static_cast<size_t>(count), last);
  tensor.values = std::move(values);
  return tensor;
}

// A list's fields have the numbers of the single values, but for functions.
void decode_attribute(std::string_view message, bool is_list, graph::Attribute& attribute) {
  for_each_graph_field(message, [&](const WireReader& field) {
    if (field.key() == bytes_field(1) && !is_list) {
      decode_attribute(field.bytes(), true, attribute);
    } else if (field.key() == bytes_field(2) && !is_list) {
      attribute.text = field.bytes();
    } else if (is_numbers(field, 3) || is_numbers(field, 5)) {
      append_numbers(field, attribute.numbers);
    } else if (is_numbers(field, 6)) {
      Numbers types;
      append_numbers(field, types);
      for (const std::int64_t type : types) attribute.types.push_back(value_type_of(type));
    } else if (field.key() == bytes_field(7)) {
      attribute.shapes.push_back(decode_graph_shape(field.bytes()));
    } else if (field.key() == bytes_field(8)) {
      attribute.tensor = decode_constant(field.bytes());
    } else if (field.key() == bytes_field(is_list ? 9 : 10)) {
      attribute.functions.emplace_back(bytes_in(field.bytes(), 1));
    }
  });
}

graph::StoredNode decode_graph_node(std::string_view message) {
  graph::StoredNode node;
  for_each_graph_field(message, [&](const WireReader& field) {
    if (field.key() == bytes_field(1)) node.name = field.bytes();
    if (field.key() == bytes_field(2)) node.type = field.bytes();
    if (field.key() == bytes_field(3)) node.inputs.emplace_back(field.bytes());
    if (field.key() == bytes_field(4)) node.device = field.bytes();
    if (field.key() == bytes_field(5)) {
      decode_attribute(bytes_in(field.bytes(), 2), false,
                       node.attributes[std::string(bytes_in(field.bytes(), 1))]);
    }
  });
  return node;
}

void decode_function(std::string_view message, graph::StoredGraph& stored) {
  const std::string_view signature = bytes_in(message, 1);
  graph::StoredFunction function;
  for_each_graph_field(signature, [&](const WireReader& field) {
    if (field.key() == bytes_field(2)) function.arguments.emplace_back(bytes_in(field.bytes(), 1));
    if (field.key() == bytes_field(3))
      function.result_names.emplace_back(bytes_in(field.bytes(), 1));
  });
  for_each_graph_field(message, [&](const WireReader& field) {
    const std::string_view key = bytes_in(field.bytes(), 1);
    if (field.key() == bytes_field(3)) function.nodes.push_back(decode_graph_node(field.bytes()));
    if (field.key() == bytes_field(4))
      function.results[std::string(key)] = bytes_in(field.bytes(), 2);
    if (field.key() == bytes_field(5) && key == "_XlaMustCompile") {
      function.is_compiled = varint_in(bytes_in(field.bytes(), 2), 5) != 0;
    }
  });
  stored.functions[std::string(bytes_in(signature, 1))] = std::move(function);
}

}  // namespace

graph::StoredGraph decode_graph_def(std::string_view message) {
  graph::StoredGraph stored;
  for_each_graph_field(message, [&](const WireReader& field) {
    if (field.key() == bytes_field(1)) stored.nodes.push_back(decode_graph_node(field.bytes()));
    if (field.key() == bytes_field(4))
      stored.producer = static_cast<std::int64_t>(varint_in(field.bytes(), 1));
    if (field.key() != bytes_field(2)) return;
    for_each_graph_field(field.bytes(), [&](const WireReader& entry) {
      if (entry.key() == bytes_field(1)) decode_function(entry.bytes(), stored);
    });
  });
  return stored;
}

graph::StoredGraph decode_meta_graph(std::string_view message) {
  graph::StoredGraph stored = decode_graph_def(bytes_in(message, 2));
  for_each_graph_field(message, [&](const WireReader& field) {
    const std::string key(field.key() == bytes_field(2) ? "" : bytes_in(field.bytes(), 1));
    const std::string_view value = bytes_in(field.bytes(), 2);
    if (field.key() == bytes_field(4) && key == "train_op") {
      for (WireReader name(bytes_in(value, 1)); name.next(bytes_field(1));) {
        stored.train_ops.emplace_back(name.bytes());
      }
    }
    // TensorFlow's own signatures, which initialise the model, start with two underscores.
    if (field.key() != bytes_field(5) || key.starts_with("__")) return;
    for (WireReader output(value); output.next(bytes_field(2));) {
      const std::string_view tensor = bytes_in(bytes_in(output.bytes(), 2), 1);
      if (!tensor.empty()) stored.signatures[key].emplace_back(tensor);
    }
  });
  return stored;
}

}  // namespace opscope
