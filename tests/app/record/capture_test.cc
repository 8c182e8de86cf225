#include "app/record/capture.h"

#include <gmock/gmock.h>

#include "app/record/profiler_service.h"
#include "base/error.h"
#include "support/test_files.h"

namespace opscope {
namespace {

TEST(CaptureTargets, AreListedOnceEach) {
  EXPECT_THAT(parse_targets("grpc://a.b:1, [::1]:6009,a.b:1"),
              testing::ElementsAre(CaptureTarget{"a.b", 1}, CaptureTarget{"[::1]", 6009}));
}

TEST(CaptureTargets, NeedAHostAndAPort) {
  for (const char* text : {"", "host", ":1", "host:0", "host:65536", "unix:/tmp/a:1", "a:1,"}) {
    EXPECT_THROW(parse_targets(text), Error) << text;
  }
}

TEST(CaptureTargets, AreLoopbackOnlyByAPlainSpelling) {
  for (const char* host : {"localhost", "127.0.0.1", "127.8.9.10", "[::1]"}) {
    EXPECT_TRUE((CaptureTarget{host, 1}.is_loopback())) << host;
  }
  for (const char* host : {"localhost.example", "127.0.0.1.example", "127.0.0.999", "0.0.0.0"}) {
    EXPECT_FALSE((CaptureTarget{host, 1}.is_loopback())) << host;
  }
}

TEST(ProfileReply, HoldsItsXSpaceWhereverTheServersVersionPutsIt) {
  const auto tool = [](const char* name, const char* content) {
    return message_field(6, message_field(1, name) + message_field(2, content));
  };
  EXPECT_EQ(decode_profile_reply(message_field(8, "new")).xspace, "new");
  EXPECT_EQ(decode_profile_reply(tool("overview", "no") + tool("xplane.pb", "old")).xspace, "old");
  EXPECT_TRUE(decode_profile_reply(number_field(7, 1)).empty_trace);
  EXPECT_FALSE(decode_profile_reply("").empty_trace);
}

TEST(ProfileReply, AnXSpaceWithOnlyEmptyLinesHasNoEvents) {
  const auto with_line = [](const std::string& line) {
    return message_field(1, message_field(3, line));
  };
  EXPECT_FALSE(has_events(with_line(message_field(2, "name"))));
  EXPECT_TRUE(has_events(with_line(message_field(4, ""))));
}

}  // namespace
}  // namespace opscope
