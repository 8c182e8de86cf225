#include "app/record/cuda/injected_tracer.h"

#include <algorithm>
#include <csignal>
#include <filesystem>
#include <ranges>
#include <thread>

#include "app/record/cuda/spool_reader.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

constexpr std::array kInjectionVariables{"CUDA_INJECTION64_PATH", "NVTX_INJECTION64_PATH"};

// Each save writes the whole profile, so they grow rarer as it grows.
constexpr std::int64_t kLeastSaveIntervalNs = 1'000'000'000;
constexpr int kRestPerSave = 10;

// A job with a process for each request must not fill the terminal.
constexpr int kMostProcessesDescribed = 8;

std::int64_t in_ns(std::chrono::milliseconds time) {
  return std::chrono::nanoseconds(time).count();
}

}  // namespace

std::string find_tracer_library() {
  if (std::string path = find_helper("libopscope-tracer.so"); !path.empty()) return path;
  throw Error(
      "--cuda needs libopscope-tracer.so, which is not beside opscope in {}.\n"
      "Run `make` with a network, so that it can fetch NVIDIA's headers. `make demo` leaves it "
      "out.",
      own_folder());
}

InjectedTracer::InjectedTracer(const RecordOptions& options, const RunFolder& run, const Say& say)
    : options_(options),
      run_(run),
      say_(say),
      start_ns_(spool::now_ns() + in_ns(options.cuda->delay)),
      stop_ns_(options.duration ? start_ns_ + in_ns(*options.duration) : spool::kNever),
      next_save_ns_(start_ns_ + kLeastSaveIntervalNs) {}

void InjectedTracer::add_to(Variables& variables) const {
  const CudaOptions& cuda = *options_.cuda;
  for (const char* name : kInjectionVariables) {
    if (const std::string theirs = variable(name); !theirs.empty()) {
      say_(fmt::format("{} already names {}, so that tool keeps it. Unset it to record with ours.",
                       name, theirs));
    } else {
      variables[name] = cuda.tracer;
    }
  }
  variables[spool::kFolderVariable] = std::filesystem::absolute(spools_.path());
  variables[spool::kLimitsVariable] =
      fmt::format("{} {} {}", start_ns_, stop_ns_, options_.most_bytes);
  variables[spool::kCuptiVariable] = join(cuda.cupti_copies, ":");
}

void InjectedTracer::find_new_spools() {
  for (const auto& entry : std::filesystem::directory_iterator(spools_.path())) {
    const std::string path = entry.path();
    if (processes_.contains(path)) continue;
    const std::optional<spool::Header> header = header_of_spool(map_file(path).view());
    if (!header) {
      unusable_spools_.insert(path);
      continue;
    }
    unusable_spools_.erase(path);
    const std::string stem =
        fmt::format("{}.pid{}", replace_all(machine_names().front(), ":", "_"), header->process);
    const std::string rank = header->rank < 0 ? "" : fmt::format(".rank{}", header->rank);
    std::string name = stem + rank;
    // In a container, an earlier recording can have had the same process id.
    for (int copy = 2; !file_names_.insert(name).second ||
                       std::filesystem::exists(run_.absolute() / (name + ".xplane.pb"));
         ++copy) {
      name = fmt::format("{}-{}{}", stem, copy, rank);
    }
    TracedProcess added(path, *header, run_.absolute() / (name + ".xplane.pb"),
                        {options_.step_at, options_.skip, options_.num_steps});
    // After an exec, one process has two spools.
    for (TracedProcess& other : processes_ | std::views::values) {
      if (other.header().process != header->process) continue;
      const std::int64_t other_ns = other.header().created_ns;
      (other_ns < header->created_ns ? other : added)
          .end_at(std::max(other_ns, header->created_ns));
    }
    processes_.emplace(path, std::move(added));
  }
}

void InjectedTracer::observe() {
  try {
    find_new_spools();
    for (TracedProcess& process : processes_ | std::views::values) {
      if (!process.is_done()) process.observe();
    }
  } catch (const std::exception& error) {
    failure_ =
        fmt::format("cannot read the tracer's files in {}: {}", spools_.path(), error.what());
  }
}

