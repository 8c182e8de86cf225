#include "export/chrome_trace.h"

#include <fmt/format.h>
#include <simdjson.h>

#include <map>

#include "base/text/text.h"
#include "support/test_files.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

using testing::ElementsAre;
using testing::IsEmpty;
using testing::Pair;

// The converted trace's arrows as a viewer finds them: it goes by time, and binds each end to the
// last event to start on that thread. Fails the test for what a viewer would call an error.
std::vector<std::string> arrows_drawn_for(const Profile& profile) {
  StringOutput output;
  write_chrome_trace({&profile, 1}, {}, output);
  simdjson::dom::parser parser;
  std::multimap<double, simdjson::dom::element> by_time;
  for (const simdjson::dom::element event : parser.parse(output.text())["traceEvents"]) {
    if (event["ts"].is_number()) by_time.emplace(event["ts"].get_double(), event);
  }
  std::map<std::int64_t, std::string_view> latest_on;
  std::map<std::int64_t, std::string_view> tails;
  std::vector<std::string> arrows;
  for (const auto& [time, event] : by_time) {
    const std::string_view phase = event["ph"];
    std::string_view& latest = latest_on[event["tid"]];
    if (phase == "X") latest = event["name"];
    if (phase == "s") {
      EXPECT_TRUE(tails.emplace(event["id"], latest).second) << "an id is used twice";
    } else if (phase == "f") {
      EXPECT_TRUE(tails.contains(event["id"])) << "an end has no start";
      arrows.push_back(fmt::format("{}>{}", tails[event["id"]], latest));
    }
  }
  EXPECT_EQ(arrows.size(), tails.size()) << "a start has no end";
  return arrows;
}

std::map<std::string, std::int64_t> left_out_of(const Profile& profile) {
  StringOutput output;
  std::map<std::string, std::int64_t> counts;
  for (const Warning& warning : write_chrome_trace({&profile, 1}, {}, output)) {
    counts[warning.id] = warning.count;
  }
  return counts;
}

std::string drawn(std::string_view name, int thread, int start, int end) {
  return fmt::format(R"({{"ph":"X","name":"{}","pid":1,"tid":{},"ts":{},"dur":{}}})", name, thread,
                     start, end - start);
}

std::string flow_mark(char phase, int id, int thread, int time) {
  return fmt::format(
      R"({{"ph":"{}","cat":"c","name":"n","id":{},"bp":"e","pid":1,"tid":{},"ts":{}}})", phase, id,
      thread, time);
}

Profile profile_of(const std::vector<std::string>& events) {
  return open_content("[" + join(events, ",") + "]");
}

std::vector<std::string> arrows_among(const std::vector<std::string>& events) {
  return arrows_drawn_for(profile_of(events));
}

TEST(ChromeTrace, AnArrowNeverEndsBeforeItStarts) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .step(0us, 100us)
                              .event({.name = "early", .kind = Kind::kLaunch}, 10us, 15us, 1)
                              .event({.name = "late", .kind = Kind::kLaunch}, 50us, 55us, 2)
                              .stream("GPU:0")
                              .kernel("overlaps", 8us, 20us, 1)
                              .kernel("is over", 45us, 48us, 2)
                              .build();

  EXPECT_THAT(arrows_drawn_for(profile), ElementsAre("early>overlaps"));
  EXPECT_THAT(left_out_of(profile), ElementsAre(Pair("backward-flow", 1)));
}

TEST(ChromeTrace, AFlowWithOneEndIsLeftOut) {
  const Profile profile =
      profile_of({drawn("a", 1, 0, 10), drawn("b", 2, 20, 30), flow_mark('s', 1, 1, 0),
                  flow_mark('f', 2, 2, 20), flow_mark('s', 3, 1, 15), flow_mark('f', 3, 2, 20)});

  EXPECT_THAT(arrows_drawn_for(profile), IsEmpty());
  EXPECT_THAT(left_out_of(profile), ElementsAre(Pair("unpaired-flow", 4)));
}

TEST(ChromeTrace, AnIdThatIsUsedAgainGivesSeparateArrows) {
  EXPECT_THAT(
      arrows_among({drawn("a", 1, 0, 10), drawn("b", 2, 20, 30), drawn("c", 1, 40, 50),
                    drawn("d", 2, 60, 70), flow_mark('s', 1, 1, 10), flow_mark('t', 1, 2, 20),
                    flow_mark('s', 1, 1, 50), flow_mark('t', 1, 2, 60)}),
      ElementsAre("a>b", "c>d"));
}

TEST(ChromeTrace, EachEndFollowsItsEventOntoALaneOfItsOwn) {
  EXPECT_THAT(
      arrows_among({drawn("graph", 1, 0, 10), drawn("first", 2, 20, 40), drawn("second", 2, 30, 50),
                    flow_mark('s', 1, 1, 0), flow_mark('f', 1, 2, 20), flow_mark('f', 1, 2, 30)}),
      ElementsAre("graph>first", "graph>second"));
}

}  // namespace
}  // namespace opscope
