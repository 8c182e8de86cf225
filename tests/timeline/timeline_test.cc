#include "timeline/timeline.h"

#include <random>

#include "support/test_profile.h"
#include "timeline/arrows.h"
#include "timeline/excerpt.h"
#include "timeline/search.h"
#include "timeline/totals.h"

namespace opscope::timeline {
namespace {

using testing::ElementsAre;
using testing::FieldsAre;
using testing::IsEmpty;

std::string_view name_at(const Timeline& timeline, EventId id) {
  const Event event = timeline.events()[id];
  return event.profile().strings[event.label().name];
}

// One text a level, from the top.
std::vector<std::string> picture_of(const Timeline& timeline) {
  std::vector<std::string> lines;
  for (const Level& level : timeline.levels()) {
    std::string& line = lines.emplace_back();
    for (std::uint32_t at = 0; at < level.size(); ++at) line += name_at(timeline, level.id(at));
  }
  return lines;
}

TEST(Timeline, AnEventLiesBelowTheOneAroundIt) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .op("a", 0us, 100us)
                              .op("b", 10us, 40us)
                              .op("c", 20us, 30us)
                              .op("d", 40us, 100us)
                              .op("e", 100us, 110us)
                              .build();
  EXPECT_THAT(picture_of(Timeline({&profile, 1})), ElementsAre("ae", "bd", "c"));
}

TEST(Timeline, EventsThatOverlapInPartAreBothSeenAndKeepTheirChildren) {
  const Profile profile = TestProfile()
                              .thread("main")
                              .op("a", 0us, 50us)
                              .op("b", 40us, 100us)
                              .op("c", 60us, 70us)
                              .build();
  EXPECT_THAT(picture_of(Timeline({&profile, 1})), ElementsAre("a", "b", "c"));
}

TEST(Timeline, AChainOfOverlapsTakesTwoLevelsNotAStaircase) {
  const Profile profile = TestProfile()
                              .stream("GPU:0")
                              .kernel("a", 0us, 12us)
                              .kernel("b", 10us, 22us)
                              .kernel("c", 20us, 32us)
                              .kernel("d", 30us, 42us)
                              .build();
  EXPECT_THAT(picture_of(Timeline({&profile, 1})), ElementsAre("ac", "bd"));
}

TEST(Timeline, TwoInstantsAtOneTimeDoNotHideEachOther) {
  const Profile profile = TestProfile().thread("main").op("a", 0us, 0us).op("b", 0us, 0us).build();
  EXPECT_THAT(picture_of(Timeline({&profile, 1})), ElementsAre("a", "b"));
}

TEST(Timeline, AHostsStepFilesShareTheirRowsAndRanksDoNot) {
  std::vector<Profile> files;
  for (const char* name : {"a", "b", "c"}) {
    files.push_back(TestProfile().thread("main").op(name, 0us, 10us).build());
  }
  files[1].offset = 50us;
  files[2].participant = 1;
  const Timeline timeline(files);
  EXPECT_THAT(picture_of(timeline), ElementsAre("ab", "c"));
  EXPECT_EQ(timeline.span(), (Span{0, 60}));
}

TEST(Timeline, DevicesComeBeforeTheHostAndLanesMakeOneRow) {
  const Profile profile = TestProfile()
                              .lane()
                              .op("a", 0us, 10us)
                              .lane()
                              .op("b", 5us, 8us)
                              .stream("GPU:0")
                              .kernel("k", 0us, 5us)
                              .build();
  const Timeline timeline({&profile, 1});
  EXPECT_EQ(timeline.rows().size(), 2);
  EXPECT_THAT(picture_of(timeline), ElementsAre("k", "a", "b"));
}

TEST(Timeline, NoTwoEventsOfALevelOverlapHoweverTheyLie) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the same cases each time.
  TestProfile drawn;
  drawn.thread("main");
  constexpr EventId kEvents = 3000;
  for (EventId i = 0; i < kEvents; ++i) {
    const Duration start = 1us * (random() % 1000);
    drawn.op("x", start, start + 1us * (random() % 400));
  }
  const Profile profile = drawn.build();
  const Timeline timeline({&profile, 1});
  std::set<EventId> seen;
  for (std::uint32_t number = 0; number < timeline.levels().size(); ++number) {
    const Level& level = timeline.levels()[number];
    for (std::uint32_t at = 0; at < level.size(); ++at) {
      seen.insert(level.id(at));
      ASSERT_EQ(timeline.place_of(level.id(at)), std::pair(number, at));
      ASSERT_TRUE(at == 0 || timeline.events()[level.id(at - 1)].span().end <= level.start(at));
    }
  }
  EXPECT_EQ(seen.size(), kEvents);
}

