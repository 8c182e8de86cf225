#include "app/record/cuda/traced_process.h"

#include <fcntl.h>
#include <unistd.h>

#include <cerrno>
#include <chrono>
#include <csignal>

#include "app/record/cuda/spool_reader.h"
#include "app/record/cuda/trace_account.h"
#include "app/record/cuda/trace_xspace.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "base/io/output.h"

namespace opscope {
namespace {

// A thread that read the clock just before the stop may not have written its record yet.
constexpr std::int64_t kStragglersNs = 200'000'000;
// The tracer needs half a second after the stop, unless its process is suspended.
constexpr std::int64_t kLastFlushPatienceNs = 5'000'000'000;

std::int64_t wall_clock_offset_ns() {
  const std::chrono::nanoseconds wall = std::chrono::system_clock::now().time_since_epoch();
  return wall.count() - spool::now_ns();
}

}  // namespace

TracedProcess::TracedProcess(std::string spool_path, const spool::Header& header,
                             std::string profile_path, StepChoice choice)
    : spool_path_(std::move(spool_path)),
      profile_path_(std::move(profile_path)),
      choice_(std::move(choice)),
      header_(header) {}

void TracedProcess::observe() {
  if (!has_ended_) {
    const std::int64_t now = spool::now_ns();
    has_ended_ = ::kill(header_.process, 0) != 0 && errno == ESRCH;
    if (!has_ended_) alive_ns_ = now;
  }
  header_ = header_of_spool(map_file(spool_path_).view()).value_or(header_);
}

void TracedProcess::end_at(std::int64_t time_ns) {
  has_ended_ = true;
  alive_ns_ = std::min(alive_ns_, time_ns);
}

void TracedProcess::stop() {
  if (has_ended_ || is_stopped()) return;
  header_.stop_ns = spool::now_ns();
  const int descriptor = ::open(spool_path_.c_str(), O_WRONLY | O_CLOEXEC);
  if (descriptor < 0) return;
  std::ignore = ::pwrite(descriptor, &header_.stop_ns, sizeof(header_.stop_ns),
                         offsetof(spool::Header, stop_ns));
  ::close(descriptor);
}

bool TracedProcess::is_stopped() const {
  return header_.stop_ns <= (has_ended_ ? alive_ns_ : spool::now_ns());
}

bool TracedProcess::is_settled() const {
  const bool awaits_flush = header_.gpu_state == spool::GpuState::kTracing;
  return has_ended_ ||
         spool::now_ns() - (awaits_flush ? kLastFlushPatienceNs : kStragglersNs) > header_.stop_ns;
}

void TracedProcess::save() {
  const bool is_last = is_settled();
  const std::int64_t now = spool::now_ns();
  const Bytes spool = map_file(spool_path_);
  const std::uint64_t bytes = recorded_bytes(spool.view());
  // With no new record, CUPTI may still have caught up, which can complete the last of the steps.
  // And a process in a sandbox can seem to have ended, because its id is not ours.
  if (bytes == saved_bytes_ && (is_done_ || (!is_last && !choice_.count))) return;

  ProcessTrace trace = read_spool(spool.view(), now, alive_ns_);
  const RangeSteps steps = find_range_steps(trace, choice_, gpu_known_until_ns(trace));
  const bool has_warmed_up = !steps.steps.empty() && steps.first_number == choice_.skip;
  const bool has_enough = has_warmed_up && std::ssize(steps.steps) == choice_.count;
  if (has_enough) stop();
  if (has_warmed_up) {
    trace.keep_only(choice_.skip > 0 ? steps.steps.front().start_ns : trace.start_ns,
                    has_enough ? steps.steps.back().end_ns : trace.end_ns);
  }
  warnings_ = trace_warnings(trace);
  if (!trace.is_empty()) {
    const std::unique_ptr<Output> output = create_output(profile_path_);
    output->write(
        to_xspace(trace, steps, {machine_names().front(), wall_clock_offset_ns(), warnings_}));
    output->commit();
    summary_ = trace_summary(trace, steps, choice_);
  }
  has_steps_ = !steps.steps.empty();
  saved_bytes_ = bytes;
  is_done_ = is_last;
}

}  // namespace opscope
