#pragma once

#include <array>
#include <cstdint>
#include <string_view>
#include <vector>

#include "import/names/tensor_types.h"
#include "import/wire.h"

// Field numbers are those of XLA's hlo.proto and xla_data.proto.
namespace opscope {

constexpr int kProtoModule = 1;
constexpr int kModuleComputations = 3;
constexpr int kComputationInstructions = 2;
constexpr int kMetadataOpType = 1;
constexpr int kMetadataOpName = 2;
constexpr int kMetadataSourceFile = 3;
constexpr int kMetadataSourceLine = 4;
constexpr int kMetadataStackFrame = 15;
constexpr int kModuleStackFrames = 17;

enum InstructionField : std::uint8_t {
  kHloName = 1,
  kHloOpcode = 2,
  kHloShape = 3,
  kHloMetadata = 7,
  kHloWindow = 15,
  kHloConvolutionAxes = 16,
  kHloCallTarget = 28,
  kHloDotAxes = 30,
  kHloId = 35,
  kHloOperands = 36,
  kHloCalled = 38,
  kHloBackendConfig = 43,
};

// A repeated integer, which proto3 packs.
inline std::vector<std::uint64_t> packed_in(std::string_view message, std::uint64_t field) {
  std::vector<std::uint64_t> numbers;
  unsigned shift = 0;
  for (const char byte : bytes_in(message, field)) {
    if (shift == 0) numbers.push_back(0);
    numbers.back() |= std::uint64_t{static_cast<std::uint8_t>(byte) & 0x7fU} << (shift % 64);
    shift = static_cast<std::uint8_t>(byte) < 0x80 ? 0 : shift + 7;
  }
  return numbers;
}

// Of a tuple, its first array: a library's call returns its result and then its scratch space.
inline TensorType type_of_shape(std::string_view shape) {
  constexpr std::array kNames{
      "",       "bool",      "int8",     "int16", "int32",      "int64",       "uint8",
      "uint16", "uint32",    "uint64",   "half",  "float",      "double",      "",
      "",       "complex64", "bfloat16", "",      "complex128", "float8_e5m2", "float8_e4m3fn"};
  if (const std::string_view first = bytes_in(shape, 4); !first.empty()) shape = first;
  const std::uint64_t element = varint_in(shape, 2);
  TensorType type{element < kNames.size() ? kNames[element] : ""};
  for (const std::uint64_t size : packed_in(shape, 3))
    type.dimensions.push_back(static_cast<std::int64_t>(size & INT64_MAX));
  return type;
}

}  // namespace opscope
