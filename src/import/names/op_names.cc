#include "import/names/op_names.h"

#include <algorithm>

#include "base/text/text.h"

namespace opscope {
namespace {

bool is_node_name(std::string_view name) {
  return !name.empty() && std::ranges::all_of(name, [](char c) {
    return is_word(c) || c == '.' || c == '/' || c == '>' || c == '-';
  });
}

bool is_identifier(std::string_view text) {
  return !text.empty() && !is_digit(text.front()) && std::ranges::all_of(text, is_word);
}

}  // namespace

std::string_view type_from_scope(std::string_view name) {
  // A primitive's parameters can hold slashes of their own.
  if (name.ends_with(']')) name = name.substr(0, std::min(name.rfind('['), name.size()));
  std::string_view type = before_first(after_last(name, "/"), "[");
  const size_t mark = type.find_last_of("_.");
  if (mark != std::string_view::npos && parse_number<unsigned>(type.substr(mark + 1))) {
    type = type.substr(0, mark);
  }
  return type;
}

std::optional<OpName> parse_op_name(std::string_view text) {
  const size_t colon = text.find(':');
  if (colon == std::string_view::npos || colon == 0) return std::nullopt;
  const std::string_view name = text.substr(0, colon);
  const std::string_view type = text.substr(colon + 1);
  if (name == "Iterator") return OpName{text, "Dataset"};
  if (name == "XlaModule" || name.starts_with('$')) return std::nullopt;
  if (type.empty()) return OpName{name, type_from_scope(name)};
  if (is_identifier(type) && is_node_name(name)) return OpName{name, type};
  const std::string_view primitive = before_first(type, "[");
  if (is_identifier(primitive) && !is_upper(primitive.front())) return OpName{name, primitive};
  return std::nullopt;
}

std::optional<OpName> innermost_op(std::string_view annotations) {
  std::optional<OpName> innermost;
  while (!annotations.empty()) {
    const size_t end = std::min(annotations.find("::"), annotations.find('#'));
    const std::string_view level = annotations.substr(0, end);
    // XLA's "Thunk:#hlo_op=...#" has no type and is no op.
    if (const auto op = parse_op_name(level); op && !level.ends_with(':')) innermost = op;
    annotations.remove_prefix(level.size());
    if (annotations.starts_with('#')) {
      annotations.remove_prefix(std::min(annotations.find('#', 1), annotations.size() - 1) + 1);
    }
    if (annotations.starts_with("::")) annotations.remove_prefix(2);
  }
  return innermost;
}

Kind kind_of_op(std::string_view type) {
  if (type == "Dataset") return Kind::kIterator;
  if (starts_with_any(type, {"IteratorGetNext", "QueueDequeue", "MultiDeviceIteratorGetNext"})) {
    return Kind::kInputWait;
  }
  if (equals_any(type, {"_Recv", "_HostRecv"})) return Kind::kWait;
  if (type == "RecvTensor" || starts_with_any(type, {"Horovod", "Nccl"}) ||
      starts_with_any(type, {"CollectiveReduce", "CollectiveGather", "CollectiveBcast"})) {
    return Kind::kExchange;
  }
  return Kind::kOp;
}

}  // namespace opscope
