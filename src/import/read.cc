#include "import/read.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/durations.h"
#include "import/python_program.h"
#include "import/reader.h"
#include "import/value_limits.h"

namespace opscope {
namespace {

// Returns why the content ended early, if it did.
std::string read_content(const RunFile& file, const ReadOptions& options, Reading& reading) {
  const Reader& reader = *reader_of(file.format);
  if (reader.read_stream != nullptr) {
    const std::unique_ptr<Stream> text = file.source.open(options.progress);
    reader.read_stream(*text, reading);
    return text->damage();
  }
  const auto [bytes, damage] = file.source.load(options.must_own);
  reader.read(bytes, reading);
  if (options.progress != nullptr) options.progress->advance(file.source.status.size);
  return damage;
}

std::vector<Warning> warnings_of(Reading& reading, const std::string& damage) {
  const Profile& profile = reading.profile();
  const std::string& path = profile.file.path;
  std::vector<Warning> warnings = reading.faults.to_warnings(path);
  if (!damage.empty()) {
    warnings.push_back(
        {"bad-compression", fmt::format("{}: {}; all before that was read.", path, damage)});
  }
  for (const Warning& warning : profile.warnings) {
    warnings.push_back({warning.id, fmt::format("{}: {}", path, warning.message), warning.count});
  }
  // A profiler can repeat one complaint thousands of times.
  constexpr size_t kMostNotes = 3;
  const std::vector<ProducerNote>& notes = profile.notes;
  for (size_t i = 0; i < std::min(notes.size(), kMostNotes); ++i) {
    const size_t more = i + 1 == kMostNotes ? notes.size() - kMostNotes : 0;
    warnings.push_back({"profiler-message",
                        fmt::format("{}: the profiler noted: {}{}", path, notes[i].text,
                                    more > 0 ? fmt::format(" (and {} more)", more) : ""),
                        static_cast<std::int64_t>(more + 1)});
  }
  return warnings;
}

[[noreturn]] void fail_as_eventless(const Profile& profile) {
  const std::string& path = profile.file.path;
  if (!profile.allocations.empty()) {
    throw Error("{} is a memory snapshot, which holds no timings.\nRun: opscope memory {}",
                printable(path), shell_quote(path));
  }
  if (!profile.memory_failures.empty()) {
    throw Error(
        "{} is a log, which holds no events.\nIt tells of memory running out. Run: opscope memory "
        "{}",
        printable(path), shell_quote(path));
  }
  if (!profile.variables.empty()) {
    throw Error(
        "{} holds graphs and no timings.\nTo see where their variables are, run: opscope placement "
        "{}",
        printable(path), shell_quote(path));
  }
  std::string message = printable(path) + " holds no events.";
  for (const Warning& warning : profile.warnings) message += "\n" + printable(warning.message);
  throw Error(message + (profile.warnings.empty()
                             ? "\nThe profiler ran while the program did nothing that it traces. "
                               "Start it before the steps that you want to see."
                             : "\nCopy or record it again."));
}

}  // namespace

Profile read_profile(const RunFile& file, const ReadOptions& options) {
  // A Timeline keeps its dataflow in its events' arguments.
  Reading reading{.details = options.details || (options.memory && file.is_timeline),
                  .memory = options.memory || options.details || file.lacks_events,
                  .part = file.part};
  reading.profile().file = {.path = file.source.path,
                            .format = std::string(reader_of(file.format)->name),
                            .bytes = file.source.status.size};
  std::string damage;
  try {
    damage = read_content(file, options, reading);
  } catch (const Error& error) {
    throw Error("cannot read {}: {}", printable(file.source.path), error.what());
  }
  if (const std::int64_t count = forget_impossible_values(reading.profile()); count > 0) {
    reading.profile().warnings.push_back(
        {"bad-value",
         fmt::format("{} left out, such as a negative size.", count_of(count, "impossible value")),
         count});
  }
  reading.profile().warnings = warnings_of(reading, damage);

  Profile profile = std::move(reading.builder).finish();
  std::ranges::move(repair_durations(profile), std::back_inserter(profile.warnings));
  read_python_program(profile, reading.memory);
  const bool tells_of_memory = !profile.allocations.empty() || !profile.memory_failures.empty() ||
                               !profile.variables.empty();
  if (std::ranges::all_of(profile.tracks, [](const Track& track) { return track.size() == 0; }) &&
      profile.counters.empty() && !(options.memory && tells_of_memory)) {
    fail_as_eventless(profile);
  }
  if (!file.host.empty() && !file.part) profile.host = file.host;
  if (!profile.rank) profile.rank = file.rank;
  profile.participant = file.participant;
  return profile;
}

}  // namespace opscope
