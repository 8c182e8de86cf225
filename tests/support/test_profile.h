#pragma once

#include <gmock/gmock.h>

#include <chrono>
#include <ostream>
#include <string>
#include <vector>

#include "derive/selection/request.h"
#include "derive/selection/selection.h"
#include "model/builder.h"
#include "result/result.h"

// Failures then show times as people read them.
template <>
struct testing::internal::UniversalPrinter<opscope::WideDuration> {
  static void Print(opscope::WideDuration time, std::ostream* out) {  // NOLINT(*-naming)
    *out << opscope::to_microseconds(time) << "us";
  }
};

namespace opscope {

using namespace std::chrono_literals;

// Draws a profile track by track. Every event is given by its start and its end:
//   TestProfile().thread("main").step(0us, 100us).launch(1, 10us, 15us)
//                .stream("GPU:0").kernel("gemm", 20us, 90us, 1).build()
// Times in the built profile count from its first event, so start at zero.
class TestProfile {
 public:
  explicit TestProfile(Framework framework = Framework::kTensorFlow);

  TestProfile& host(std::string name);
  TestProfile& rank(std::int64_t number);
  // Later events go on this track.
  TestProfile& thread(std::string name);
  TestProfile& lane();
  TestProfile& stream(std::string_view device, Track::Role role = Track::Role::kStream);

  TestProfile& step(Duration start, Duration end);  // Numbered from 0.
  TestProfile& op(std::string_view name_and_type, Duration start, Duration end);  // "dense:MatMul"
  TestProfile& input(Duration start, Duration end);
  TestProfile& span(Kind kind, std::string name, Duration start, Duration end);
  // Work with the same `link` is what this launched.
  TestProfile& launch(std::uint64_t link, Duration start, Duration end);
  TestProfile& kernel(std::string name, Duration start, Duration end, std::uint64_t link = 0);
  TestProfile& collective(std::string name, Duration start, Duration end, std::uint64_t link = 0);
  TestProfile& copy(CopyKind kind, std::int64_t bytes, Duration start, Duration end,
                    std::uint64_t link = 0);
  // Any other event. A link makes it a cause on a thread, and an effect on a stream.
  TestProfile& event(const LabelSpec& spec, Duration start, Duration end, std::uint64_t link = 0);

  // For what has no verb here, such as allocations and device properties.
  ProfileBuilder& builder() { return builder_; }

  // Derived. Call it once.
  Profile build();

 private:
  ProfileBuilder builder_;
  TrackId track_ = kNone;
  std::int64_t steps_ = 0;
};

template <class T>
T facts_of(const Profile& profile, const Request& request = {}) {
  return T::of(Selection(profile, request));
}

// What the command of that name returns, findings included. `given` holds options and filters.
Result ask(std::string_view analysis, const Profile& profile, const Options& given = {});
// For a run of several hosts or ranks, which this numbers.
Result ask(std::string_view analysis, std::vector<Profile>& profiles, const Options& given = {});
// For profiles that are numbered already, merged in this order.
Result ask_in_order(std::string_view name, const std::vector<const Profile*>& profiles,
                    const Options& given = {});

// Null when the result has none with that id.
const Finding* finding_in(const Result& result, std::string_view id);

// The cell of the only row whose `key_column` holds `key`. Fails the test unless there is one.
Cell cell_where(const Table& table, std::string_view key_column, const Cell& key,
                std::string_view column);

void PrintTo(const Cell& cell, std::ostream* out);  // NOLINT(*-naming): GoogleTest's name.

}  // namespace opscope
