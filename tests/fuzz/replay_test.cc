#include <gtest/gtest.h>

#include <filesystem>

#include "base/io/file.h"
#include "fuzz/target.h"

namespace opscope::fuzz {
namespace {

TEST(Fuzz, EveryFindingStaysFixed) {
  namespace fs = std::filesystem;
  int replayed = 0;
  for (const fs::directory_entry& folder :
       fs::directory_iterator(OPSCOPE_CHECKOUT "/tests/fuzz/findings")) {
    const Target* target = find_target(folder.path().filename().string());
    ASSERT_NE(target, nullptr) << folder;
    for (const fs::directory_entry& file : fs::directory_iterator(folder)) {
      const std::string content = open_file(file.path())->read_all(SIZE_MAX);
      // Exactly as long, so that AddressSanitizer sees a read past the end.
      const std::vector<char> bytes(content.begin(), content.end());
      const std::string_view input(bytes.data(), bytes.size());
      for (const bool is_thorough : {false, true}) {
        Choices choices(input, is_thorough);
        EXPECT_NO_THROW(target->run(input, choices)) << file;
      }
      ++replayed;
    }
  }
  EXPECT_GT(replayed, 0);
}

}  // namespace
}  // namespace opscope::fuzz
