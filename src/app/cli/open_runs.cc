#include "app/cli/open_runs.h"

#include <algorithm>

#include "base/error.h"
#include "base/io/decode.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "import/graphs/graph_files.h"
#include "import/reader.h"

namespace opscope {
namespace {

// What a byte of a file becomes in memory, rounded up. JSON is mostly keys, which are dropped.
constexpr std::uint64_t kMemoryPerJsonByte = 1;
constexpr std::uint64_t kMemoryPerBinaryByte = 5;
constexpr std::uint64_t kMemoryPerCompressedByte = 20;

bool is_compressed(const Source& source) {
  constexpr size_t kHeadBytes = 8;
  try {
    return is_encoded(
        (source.held ? open_bytes(*source.held) : open_file(source.path))->peek(kHeadBytes));
  } catch (const Error&) {
    return false;  // Reading it will say why.
  }
}

std::uint64_t likely_memory_bytes(const Run& run) {
  std::uint64_t bytes = 0;
  for (const RunFile& file : run.files) {
    const std::uint64_t plain =
        reader_of(file.format)->read_stream != nullptr ? kMemoryPerJsonByte : kMemoryPerBinaryByte;
    bytes +=
        file.source.status.size * (is_compressed(file.source) ? kMemoryPerCompressedByte : plain);
  }
  return bytes;
}

bool has_events(const Profile& profile) {
  return std::ranges::any_of(profile.tracks, [](const Track& track) { return track.size() > 0; });
}

bool holds_only_graphs(const std::string& path) {
  const Survey survey = survey_path(path);
  return survey.profiles.empty() && !find_graphs(survey).empty();
}

}  // namespace

const ChosenRun* OpenRuns::open(const std::string& key, const std::string& path,
                                const std::string& name, std::uint64_t budget_bytes) {
  Entry opened;
  ChosenRun& chosen = opened.chosen;
  try {
    chosen = choose_run(path, name, Archives::kAll);
  } catch (const Error&) {
    if (name.empty() && holds_only_graphs(path)) return nullptr;
    throw;
  }
  std::uint64_t bytes = likely_memory_bytes(chosen.run);
  for (const auto& [other, entry] : entries_) bytes += entry.bytes;
  if (bytes <= budget_bytes) {
    // Pages are made from this, and get passed on; the folder's other runs should not.
    auto run = std::make_unique<server::OpenRun>(chosen.alone(), true, nullptr);
    // A log is small, and only reading it for a question tells whether it can answer that one.
    if (std::ranges::any_of(run->loaded().profiles(), has_events)) {
      chosen.loaded = &run->loaded();
      opened.bytes = run->bytes();
      opened.run = std::move(run);
    }
  }
  return &(entries_[key] = std::move(opened)).chosen;
}

void OpenRuns::close(const std::string& key) {
  entries_.erase(key);
  release_free_memory();
}

ChosenRun OpenRuns::choose(const std::string& path, const std::string& name,
                           Archives archives) const {
  const ChosenRun* held = find(name);
  return held != nullptr ? *held : choose_run(path, name, archives);
}

const ChosenRun* OpenRuns::find(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : &found->second.chosen;
}

const server::OpenRun* OpenRuns::in_memory(const std::string& key) const {
  const auto found = entries_.find(key);
  return found == entries_.end() ? nullptr : found->second.run.get();
}

}  // namespace opscope
