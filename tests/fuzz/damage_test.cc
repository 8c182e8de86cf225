// Every file of examples/, cut short or with a byte changed.

#include <gmock/gmock.h>

#include <cstring>
#include <filesystem>
#include <random>

#include "base/error.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "import/wire.h"
#include "session/chosen_run.h"
#include "session/load.h"
#include "support/test_files.h"

namespace opscope::fuzz {
namespace {

struct Example {
  std::string name;
  std::string content;
};

std::vector<Example> every_example() {
  std::vector<Example> examples;
  for (const FolderEntry& entry : walk_folder(OPSCOPE_CHECKOUT "/examples")) {
    if (contains(entry.path, "__pycache__")) continue;
    examples.push_back({std::string(after_last(entry.path, "/examples/")),
                        open_file(entry.path)->read_all(SIZE_MAX)});
  }
  return examples;
}

// What a user gets for a file.
struct Opening {
  std::optional<Profile> profile;  // Nothing if it was refused.
  std::set<std::string> warnings;

  static Opening of(const std::string& name, std::string_view content) {
    const TestFolder folder;
    const std::string path = folder.write("logs/" + name, content);
    Opening opening;
    try {
      LoadedProfiles loaded = load_profiles(choose_run(path).run, {}, {.memory = true});
      opening.profile = std::move(loaded.profiles.front());
      for (const Warning& warning : loaded.warnings) {
        EXPECT_THAT(warning.message, testing::HasSubstr(path));
        opening.warnings.insert(replace_all(warning.message, folder.path(), ""));
      }
    } catch (const Error& error) {
      EXPECT_THAT(error.what(), testing::HasSubstr(path));
    }
    return opening;
  }

  bool tells_of_damage(const Opening& whole) const {
    return !profile || !std::ranges::includes(whole.warnings, warnings);
  }
};

// Both ends, where formats have their heads and tails, and seeded places between them.
std::set<size_t> places_in(const Example& example, bool is_profile) {
  const size_t size = example.content.size();
  // Each file takes about the same time. Compressed ones are some ten times their size.
  const size_t work = size * (is_encoded(example.content) ? 10 : 1);
  const size_t count = is_profile ? std::clamp<size_t>(1'200'000 / work, 8, 150) : 2;
  std::mt19937 random(static_cast<unsigned>(size));
  std::set<size_t> places{0, 1, size - 1};
  for (size_t i = 0; i < count; ++i) {
    const size_t near_end = random() % std::min<size_t>(size, 200);
    places.insert(i % 4 == 0 ? near_end : i % 4 == 1 ? size - 1 - near_end : random() % size);
  }
  return places;
}

bool ends_after_a_field(std::string_view message) {
  WireReader reader(message);
  while (reader.next()) {
  }
  return !reader.damaged();
}

bool ends_after_a_record(std::string_view file) {
  constexpr size_t kAroundRecord = 16;
  for (std::uint64_t length = 0; file.size() >= kAroundRecord;) {
    std::memcpy(&length, file.data(), sizeof(length));
    if (length > file.size() - kAroundRecord) break;
    file.remove_prefix(length + kAroundRecord);
  }
  return file.empty();
}

// Then what is left is a whole file of its format, and nothing tells that there was more.
bool is_between_records(const Example& example, std::string_view format, size_t cut) {
  const std::string_view kept = std::string_view(example.content).substr(0, cut);
  if (is_encoded(example.content)) return false;
  if (format == "xspace" || format == "run-metadata") return ends_after_a_field(kept);
  if (format == "event-file") return ends_after_a_record(kept);
  if (trim(example.content.substr(cut)).empty()) return true;
  // The Trace Event Format lets a bare array go without its closing bracket.
  const bool is_bare_array = kept.starts_with('[');
  return (is_bare_array || format == "step-stats-text") &&
         std::ranges::count(kept, '{') == std::ranges::count(kept, '}');
}

// A log is free text, so a cut may go unseen. But no figure may then be another than the real one.
void expect_no_other_figures(const Profile& cut, const Profile& whole) {
  ASSERT_LE(cut.memory_failures.size(), whole.memory_failures.size());
  for (size_t i = 0; i < cut.memory_failures.size(); ++i) {
    for (const auto figure :
         {&MemoryFailure::requested_bytes, &MemoryFailure::capacity_bytes,
          &MemoryFailure::pool_bytes, &MemoryFailure::in_use_bytes,
          &MemoryFailure::lifetime_peak_bytes, &MemoryFailure::largest_free_bytes}) {
      if (const auto& read = cut.memory_failures[i].*figure) {
        EXPECT_EQ(read, whole.memory_failures[i].*figure);
      }
    }
  }
}

TEST(Damage, ACutIsAWarningOrAnErrorThatNamesTheFile) {
  int partly_read = 0;
  for (const Example& example : every_example()) {
    const Opening whole = Opening::of(example.name, example.content);
    for (const size_t cut : places_in(example, whole.profile.has_value())) {
      SCOPED_TRACE(fmt::format("{} cut at {}", example.name, cut));
      const Opening part = Opening::of(example.name, example.content.substr(0, cut));
      if (part.tells_of_damage(whole)) {
        partly_read += part.profile ? 1 : 0;
        continue;
      }
      ASSERT_TRUE(whole.profile);
      if (whole.profile->file.format == "memory-log") {
        expect_no_other_figures(*part.profile, *whole.profile);
      } else {
        EXPECT_TRUE(is_between_records(example, whole.profile->file.format, cut));
      }
    }
  }
  EXPECT_GT(partly_read, 100);
}

TEST(Damage, AChangedByteLosesEventsOnlyWithAWarningOrAnError) {
  int noticed = 0;
  for (const Example& example : every_example()) {
    const Opening whole = Opening::of(example.name, example.content);
    for (const size_t place : places_in(example, whole.profile.has_value())) {
      std::string content = example.content;
      const auto mask = static_cast<char>(1 + mix_bits(place) % 255);
      content[place] = static_cast<char>(content[place] ^ mask);
      SCOPED_TRACE(fmt::format("{} with byte {} changed", example.name, place));
      const Opening changed = Opening::of(example.name, content);
      if (!whole.profile) continue;
      if (changed.tells_of_damage(whole)) {
        ++noticed;
        continue;
      }
      const auto& [path, format, bytes, events] = whole.profile->file;
      // Protobuf has no checksum, and skips a whole field whose number has become another.
      if (format == "xspace" || format == "run-metadata") continue;
      const bool has_checksums = is_encoded(content) || format == "event-file";
      EXPECT_GE(changed.profile->file.events, events - (has_checksums ? 0 : 1));
    }
  }
  EXPECT_GT(noticed, 50);
}

}  // namespace
}  // namespace opscope::fuzz
