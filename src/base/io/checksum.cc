#include "base/io/checksum.h"

#include <isa-l/crc.h>

namespace opscope {

std::uint32_t crc32c(std::string_view bytes) {
  constexpr size_t kLargestPiece = 1 << 30;  // ISA-L takes the length as an int.
  std::uint32_t crc = ~0U;
  for (size_t at = 0; at < bytes.size(); at += kLargestPiece) {
    const std::string_view piece = bytes.substr(at, kLargestPiece);
    crc = crc32_iscsi(reinterpret_cast<std::uint8_t*>(const_cast<char*>(piece.data())),
                      static_cast<int>(piece.size()), crc);
  }
  return ~crc;
}

}  // namespace opscope