TEST(Level, SlicesHoldEveryEventOfTheWindowOnceInAFewBoxesABucket) {
  std::mt19937 random(7);  // NOLINT(bugprone-random-generator-seed): the same cases each time.
  Level level;
  std::vector<Span> spans;
  for (double now = 0; spans.size() < 20'000; now = spans.back().end) {
    const double start = now + static_cast<double>(random() % 3);
    spans.push_back({start, start + (random() % 100 == 0 ? 500 : 1)});
    level.append(spans.back(), spans.size() - 1);
  }
  for (const double bucket : {0.5, 7.0, 300.0, 1e4}) {
    const Span window{1000.5, 90'000.5};
    std::vector<Slice> slices;
    level.slice(window, bucket, slices);
    std::int64_t count = 0;
    for (const Slice& slice : slices) {
      count += slice.count;
      ASSERT_LT(slice.sample - slice.first, slice.count);
      ASSERT_TRUE(slice.count == 1 || slice.span.length() < 2 * bucket);
    }
    EXPECT_EQ(count, std::ranges::count_if(spans, [&](const Span& span) {
                return span.end > window.start && span.start < window.end;
              }));
    EXPECT_LE(static_cast<double>(slices.size()), 2 * (window.length() / bucket + 2));
  }
}

TEST(Counter, APeakBetweenTwoPixelsIsKept) {
  Counter counter;
  for (int i = 0; i < 1000; ++i) counter.append(i, i == 700 ? 99 : 1);
  EXPECT_THAT(counter.points({100, 999}, 500),
              ElementsAre(FieldsAre(99, 1, 1), FieldsAre(100, 1, 1), FieldsAre(500, 99, 1)));
}

Profile launching() {
  return TestProfile()
      .thread("main")
      .op("net/dense:MatMul", 0us, 100us)
      .op("net/dense/bias:Add", 20us, 60us)
      .launch(1, 30us, 40us)
      .op("network:Relu", 100us, 120us)
      .stream("GPU:0")
      .kernel("add_kernel", 50us, 150us, 1)
      .build();
}

TEST(Arrows, LeadFromAnOpAndItsLaunchToTheKernel) {
  const Profile profile = launching();
  const Events events({&profile, 1});
  const Arrows arrows(events);
  EXPECT_THAT(arrows.reaching(4), ElementsAre(FieldsAre(1, 4, "op"), FieldsAre(2, 4, "launch")));
  EXPECT_THAT(arrows.leaving(2), ElementsAre(FieldsAre(2, 4, "launch")));
  EXPECT_THAT(arrows.leaving(0), IsEmpty());
}

TEST(Arrows, LeadFromATensorsLatestProducerToEachConsumer) {
  Profile profile = TestProfile()
                        .lane()
                        .op("x:Const", 0us, 1us)
                        .op("x:Const", 10us, 11us)
                        .op("y:Neg", 20us, 21us)
                        .op("z:Neg", 30us, 31us)
                        .build();
  profile.nodes = {{{0, 0}},
                   {{0, 1}},
                   {{0, 2}, {profile.strings.intern("x:1")}},
                   {{0, 3}, {profile.strings.intern("x/_12")}}};
  const Events events({&profile, 1});
  const Arrows arrows(events);
  EXPECT_THAT(arrows.leaving(0), IsEmpty());
  EXPECT_THAT(arrows.leaving(1), ElementsAre(FieldsAre(1, 2, "x:1"), FieldsAre(1, 3, "x/_12")));
}

TEST(Arrows, FindANodeWhoseOwnNameLooksReceived) {
  Profile profile = TestProfile()
                        .lane()
                        .op("W:Const", 0us, 1us)
                        .op("W_G1:Const", 10us, 11us)
                        .op("y:Neg", 20us, 21us)
                        .build();
  profile.nodes = {{{0, 0}}, {{0, 1}}, {{0, 2}, {profile.strings.intern("W_G1/_3")}}};
  const Events events({&profile, 1});
  const Arrows arrows(events);
  EXPECT_THAT(arrows.leaving(1), ElementsAre(FieldsAre(1, 2, "W_G1/_3")));
}

Matches matches_of(const Timeline& timeline, std::string_view text) {
  return {timeline,
          events_with(timeline.events(), text, [](const Strand&, LabelId) { return "as drawn"; })};
}

TEST(Search, FindsByAnyPartOfANameOrExactlyByAField) {
  const Profile profile = launching();
  const Timeline timeline({&profile, 1});
  const auto count = [&](const char* text) { return matches_of(timeline, text).size(); };
  EXPECT_EQ(count("DENSE"), 3);
  EXPECT_EQ(count("op:net/dense"), 1);
  EXPECT_EQ(count("type:Add"), 2);
  EXPECT_EQ(count("as dra… "), timeline.events().size());
  EXPECT_EQ(count("scope:net"), 3);
  EXPECT_EQ(count("name:add"), 0);
}

TEST(Search, NextAndPreviousGoByTimeAndWrapAround) {
  const Profile profile = launching();
  const Timeline timeline({&profile, 1});
  const Matches matches = matches_of(timeline, "dense");
  EXPECT_THAT(*matches.after({0}), FieldsAre(0, 1));
  EXPECT_THAT(*matches.after({20, 1}), FieldsAre(4, 3));
  EXPECT_THAT(*matches.after({50, 4}), FieldsAre(0, 1));
  EXPECT_THAT(*matches.before({50, 4}), FieldsAre(1, 2));
  EXPECT_THAT(*matches.before({0, 0}), FieldsAre(4, 3));
  EXPECT_FALSE(matches_of(timeline, "absent").after({0}));
}

TEST(Totals, CountOnlyTheSelfTimeInsideTheRange) {
  const Profile profile = launching();
  const Timeline timeline({&profile, 1});
  const std::vector<std::uint32_t> rows{0, 1};
  EXPECT_THAT(totals_within(timeline, {45, 100}, rows).ops,
              ElementsAre(FieldsAre(true, "net/dense/bias", "Add", 1, 50),
                          FieldsAre(false, "net/dense", "MatMul", 1, 40),
                          FieldsAre(false, "net/dense/bias", "Add", 1, 15)));
  EXPECT_THAT(totals_within(timeline, {45, 100}, std::span(rows).first(1)).events,
              ElementsAre(FieldsAre(true, "add_kernel", "kernel", 1, 50)));
}

TEST(Excerpt, KeepsTypicalStepsAndWhatIsWanted) {
  TestProfile drawn;
  drawn.thread("main");
  Duration now{};
  for (const int length : {900, 100, 100, 500, 100, 100, 100, 100, 100, 700}) {
    drawn.step(now, now + 1us * length).op("x", now + 1us, now + 2us);
    now += 1us * length;
  }
  const Profile profile = drawn.build();
  const Timeline timeline({&profile, 1});
  const Excerpt excerpt = choose_excerpt(timeline, timeline.hosts(), 100, {{0, {10, 20}}});
  EXPECT_THAT(excerpt.steps, ElementsAre(4, 5, 6, 7, 8));
  EXPECT_THAT(excerpt.windows.at(0), ElementsAre(Span{10, 20}, Span{1600, 2100}));
  EXPECT_THAT(choose_excerpt(timeline, timeline.hosts(), 5, {}).steps, ElementsAre(1, 2));
}

}  // namespace
}  // namespace opscope::timeline
