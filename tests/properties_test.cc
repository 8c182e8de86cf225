// Invariants over random profiles. The seed is fixed; RC_PARAMS="seed=N" tries another.

#include <rapidcheck.h>

#include <cstdlib>
#include <numeric>

#include "base/interval_set.h"
#include "base/parallel/parallel.h"
#include "base/text/json_writer.h"
#include "export/chrome_trace.h"
#include "features/ops/op_facts.h"
#include "features/steps/idle_facts.h"
#include "features/steps/step_facts.h"
#include "model/issuing_step.h"
#include "model/sweep.h"
#include "result/render.h"
#include "simulate/critical_path.h"
#include "simulate/remedies.h"
#include "support/test_files.h"
#include "support/test_profile.h"

namespace opscope {
namespace {

constexpr int kLatest = 200;

template <class Property>
bool holds(Property property) {
  setenv("RC_PARAMS", "seed=1 max_success=60", 0);
  return rc::check(property);
}

int pick(int least, int most) { return *rc::gen::resize(100, rc::gen::inRange(least, most + 1)); }

Interval any_interval() {
  const int start = pick(0, kLatest - 1);
  return {std::chrono::microseconds(start),
          std::chrono::microseconds(std::min(start + pick(0, 40), kLatest))};
}

// Events overlap in every way.
Profile any_profile() {
  TestProfile drawing(Framework::kPyTorch);
  drawing.thread("steps").step(0us, 70us).step(70us, 150us).step(160us, 200us);
  std::uint64_t launches = 0;
  for (int threads = pick(1, 3); threads > 0; --threads) {
    drawing.thread("thread");
    for (int events = pick(1, 12); events > 0; --events) {
      const auto [start, end] = any_interval();
      const int kind = pick(0, 5);
      if (kind == 0) drawing.input(start, end);
      if (kind == 1) drawing.launch(++launches, start, end);
      if (kind > 1) drawing.op("op" + std::to_string(kind), start, end);
    }
  }
  for (int streams = pick(0, 3); streams > 0; --streams) {
    drawing.stream("GPU:" + std::to_string(pick(0, 1)));
    for (int events = pick(1, 8); events > 0; --events) {
      const auto [start, end] = any_interval();
      const auto link = static_cast<std::uint64_t>(pick(0, static_cast<int>(launches)));
      const int kind = pick(0, 3);
      if (kind == 0) drawing.copy(CopyKind::kHostToDevice, 1024, start, end, link);
      if (kind == 1) drawing.collective("nccl", start, end, link);
      if (kind > 1) drawing.kernel("kernel" + std::to_string(kind), start, end, link);
    }
  }
  return drawing.build();
}

std::string json_of(const Result& result) {
  StringOutput output;
  JsonWriter json(output);
  write_json(result, json);
  json.flush();
  return output.text();
}

TEST(Properties, IntervalSetsAgreeWithCountingInstants) {
  EXPECT_TRUE(holds([] {
    std::array<std::array<bool, kLatest>, 2> covered{};
    std::array<IntervalSet, 2> sets;
    const auto set_where = [&](auto wanted) {
      IntervalSet set;
      for (int at = 0; at < kLatest; ++at) {
        if (wanted(covered[0][at], covered[1][at])) set.append({at * 1us, (at + 1) * 1us});
      }
      return set;
    };
    // One set may have many short intervals within one of the other's.
    for (std::array<bool, kLatest>& side : covered) {
      const int mean_length = pick(1, 4) == 1 ? kLatest / 3 : pick(1, 4);
      bool is_in = pick(0, 1) == 1;
      for (bool& instant : side) instant = is_in = is_in != (pick(0, mean_length) == 0);
    }
    sets[0] = set_where([](bool first, bool) { return first; });
    sets[1] = set_where([](bool, bool second) { return second; });
    RC_ASSERT(sets[0].united_with(sets[1]).intervals() == set_where(std::logical_or()).intervals());
    RC_ASSERT(sets[0].within(sets[1]).intervals() == set_where(std::logical_and()).intervals());
    RC_ASSERT(sets[0].without(sets[1]).intervals() == set_where(std::greater()).intervals());
  }));
}

TEST(Properties, AStepListsTheThreadsOnWhichAnEventStartsInIt) {
  EXPECT_TRUE(holds([] {
    const Profile profile = any_profile();
    const auto listed = threads_by_step(profile.tracks, profile.steps);
    for (size_t step = 0; step < profile.steps.size(); ++step) {
      const auto is_inside = [&](Duration start) {
        return profile.steps[step].host_time.contains(start);
      };
      std::vector<TrackId> expected;
      for (TrackId id = 0; id < profile.tracks.size(); ++id) {
        const Track& track = profile.tracks[id];
        if (track.on_host() && std::ranges::any_of(track.start, is_inside)) expected.push_back(id);
      }
      RC_ASSERT(listed[step] == expected);
    }
  }));
}

TEST(Properties, SelfTimesAddUpToBusyTime) {
  EXPECT_TRUE(holds([] {
    const Profile profile = any_profile();
    for (const Track& track : profile.tracks) {
      if (!track.on_host()) continue;
      const auto is_op = [&](EventIndex event) {
        return profile.label_of(track, event).op != kNone;
      };
      RC_ASSERT(std::reduce(track.self.begin(), track.self.end()) ==
                covered_by(track, is_op).length());
    }
  }));
}

TEST(Properties, DeviceRowsAddUpToAllDeviceWork) {
  EXPECT_TRUE(holds([] {
    const Profile profile = any_profile();
    WideDuration rest{};
    for (const Track& track : profile.tracks) {
      if (track.on_device()) rest += std::reduce(track.duration.begin(), track.duration.end());
    }
    for (const auto& [op, totals] : facts_of<OpFacts>(profile).ops) {
      if (op.side == Side::kDevice) rest -= totals.self;
    }
    RC_ASSERT(narrow(rest) == 0us);
  }));
}

TEST(Properties, AStepsPartsAddUpToTheStep) {
  EXPECT_TRUE(holds([] {
    for (const StepRow& step : facts_of<StepFacts>(any_profile()).steps) {
      RC_ASSERT(narrow(step.parts.total()) == narrow(step.place.length()));
      for (const Part part : kParts) RC_ASSERT(narrow(step.parts[part]) >= 0us);
    }
  }));
}

TEST(Properties, IdleCausesAddUpToIdleTimeAndThePathFillsTheSteps) {
  EXPECT_TRUE(holds([] {
    const Profile profile = any_profile();
    const auto steps = facts_of<StepFacts>(profile);
    WideDuration idle{};
    for (const StepRow& row : steps.device_steps)
      idle += row.parts.total() - row.parts.device_work();
    for (const auto& [device, totals] : facts_of<IdleFacts>(profile).devices) {
      idle -= std::reduce(totals.idle.begin(), totals.idle.end());
    }
    RC_ASSERT(narrow(idle) == 0us);

    WideDuration unfilled{};
    for (const StepRow& row : steps.steps) unfilled += row.place.length();
    const Request request;
    for (const PathSpan& span : critical_path(Selection(profile, request)))
      unfilled -= span.time.length();
    RC_ASSERT(narrow(unfilled) == 0us);
  }));
}

TEST(Properties, NoInstantIsLostToTwoCauses) {
  EXPECT_TRUE(holds([] {
    const Profile profile = any_profile();
    const Request request{.filter = {.devices = {"GPU:0"}}};
    const Selection selection(profile, request);
    IntervalSet charged;
    for (const Remedy remedy : kRemedies) {
      const IntervalSet lost = time_lost_to(selection, remedy).front();
      RC_ASSERT(lost.within(charged).empty());
      charged = charged.united_with(lost);
    }
  }));
}

TEST(Properties, NeitherThreadsNorMergeOrderNorAClockChangesAResult) {
  EXPECT_TRUE(holds([] {
    std::vector<Profile> ranks;
    ranks.reserve(3);
    for (int rank = 0; rank < 3; ++rank) ranks.push_back(any_profile());
    for (const std::string_view analysis :
         {"report", "ops", "kernels", "steps", "info", "whatif", "input"}) {
      set_thread_limit(1);
      const std::string before = json_of(ask(analysis, ranks));
      set_thread_limit(4);
      ranks[1].origin += 1h;
      RC_ASSERT(json_of(ask_in_order(analysis, {&ranks[2], ranks.data(), &ranks[1]})) == before);
    }
  }));
  set_thread_limit(0);
}

TEST(Properties, AConvertedTraceHoldsEveryEventAtItsTime) {
  using Event = std::pair<Interval, std::string>;
  const auto events_of = [](const Profile& profile) {
    std::vector<Event> events;
    for (const Track& track : profile.tracks) {
      for (EventIndex event = 0; event < track.size(); ++event) {
        events.emplace_back(track.interval(event),
                            profile.strings[profile.label_of(track, event).name]);
      }
    }
    std::ranges::sort(events);
    return events;
  };
  EXPECT_TRUE(holds([&] {
    const Profile profile = any_profile();
    StringOutput trace;
    write_chrome_trace({&profile, 1}, {}, trace);
    const bool is_same = events_of(open_content(trace.text())) == events_of(profile);
    RC_ASSERT(is_same);
  }));
}

}  // namespace
}  // namespace opscope
