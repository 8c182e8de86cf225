#pragma once

#include <array>
#include <bitset>
#include <cstdint>
#include <optional>
#include <string_view>

#include "base/text/text.h"

namespace opscope {

// The arguments that reading looks at: an XSpace's stats, or a JSON event's args.
enum class Field : std::uint8_t {
  kIgnored,
  // These say what an event is, so they are part of its label.
  kEventName,
  kEventCategory,
  kAllocatorName,
  kAnnotation,
  kAutotune,
  kAwaitedStream,
  kBlock,
  kBytes,
  kBytesAccessed,
  kCallStack,
  kCollectiveName,
  kConcreteInputs,
  kCopyKind,
  kDevice,
  kDeviceType,
  kElementsIn,
  kElementsOut,
  kFlops,
  kFunctionCall,
  kGraphId,
  kGrid,
  kGroupName,
  kGroupRanks,
  kGroupSize,
  kHloCategory,
  kHloModule,
  kHloOp,
  kInputDims,
  kInputTypes,
  kInputTypeShapes,
  kIsFunction,
  kKernelDetails,
  kLabels,
  kLongName,
  kMemcpyDetails,
  kMemoryCallDetails,
  kMemsetDetails,
  kMessageType,
  kModelFlops,
  kName,
  kOccupancy,
  kOp,
  kOpName,
  kOutputTypeShapes,
  kParallelism,
  kParentName,
  kProgramId,
  kRegisters,
  kSharedMemory,
  kSource,
  kSourceMemory,
  kStepNumber,
  kTargetMemory,
  kTfOp,
  // These are numbers that differ from event to event.
  kAsync,
  kConsumer,
  kConsumerType,
  kCorrelation,
  kEventRecord,
  kExternalId,
  kForwardThread,
  kId,
  kProducer,
  kProducerType,
  kSequence,
  // These describe an allocation.
  kAddress,
  kAllocationBytes,
  kAvailableBytes,
  kDataType,
  kDeviceId,
  kDeviceOrdinal,
  kFragmentation,
  kInUseBytes,
  kPeakBytes,
  kRequestedBytes,
  kReservedBytes,
  kShape,
  kSignedBytes,
  kCount,
};

constexpr bool is_descriptive(Field field) {
  return field > Field::kIgnored && field < Field::kAsync;
}
constexpr bool is_link(Field field) { return field >= Field::kAsync && field < Field::kAddress; }

Field field_named(std::string_view key);

// One event's fields, as text.
class Fields {  // NOLINT(*-member-init): clearing the values would cost more than all the rest.
 public:
  void set(Field field, std::string_view text) {
    values_[index(field)] = {text.data(), text.size()};
    present_[index(field)] = true;
  }
  bool has(Field field) const { return present_[index(field)]; }
  std::string_view operator[](Field field) const {
    const Text& text = values_[index(field)];
    return has(field) ? std::string_view(text.data, text.size) : "";
  }

  template <class Number = std::int64_t>
  std::optional<Number> number(Field field) const {
    return parse_number<Number>((*this)[field]);
  }

 private:
  static constexpr std::size_t index(Field field) { return static_cast<std::size_t>(field); }

  struct Text {
    const char* data;
    std::size_t size;
  };

  std::array<Text, static_cast<std::size_t>(Field::kCount)> values_;
  std::bitset<static_cast<std::size_t>(Field::kCount)> present_;
};

// One event's link fields.
class LinkFields {
 public:
  void set(Field field, std::uint64_t value) {
    values_[index(field)] = value;
    present_ |= 1U << index(field);
  }
  void clear() { present_ = 0; }
  bool empty() const { return present_ == 0; }
  bool has(Field field) const { return (present_ >> index(field) & 1U) != 0; }
  std::uint64_t operator[](Field field) const { return has(field) ? values_[index(field)] : 0; }

 private:
  static constexpr std::size_t index(Field field) {
    return static_cast<std::size_t>(field) - static_cast<std::size_t>(Field::kAsync);
  }

  static constexpr auto kCount =
      static_cast<std::size_t>(Field::kAddress) - static_cast<std::size_t>(Field::kAsync);

  std::array<std::uint64_t, kCount> values_{};
  std::uint32_t present_ = 0;
};

// The same 64 bits come signed in one event and unsigned in the next.
inline std::optional<std::uint64_t> parse_id(std::string_view text) {
  if (!text.starts_with('-')) return parse_number<std::uint64_t>(text);
  const std::optional<std::int64_t> negative = parse_number<std::int64_t>(text);
  return negative ? std::optional(static_cast<std::uint64_t>(*negative)) : std::nullopt;
}

}  // namespace opscope
