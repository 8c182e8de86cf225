#include "import/names/messages.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>

#include "base/text/text.h"
#include "import/names/element_bytes.h"
#include "import/names/kernel_kinds.h"
#include "import/names/tensor_types.h"

namespace opscope {
namespace {

constexpr std::pair<std::string_view, std::string_view> kTypeSpellings[] = {
    {"float", "float32"},  {"f32", "float32"},    {"half", "float16"},        {"f16", "float16"},
    {"bf16", "bfloat16"},  {"double", "float64"}, {"f64", "float64"},         {"long", "int64"},
    {"long int", "int64"}, {"i64", "int64"},      {"int", "int32"},           {"i32", "int32"},
    {"byte", "uint8"},     {"u8", "uint8"},       {"unsigned char", "uint8"}, {"char", "int8"},
    {"short", "int16"},    {"u32", "uint32"},     {"u64", "uint64"}};

void set_message_bytes(double elements, LabelSpec& spec) {
  const double bytes = elements * element_bytes(spec.message_type);
  if (bytes > 0 && bytes < static_cast<double>(kMostBytes))
    spec.work.bytes = static_cast<std::int64_t>(bytes);
}

// "nccl:all_reduce", "gloo:recv", or "nccl:send 0->1".
void describe_range(const Fields& fields, LabelSpec& spec) {
  static const RE2 kPeer(R"(:(?:send \d+->|recv \d+<-)(\d{1,9})$)");
  spec.work.collective = collective_kind_in(spec.name);
  spec.work.is_send = contains(spec.name, ":send");
  RE2::PartialMatch(spec.name, kPeer, &spec.work.peer);
  const TensorTypes inputs =
      parse_pytorch_types(fields[Field::kInputDims], fields[Field::kInputTypes]);
  if (inputs.empty()) return;
  spec.message_type = message_type_named(inputs.front().dtype);
  set_message_bytes(inputs.front().elements(), spec);
}

}  // namespace

std::string message_type_named(std::string_view dtype) {
  const std::string name = to_lower(after_last(dtype, "::"));
  const auto* found = std::ranges::find(kTypeSpellings, name,
                                        &std::pair<std::string_view, std::string_view>::first);
  return found != std::end(kTypeSpellings) ? std::string(found->second)
         : element_bytes(name) > 0         ? name
                                           : "";
}

std::string message_type_in(std::string_view kernel) {
  static const RE2 kType(R"(Reduce\w*?_(bf16|f16|f32|f64|half|float|double|[iu]\d+)(?:_|\(|$))");
  std::string type;
  return RE2::PartialMatch(kernel, kType, &type) ? message_type_named(type) : "";
}

void describe_pytorch_message(const Fields& fields, LabelSpec& spec) {
  if (starts_with_any(spec.name, {"nccl:", "gloo:", "xccl:"})) describe_range(fields, spec);
  if (equals_any(spec.name, {"c10d::send", "c10d::recv_"})) {
    const std::vector<std::string> values = parse_strings(fields[Field::kConcreteInputs]);
    spec.work.is_send = spec.name == "c10d::send";
    if (values.size() > 2) spec.work.peer = parse_number<std::int32_t>(values[2]).value_or(-1);
  }
  if (!fields.has(Field::kCollectiveName)) return;
  spec.work.collective = collective_kind_in(fields[Field::kCollectiveName]);
  spec.message_type = message_type_named(fields[Field::kMessageType]);
  spec.work.group_size = std::max(fields.number<std::int32_t>(Field::kGroupSize).value_or(0), 0);
  set_message_bytes(std::max(fields.number<double>(Field::kElementsIn).value_or(0),
                             fields.number<double>(Field::kElementsOut).value_or(0)),
                    spec);
  if (fields.has(Field::kGroupName) || fields.has(Field::kGroupRanks))
    spec.group = trim(fmt::format("{} {}", fields[Field::kGroupName], fields[Field::kGroupRanks]));
}

}  // namespace opscope
