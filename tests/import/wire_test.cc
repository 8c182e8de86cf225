#include "import/wire.h"

#include <gtest/gtest.h>

#include <protozero/pbf_writer.hpp>

namespace opscope {
namespace {

TEST(Wire, ReadsVarintsOfEveryLengthWhateverFollowsThem) {
  for (int bits = 1; bits <= 64; ++bits) {
    for (const std::uint64_t pattern : {UINT64_MAX, std::uint64_t{0x9e3779b97f4a7c15}}) {
      const std::uint64_t value = pattern >> (64 - bits);
      std::string message;
      protozero::pbf_writer writer(message);
      writer.add_uint64(1, value);
      for (size_t size = 1; size < message.size(); ++size) {
        WireReader cut(std::string_view(message).substr(0, size));
        EXPECT_FALSE(cut.next());
        EXPECT_TRUE(cut.damaged());
      }
      EXPECT_EQ(varint_in(message, 1), value);
      writer.add_uint64(2, ~value);
      writer.add_uint64(3, value);
      EXPECT_EQ(varint_in(message, 1), value);
      EXPECT_EQ(varint_in(message, 2), ~value);
      EXPECT_EQ(varint_in(message, 3), value);
    }
  }
}

TEST(Wire, StopsAtAVarintOfOverTenBytes) {
  const std::string message = "\x08" + std::string(10, '\xff') + "\x01";
  WireReader reader(message);
  EXPECT_FALSE(reader.next());
  EXPECT_TRUE(reader.damaged());
}

}  // namespace
}  // namespace opscope
