#include "read/conventions/hlo.h"

#include "base/text.h"
#include "read/wire.h"

namespace opscope {
namespace {

// Field numbers of XLA's hlo.proto and xla_data.proto.
constexpr int kProtoModule = 1;
constexpr int kModuleComputations = 3;
constexpr int kComputationInstructions = 2;
constexpr int kInstructionName = 1;
constexpr int kInstructionMetadata = 7;
constexpr int kMetadataOpType = 1;
constexpr int kMetadataOpName = 2;

}  // namespace

void HloModules::add(std::uint64_t program_id, std::string_view name, std::string_view proto) {
  by_id_[program_id] = modules_.size();
  by_name_.emplace(before_first(name, "("), modules_.size());
  modules_.push_back({.proto = proto});
}

void HloModules::index(Module& module) {
  module.indexed = true;
  for (WireReader computations(bytes_in(module.proto, kProtoModule));
       computations.next(bytes_field(kModuleComputations));) {
    for (WireReader instructions(computations.bytes());
         instructions.next(bytes_field(kComputationInstructions));) {
      const std::string_view metadata = bytes_in(instructions.bytes(), kInstructionMetadata);
      // A fusion lists the ops that went into it with semicolons between.
      const std::string_view name = before_first(bytes_in(metadata, kMetadataOpName), ";");
      const std::string_view type = bytes_in(metadata, kMetadataOpType);
      if (name.empty()) continue;
      module.ops[bytes_in(instructions.bytes(), kInstructionName)] = {
          name, type.empty() ? type_from_scope(name) : type};
    }
  }
}

std::optional<OpName> HloModules::op_of(std::optional<std::uint64_t> program_id,
                                        std::string_view module, std::string_view instruction) {
  const std::lock_guard lock(mutex_);
  Module* found = nullptr;
  if (program_id && by_id_.contains(*program_id)) {
    found = &modules_[by_id_[*program_id]];
  } else if (!program_id && by_name_.contains(module)) {
    found = &modules_[by_name_[module]];
  }
  if (found == nullptr) return std::nullopt;
  if (!found->indexed) index(*found);
  const auto op = found->ops.find(instruction);
  return op == found->ops.end() ? std::nullopt : std::optional(op->second);
}

}  // namespace opscope
