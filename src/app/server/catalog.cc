#include "app/server/catalog.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>

#include "app/server/http.h"
#include "base/hash_map.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "import/runs/grouping.h"

namespace opscope::server {
namespace {

using namespace std::chrono_literals;

// A look is good for this long, and for several times as long as it took on a slow file system.
constexpr auto kFreshFor = 250ms;
constexpr int kRestPerLook = 4;
constexpr size_t kMostReasons = 8;

bool is_pipe(const std::string& path) {
  try {
    return file_status(path).type == FileStatus::Type::kPipe;
  } catch (const Error&) {
    return false;
  }
}

std::vector<std::string> reasons_in(const Survey& survey) {
  std::map<std::string, std::vector<const Candidate*>> by_reason;
  for (const Candidate& file : survey.others) {
    if (!file.is_unfinished) by_reason[file.detection.reason].push_back(&file);
  }
  std::vector<std::string> reasons;
  for (const auto& [reason, files] : by_reason) {
    if (reasons.size() == kMostReasons) break;
    const std::string more =
        files.size() > 1 ? fmt::format(" (and {} more)", format_count(std::ssize(files) - 1)) : "";
    reasons.emplace_back(trim(fmt::format("{} {}{}. {}", files.front()->source.path, reason, more,
                                          files.front()->detection.advice)));
  }
  return reasons;
}

// By its path from the served folder.
ServedGraph serve_graph(GraphFile file, const Survey& survey, std::string_view prefix) {
  std::string_view name = file.source.path;
  if (!survey.is_single_file && name.starts_with(survey.path + "/")) {
    name.remove_prefix(survey.path.size() + 1);
  } else {
    name = after_last(name, "/");
  }
  return {to_valid_utf8(fmt::format("{}graph: {}", prefix, name)), std::move(file)};
}

std::uint64_t add_version(std::uint64_t hash, const Source& source) {
  hash = mix_bits(hash + Hash{}(source.path));
  hash = mix_bits(hash + source.status.size);
  return mix_bits(hash + static_cast<std::uint64_t>(source.status.modified_ns));
}

void add_look(const FolderWatch::Look& look, GraphCache& graph_cache, Listing& listing) {
  for (GraphFile& file : graph_cache.graphs_in(look.survey)) {
    listing.graphs.push_back(serve_graph(std::move(file), look.survey, ""));
  }
  listing.found = {group_runs(look.survey), look.survey.warnings};
  listing.unfinished = look.unfinished;
  if (listing.found.runs.empty()) {
    listing.passed_over = reasons_in(look.survey);
  } else {
    listing.found.warnings = look.survey.warnings_with_failed_profiles();
  }
}

}  // namespace

const Run& Listing::run_named(const std::string& name) const {
  if (name.empty() && !found.runs.empty()) return found.runs.front();
  const std::vector<const Run*> runs = runs_called(found.runs, name);
  if (runs.size() == 1 && !name.starts_with('/')) return *runs.front();
  if (graph_named(name)) {
    throw HttpError(Status::kNotFound, "no-such-run",
                    fmt::format("\"{}\" holds no timings, so only layout answers for it.", name));
  }
  throw HttpError(Status::kNotFound, "no-such-run",
                  name.empty()
                      ? "There is no profile here yet."
                      : fmt::format("No run is called \"{}\". Its files may have been moved "
                                    "or deleted, or are still being written.",
                                    name));
}

ChosenRun Listing::choose(const Run& run) const {
  ChosenRun chosen = choose_run(found, path, run.name);
  // What was left out elsewhere is no concern of this run.
  chosen.warnings = run.warnings;
  return chosen;
}

const ServedGraph* Listing::graph_named(const std::string& name) const {
  const auto graph = std::ranges::find(graphs, name, &ServedGraph::name);
  return graph == graphs.end() ? nullptr : &*graph;
}

std::string version_of(const Run& run) {
  std::uint64_t hash = 0;
  for (const RunFile& file : run.files) hash = add_version(hash, file.source);
  return fmt::format("{:016x}", hash);
}

std::string version_of(const ServedGraph& graph) {
  return fmt::format("{:016x}", add_version(0, graph.file.source));
}

std::uint64_t bytes_of(const Run& run) {
  std::uint64_t bytes = 0;
  for (const RunFile& file : run.files) bytes += file.source.status.size;
  return bytes;
}

Catalog::Catalog(std::string path) : path_(std::move(path)) {
  if (is_pipe(path_)) {
    piped_ = runs_in(survey_path(path_));
  } else if (!path_.empty()) {
    watch_.emplace(path_);
  }
}

Listing Catalog::list() {
  Listing listing{.path = path_, .found = piped_};
  try {
    if (watch_) add_look(watch_->look(FolderWatch::Clock::now()), graph_cache_, listing);
  } catch (const Error& error) {
    listing.passed_over = {fmt::format("Cannot open {}: {}", path_, error.what())};
  }
  std::vector<Run>& runs = listing.found.runs;
  // After the folder's own, so that an upload never changes what "the newest" means to others.
  runs.insert(runs.end(), uploads_.begin(), uploads_.end());
  std::ranges::copy(uploaded_graphs_, std::back_inserter(listing.graphs));
  return listing;
}

std::shared_ptr<const Listing> Catalog::listing() {
  const std::scoped_lock lock(mutex_);
  const auto start = std::chrono::steady_clock::now();
  if (latest_ && start < good_until_) return latest_;
  latest_ = std::make_shared<const Listing>(list());
  const auto end = std::chrono::steady_clock::now();
  good_until_ = end + std::max<std::chrono::nanoseconds>(kFreshFor, (end - start) * kRestPerLook);
  return latest_;
}

std::vector<std::string> Catalog::upload(const std::string& file_name, std::string content,
                                         const std::string& batch) {
  const std::string name = to_valid_utf8(after_last(file_name, "/"));
  const auto now = std::chrono::system_clock::now().time_since_epoch();
  const FileStatus status{.size = content.size(),
                          .modified_ns = std::chrono::nanoseconds(now).count()};
  const Source source{name.empty() ? "profile" : name, status, Bytes(std::move(content))};
  const Survey survey = survey_source(source);
  std::vector<Run> runs = group_runs(survey);
  const bool is_refused = survey.is_single_file && !survey.others.empty() &&
                          survey.others.front().detection.is_off_limits;
  std::vector<GraphFile> graphs = is_refused ? std::vector<GraphFile>() : graphs_in_file(source);
  if (runs.empty() && graphs.empty()) {
    const std::vector<std::string> reasons = reasons_in(survey);
    throw HttpError(Status::kUnprocessable, "unreadable",
                    reasons.empty() ? survey.path + " holds no files." : join(reasons, "\n"));
  }
  const std::scoped_lock lock(mutex_);
  if (batch.empty() || batch != batch_) {
    ++upload_count_;
    batch_files_ = batch.empty() ? Survey() : survey;
  } else if (!runs.empty()) {
    const std::string prefix = fmt::format("upload {}: ", upload_count_);
    std::erase_if(uploads_, [&](const Run& run) { return run.name.starts_with(prefix); });
    batch_files_.add(survey);
    batch_files_.is_single_file = false;
    runs = group_runs(batch_files_);
  }
  batch_ = batch;
  std::vector<std::string> names;
  for (Run& run : runs) {
    run.name = fmt::format("upload {}: {}", upload_count_, run.name);
    names.push_back(run.name);
  }
  uploads_.insert(uploads_.begin(), runs.begin(), runs.end());
  for (auto place = uploaded_graphs_.begin(); GraphFile& file : graphs) {
    ServedGraph graph =
        serve_graph(std::move(file), survey, fmt::format("upload {}: ", upload_count_));
    names.push_back(graph.name);
    place = uploaded_graphs_.insert(place, std::move(graph)) + 1;
  }
  make_room(runs.size(), graphs.size());
  latest_.reset();
  return names;
}

void Catalog::make_room(size_t new_runs, size_t new_graphs) {
  std::uint64_t held = 0;
  for (const Run& run : uploads_) held += bytes_of(run);
  for (const ServedGraph& graph : uploaded_graphs_) held += graph.file.source.held->size();
  while (held > kMostUploadedBytes && uploaded_graphs_.size() > new_graphs) {
    held -= uploaded_graphs_.back().file.source.held->size();
    uploaded_graphs_.pop_back();
  }
  while (held > kMostUploadedBytes && uploads_.size() > new_runs) {
    held -= bytes_of(uploads_.back());
    uploads_.pop_back();
  }
}

}  // namespace opscope::server
