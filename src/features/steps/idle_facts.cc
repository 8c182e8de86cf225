#include "features/steps/idle_facts.h"

#include <algorithm>
#include <numeric>

namespace opscope {
namespace {

constexpr std::array<std::pair<std::string_view, std::string_view>, kIdleCauses> kCauseTexts{{
    {"profiler", "starting or stopping the profiler, or emptying its buffers"},
    {"loading", "loading a kernel for its first use"},
    {"outside", "not yet at the first kernel of the capture, or past the last"},
    {"input", "waiting for the next batch"},
    {"compile", "tracing or compiling"},
    {"autotune", "timing algorithms for a new shape"},
    {"communication", "exchanging data with other hosts"},
    {"latency", "ahead: the next kernel was launched, and waited for something else"},
    {"copy", "copying to or from the device"},
    {"sync", "waiting for the device, or catching up afterwards"},
    {"eager", "dispatching eager ops one by one"},
    {"launch", "launching the next kernel"},
    {"host_op", "running an op on the CPU"},
    {"runtime", "in the framework, outside any op"},
    {"python", "in Python, or in other code that is not traced"},
    {"other", "not recorded: Python, or another process"},
}};

}  // namespace

IdleFacts::Totals& IdleFacts::Totals::operator+=(const Totals& other) {
  for (size_t cause = 0; cause < kIdleCauses; ++cause) idle[cause] += other.idle[cause];
  span += other.span;
  return *this;
}

IdleFacts IdleFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  IdleFacts facts;
  for (const IdleBlame::OnDevice& blame : selection.shared<IdleBlame>().devices) {
    const Device& device = profile.devices[blame.device];
    Totals& totals =
        facts.devices[{Participant::of(profile), profile.host_of(device), device.name}];
    for (size_t cause = 0; cause < kIdleCauses; ++cause) {
      totals.idle[cause] = blame.by_cause[cause].length();
    }
    for (const Interval& window : selection.windows()) totals.span += window.length();
  }
  return facts;
}

std::string_view meaning_of(IdleCause cause) {
  return kCauseTexts[static_cast<size_t>(cause)].second;
}

TableSchema idle_schema() {
  return {"idle",
          "What the host was doing while each device had no work",
          {{"host", Unit::kText, "Its machine"},
           {"rank", Unit::kId, "Its rank"},
           {"device", Unit::kText, "The device"},
           {"cause", Unit::kText, "Such as input, launch, sync or python"},
           {"total_us", Unit::kMicroseconds, "Idle time over all steps"},
           {"total_share", Unit::kShare, "That time as a share of the steps"},
           {"meaning", Unit::kText, "What the host was doing, in words"}}};
}

Table idle_table(const IdleFacts& facts) {
  Table table{idle_schema()};
  for (const auto& [key, totals] : facts.devices) {
    const auto& [participant, host, device] = key;
    std::array<size_t, kIdleCauses> causes{};
    std::iota(causes.begin(), causes.end(), 0);
    std::ranges::stable_sort(causes, {}, [&](size_t cause) { return -totals.idle[cause]; });
    for (const size_t cause : causes) {
      if (totals.idle[cause] == Duration()) continue;
      table.rows.push_back({text_or_null(host), participant.rank, device, kCauseTexts[cause].first,
                            totals.idle[cause], share(totals.idle[cause], totals.span),
                            kCauseTexts[cause].second});
    }
  }
  return table;
}

}  // namespace opscope
