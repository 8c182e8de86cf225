#include "support/test_profile.h"

#include "base/text/text.h"
#include "derive/derive.h"
#include "session/registry.h"

namespace opscope {

Result ask_in_order(std::string_view name, const std::vector<const Profile*>& profiles,
                    const Options& given) {
  const Analysis* analysis = find_analysis(name);
  if (analysis == nullptr) throw std::logic_error("no such analysis");
  const Request request = make_request(*analysis, given);
  Facts facts;
  for (const Profile* profile : profiles) {
    if (!is_selected(*profile, request.filter)) continue;
    facts.merge(Facts::of(Selection(*profile, request), analysis->needs(request.options)));
  }
  const std::vector<RunListing> runs{{"test", "test", profiles.size()}};
  return analysis->present({runs, runs.front(), request, facts});
}

TestProfile::TestProfile(Framework framework) { builder_.profile().framework = framework; }

TestProfile& TestProfile::host(std::string name) {
  builder_.profile().host = std::move(name);
  return *this;
}

TestProfile& TestProfile::rank(std::int64_t number) {
  builder_.profile().rank = number;
  return *this;
}

TestProfile& TestProfile::thread(std::string name) {
  track_ = builder_.add_track(builder_.process("host"), builder_.device("CPU:0"), std::move(name),
                              Track::Role::kThread);
  return *this;
}

TestProfile& TestProfile::lane() {
  thread("lane " + std::to_string(builder_.profile().tracks.size()));
  builder_.track(track_).is_lane = true;
  return *this;
}

TestProfile& TestProfile::stream(std::string_view device, Track::Role role) {
  track_ = builder_.add_track(builder_.process(device), builder_.device(device), "stream", role);
  return *this;
}

TestProfile& TestProfile::step(Duration start, Duration end) {
  return event({.name = "step", .kind = Kind::kStepMarker, .step_number = steps_++}, start, end);
}

TestProfile& TestProfile::op(std::string_view name_and_type, Duration start, Duration end) {
  const bool has_type = contains(name_and_type, ":") && !contains(name_and_type, "::");
  return event({.name = std::string(name_and_type),
                .kind = Kind::kOp,
                .op_name = std::string(has_type ? before_first(name_and_type, ":") : name_and_type),
                .op_type = std::string(has_type ? after_last(name_and_type, ":") : name_and_type)},
               start, end);
}

TestProfile& TestProfile::input(Duration start, Duration end) {
  const std::string name = "IteratorGetNext";
  return event({.name = name, .kind = Kind::kInputWait, .op_name = name, .op_type = name}, start,
               end);
}

TestProfile& TestProfile::span(Kind kind, std::string name, Duration start, Duration end) {
  return event({.name = std::move(name), .kind = kind}, start, end);
}

TestProfile& TestProfile::launch(std::uint64_t link, Duration start, Duration end) {
  builder_.profile().drives_gpu = true;
  return event({.name = "cudaLaunchKernel", .kind = Kind::kLaunch}, start, end, link);
}

TestProfile& TestProfile::kernel(std::string name, Duration start, Duration end,
                                 std::uint64_t link) {
  return event({.name = std::move(name), .kind = Kind::kKernel}, start, end, link);
}

TestProfile& TestProfile::collective(std::string name, Duration start, Duration end,
                                     std::uint64_t link) {
  return event({.name = std::move(name), .kind = Kind::kCollective}, start, end, link);
}

TestProfile& TestProfile::copy(CopyKind kind, std::int64_t bytes, Duration start, Duration end,
                               std::uint64_t link) {
  return event({.name = "Memcpy", .kind = Kind::kCopy, .work = {.copy_kind = kind, .bytes = bytes}},
               start, end, link);
}

TestProfile& TestProfile::event(const LabelSpec& spec, Duration start, Duration end,
                                std::uint64_t link) {
  Track& track = builder_.track(track_);
  const EventIndex index = track.add(start, end - start, builder_.label(spec));
  if (link != 0) {
    (track.on_host() ? track.causes : track.effects).push_back({link, Link::kCorrelation, index});
  }
  return *this;
}

Profile TestProfile::build() {
  Profile profile = std::move(builder_).finish();
  derive(profile);
  return profile;
}

Result ask(std::string_view analysis, const Profile& profile, const Options& given) {
  return ask_in_order(analysis, {&profile}, given);
}

Result ask(std::string_view analysis, std::vector<Profile>& profiles, const Options& given) {
  std::vector<const Profile*> all;
  for (Profile& profile : profiles) {
    profile.participant = profile.file_number = static_cast<std::uint32_t>(all.size());
    all.push_back(&profile);
  }
  return ask_in_order(analysis, all, given);
}

const Finding* finding_in(const Result& result, std::string_view id) {
  const auto found = std::ranges::find(result.findings, id, &Finding::id);
  return found == result.findings.end() ? nullptr : &*found;
}

Cell cell_where(const Table& table, std::string_view key_column, const Cell& key,
                std::string_view column) {
  std::vector<Cell> cells;
  for (size_t row = 0; row < table.rows.size(); ++row) {
    if (table.at(row, key_column) == key) cells.push_back(table.at(row, column));
  }
  EXPECT_EQ(cells.size(), 1U) << "rows of " << table.schema.name << " with " << key_column << " "
                              << testing::PrintToString(key);
  return cells.empty() ? Cell() : cells.front();
}

void PrintTo(const Cell& cell, std::ostream* out) {  // NOLINT(*-naming)
  if (cell.text() != nullptr) {
    *out << '"' << *cell.text() << '"';
  } else if (const std::optional<double> number = cell.number()) {
    *out << *number;
  } else {
    *out << format_cell(cell, Unit::kFlag) << (cell.is_null() ? "null" : "");
  }
}

}  // namespace opscope
