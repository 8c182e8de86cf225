#include "import/graphs/graph_writer.h"

#include <protozero/pbf_writer.hpp>
#include <unordered_map>

#include "import/wire.h"

// Field numbers are those of graph.proto.
namespace opscope {
namespace {

using protozero::pbf_writer;

struct RawField {
  std::uint64_t key = 0;
  std::string_view content;  // Of a field that holds bytes.
  std::string_view whole;
};

std::vector<RawField> raw_fields_of(std::string_view message) {
  std::vector<RawField> fields;
  for (WireReader field(message); field.next();) {
    const std::string_view rest = message.substr(field.field_start() - message.data());
    if (!fields.empty()) fields.back().whole.remove_suffix(rest.size());
    fields.push_back({field.key(), field.bytes(), rest});
  }
  return fields;
}

void append_bytes(std::string& message, protozero::pbf_tag_type number, std::string_view bytes) {
  pbf_writer(message).add_bytes(number, bytes.data(), bytes.size());
}

std::string as_field(protozero::pbf_tag_type number, std::string_view bytes) {
  std::string message;
  append_bytes(message, number, bytes);
  return message;
}

std::string as_field(protozero::pbf_tag_type number, std::int64_t value) {
  std::string message;
  pbf_writer(message).add_int64(number, value);
  return message;
}

std::string as_field(protozero::pbf_tag_type number, const graph::Numbers& values) {
  std::string message;
  pbf_writer(message).add_packed_int64(number, values.begin(), values.end());
  return message;
}

std::string encode_shape(const graph::Shape& shape) {
  if (!shape) return as_field(3, 1);
  std::string message;
  for (const std::int64_t size : *shape)
    append_bytes(message, 2, as_field(1, size < 0 ? -1 : size));
  return message;
}

struct AttributeEncoder {
  std::string operator()(std::monostate /*removed*/) const { return ""; }
  std::string operator()(const std::string& text) const { return as_field(2, text); }
  std::string operator()(std::int64_t number) const { return as_field(3, number); }
  std::string operator()(const graph::Numbers& list) const {
    return as_field(1, as_field(3, list));
  }
  std::string operator()(graph::DataType type) const {
    return as_field(6, static_cast<std::int64_t>(type));
  }
  std::string operator()(const graph::TensorType& tensor) const {
    return as_field(8,
                    as_field(1, static_cast<std::int64_t>(tensor.dtype)) +
                        as_field(2, encode_shape(tensor.shape)) +
                        as_field(tensor.dtype == graph::DataType::kInt64 ? 10 : 7, *tensor.values));
  }
  std::string operator()(const std::vector<graph::Shape>& shapes) const {
    std::string list;
    for (const graph::Shape& shape : shapes) append_bytes(list, 7, encode_shape(shape));
    return as_field(1, list);
  }
};

void append_attribute(std::string& node, std::string_view key, std::string_view value) {
  append_bytes(node, 5, as_field(1, key) + as_field(2, value));
}

class GraphEncoder {
 public:
  GraphEncoder(std::string_view graph_def, const graph::GraphEdit& edit) : edit_(edit) {
    for (const RawField& field : raw_fields_of(graph_def)) {
      (field.key == bytes_field(1) ? stored_ : others_).push_back(field);
    }
    for (const graph::EditedNode& node : edit.nodes) {
      if (node.stored) new_names_[bytes_in(stored_.at(*node.stored).content, 1)] = node.name;
    }
  }

  std::string encode() const {
    std::string message;
    for (const graph::EditedNode& node : edit_.nodes) append_bytes(message, 1, encode_node(node));
    for (const RawField& field : others_) message += field.whole;
    return message;
  }

 private:
  // TensorFlow refuses a graph in which a node is to lie beside one that is not there.
  std::string follow_colocations(std::string_view value) const {
    constexpr std::string_view kBeside = "loc:@";
    std::string list;
    for (WireReader entry(bytes_in(value, 1)); entry.next(bytes_field(2));) {
      if (!entry.bytes().starts_with(kBeside)) {
        append_bytes(list, 2, entry.bytes());
      } else if (const auto found = new_names_.find(entry.bytes().substr(kBeside.size()));
                 found != new_names_.end()) {
        append_bytes(list, 2, std::string(kBeside).append(found->second));
      }
    }
    return as_field(1, list);
  }

  void append_kept_fields(const graph::EditedNode& node, std::string& message) const {
    for (const RawField& field : raw_fields_of(stored_[*node.stored].content)) {
      const bool is_attribute = field.key == bytes_field(5);
      const std::string_view key = is_attribute ? bytes_in(field.content, 1) : "";
      const bool is_replaced = field.key == bytes_field(1) || field.key == bytes_field(2) ||
                               field.key == bytes_field(3) || node.attributes.contains(key);
      if (key == "_class") {
        append_attribute(message, key, follow_colocations(bytes_in(field.content, 2)));
      } else if (!is_replaced) {
        message += field.whole;
      }
    }
  }

  std::string encode_node(const graph::EditedNode& node) const {
    std::string message = as_field(1, node.name) + as_field(2, node.type);
    for (const std::string& input : node.inputs) append_bytes(message, 3, input);
    if (!node.device.empty()) append_bytes(message, 4, node.device);
    if (node.stored) append_kept_fields(node, message);
    for (const auto& [key, value] : node.attributes) {
      const std::string encoded = std::visit(AttributeEncoder(), value);
      if (!encoded.empty()) append_attribute(message, key, encoded);
    }
    return message;
  }

  const graph::GraphEdit& edit_;
  std::vector<RawField> stored_;
  std::vector<RawField> others_;
  std::unordered_map<std::string_view, std::string_view> new_names_;
};

}  // namespace

std::string encode_edited_graph(std::string_view graph_def, const graph::GraphEdit& edit) {
  return GraphEncoder(graph_def, edit).encode();
}

}  // namespace opscope
