#include "import/step_stats/tensors.h"

#include "import/names/data_types.h"
#include "import/wire.h"

namespace opscope::step_stats {
namespace {

void parse_allocation(std::string_view allocation, ProfileBuilder& builder, Tensor& tensor) {
  for (WireReader reader(allocation); reader.next();) {
    switch (reader.key()) {
      case varint_field(1):
        if (is_byte_count(reader.signed_value())) tensor.requested_bytes = reader.signed_value();
        break;
      case varint_field(2):
        if (is_byte_count(reader.signed_value())) tensor.allocated_bytes = reader.signed_value();
        break;
      case bytes_field(3):
        tensor.allocator = builder.intern(reader.bytes());
        break;
      case varint_field(4):
        tensor.allocation_id = reader.signed_value();
        break;
      case varint_field(5):
        tensor.has_single_reference = reader.unsigned_value() != 0;
        break;
      case varint_field(6):
        tensor.address = reader.unsigned_value();
        break;
      default:
        break;
    }
  }
}

}  // namespace

std::string shape_text(std::string_view shape) {
  if (varint_in(shape, 3) != 0) return "";
  std::string text = "[";
  for (WireReader dimensions(shape); dimensions.next(bytes_field(2));) {
    if (text.size() > 1) text += ',';
    text += std::to_string(static_cast<std::int64_t>(varint_in(dimensions.bytes(), 1)));
  }
  return text + "]";
}

Tensor parse_tensor(std::string_view description, ProfileBuilder& builder) {
  Tensor tensor;
  for (WireReader reader(description); reader.next();) {
    if (reader.key() == varint_field(1)) {
      tensor.dtype = builder.intern(data_type_name(static_cast<int>(reader.signed_value())));
    } else if (reader.key() == bytes_field(2)) {
      tensor.shape = builder.intern(shape_text(reader.bytes()));
    } else if (reader.key() == bytes_field(4)) {
      parse_allocation(reader.bytes(), builder, tensor);
    }
  }
  return tensor;
}

}  // namespace opscope::step_stats