void InjectedTracer::save() {
  const std::int64_t began_ns = spool::now_ns();
  for (TracedProcess& process : processes_ | std::views::values) {
    try {
      process.save();
    } catch (const std::exception& error) {
      failure_ = error.what();
    }
  }
  release_free_memory();
  const std::int64_t now = spool::now_ns();
  next_save_ns_ = now + std::max(kLeastSaveIntervalNs, (now - began_ns) * kRestPerSave);
}

bool InjectedTracer::has_profile() const {
  return std::ranges::any_of(processes_ | std::views::values, &TracedProcess::has_profile);
}

bool InjectedTracer::is_complete() const {
  const auto all = processes_ | std::views::values;
  const bool reached_limit =
      spool::now_ns() > stop_ns_ || std::ranges::any_of(all, &TracedProcess::is_stopped);
  // A launcher that makes no steps may stand by for ever.
  return reached_limit && std::ranges::all_of(all, [&](const TracedProcess& process) {
           return process.is_done() ||
                  (stop_ns_ == spool::kNever && !process.has_steps() && !process.is_stopped());
         });
}

void InjectedTracer::follow(ChildProcess& program) {
  if (saving_.valid() && saving_.wait_for(std::chrono::seconds(0)) != std::future_status::ready) {
    return;
  }
  observe();
  if (!announced_ && is_complete()) {
    announced_ = true;
    if (options_.exit_after) {
      program.send(SIGTERM);
      ended_program_ = true;
    } else if (has_profile()) {
      say_(run_.ready_message());
    } else {
      say_("the recording has ended with nothing in it, and the program goes on.");
    }
  }
  const auto all = processes_ | std::views::values;
  const bool has_all_there_will_be = failure_.empty() &&
                                     std::ranges::all_of(all, &TracedProcess::is_settled) &&
                                     !std::ranges::all_of(all, &TracedProcess::is_done);
  if (!has_all_there_will_be && spool::now_ns() < next_save_ns_) return;
  failure_.clear();
  // With no thread to be had, the last save still happens.
  saving_ = std::async(std::launch::async | std::launch::deferred, [this] { save(); });
}

void InjectedTracer::explain() {
  if (!failure_.empty()) say_(failure_);
  std::int64_t profiles = 0;
  std::set<std::string> said;
  for (const TracedProcess& process : processes_ | std::views::values) {
    if (process.has_profile() && ++profiles <= kMostProcessesDescribed) {
      for (const std::string& line : process.summary()) say_(line);
    }
    // The report repeats the warnings that are in a profile.
    if (process.has_profile() && options_.cuda->report_follows) continue;
    for (const std::string& warning : process.warnings()) {
      if (said.insert(warning).second) say_("warning: " + warning);
    }
  }
  if (profiles > kMostProcessesDescribed) {
    say_(fmt::format("and {} more processes.", format_count(profiles - kMostProcessesDescribed)));
  }
  if (!unusable_spools_.empty()) {
    say_(
        fmt::format("warning: {} of the processes could not be recorded: the temporary folder "
                    "(TMPDIR) was full, or a ulimit left no room for --max-size.",
                    unusable_spools_.size()));
  }
  if (profiles > 0 || !failure_.empty() || !said.empty() || !unusable_spools_.empty()) return;
  if (spool::now_ns() < start_ns_) {
    say_("nothing was recorded: the program ended within --delay.");
  } else if (processes_.empty()) {
    say_(
        fmt::format("nothing was recorded: no process started CUDA or called NVTX{}.\n"
                    "Run opscope inside any container, ssh or sudo, and keep a server in the "
                    "foreground.",
                    options_.duration ? " before --duration was over" : ""));
  } else {
    say_(
        "nothing was recorded: the program made no range or CUDA call while it was being "
        "recorded.");
  }
}

Recording InjectedTracer::conclude(ProcessEnd end) {
  if (saving_.valid()) saving_.wait();
  failure_.clear();
  observe();
  // Descendants may outlive the program.
  const auto all = processes_ | std::views::values;
  for (TracedProcess& process : all) process.stop();
  while (failure_.empty() && !std::ranges::all_of(all, &TracedProcess::is_settled)) {
    std::this_thread::sleep_for(std::chrono::milliseconds(20));
    observe();
    for (TracedProcess& process : all) process.stop();
  }
  save();
  explain();
  return {.end = ended_program_ ? ProcessEnd{} : end,
          .folder = has_profile() ? run_.path().string() : ""};
}

}  // namespace opscope
