#include "app/record/cuda/trace_account.h"

#include <fmt/format.h>
#include <tsl/robin_set.h>

#include <algorithm>
#include <set>
#include <system_error>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"

namespace opscope {
namespace {

using spool::GpuState;

// With fewer ranges than this, the 99th percentile is just the longest.
constexpr size_t kLeastForPercentile = 100;

std::string format_ns(std::int64_t from_ns, std::int64_t until_ns) {
  return format_microseconds((static_cast<double>(until_ns) - static_cast<double>(from_ns)) / 1e3);
}

struct UntimedWork {
  std::int64_t overtaken = 0;  // Later work on its stream has times, so it did finish.
  std::int64_t running = 0;
};

UntimedWork count_untimed(const ProcessTrace& trace) {
  std::map<std::pair<std::uint32_t, std::uint32_t>, std::uint32_t> last_timed;
  for (const ProcessTrace::Work& item : trace.work) {
    if (!item.is_timed()) continue;
    std::uint32_t& last = last_timed[{item.device, item.stream}];
    last = std::max(last, item.correlation);
  }
  UntimedWork untimed;
  for (const ProcessTrace::Work& item : trace.work) {
    if (item.is_timed()) continue;
    ++(item.correlation < last_timed[{item.device, item.stream}] ? untimed.overtaken
                                                                 : untimed.running);
  }
  return untimed;
}

// The word "dropped" is what makes it the finding `events-dropped`.
std::string describe_losses(const spool::Header& header, std::int64_t untimed) {
  std::vector<std::string> causes;
  std::int64_t total = 0;
  const auto add = [&](std::int64_t count, std::string_view cause) {
    if (count <= 0) return;
    causes.push_back(fmt::format("{} {}", format_count(count), cause));
    total += count;
  };
  const auto lost = [&](spool::Loss cause) {
    constexpr std::uint64_t kMostCredible = std::uint64_t{1} << 56;
    return static_cast<std::int64_t>(header.lost[static_cast<size_t>(cause)] % kMostCredible);
  };
  add(lost(spool::Loss::kNoSpace), "for lack of room in the temporary folder");
  add(lost(spool::Loss::kInCupti), "that CUPTI had no memory for");
  add(untimed, "that CUPTI could not time");
  add(lost(spool::Loss::kInSignalHandler), "from signal handlers that interrupted it");
  add(lost(spool::Loss::kTooManyDomains), "from a thread with ranges open in over 32 domains");
  if (total == 0) return "";
  return fmt::format("opscope's tracer dropped {}: {}.", count_of(total, "record"),
                     join(causes, ", "));
}

std::string describe_gpu_failure(const spool::Header& header) {
  const std::string reason = to_valid_utf8(header.cupti_failure.data());
  if (header.is_loading_cupti != 0) {
    return "CUPTI was still starting at the end. If the program crashed, that is the likely cause: "
           "name another copy with --cupti.";
  }
  switch (header.gpu_state) {
    case GpuState::kNoCupti:
      return "CUPTI could not be found, so the GPU's work is missing. Install it, or name its "
             "library with --cupti.";
    case GpuState::kCuptiInUse:
      return fmt::format(
          "Another tool is using CUPTI, so the tracer stood down and the GPU's work is missing "
          "({}).",
          reason);
    case GpuState::kCuptiFailed:
      return fmt::format(
          "CUPTI failed, so the GPU's work is missing ({}). Name another copy with --cupti, or "
          "run: opscope doctor",
          reason);
    default:
      return "";
  }
}

std::string describe_contents(const ProcessTrace& trace) {
  std::vector<std::string> parts;
  const auto add = [&](std::int64_t count, std::string_view one, std::string_view many) {
    if (count > 0)
      parts.push_back(fmt::format("{} {}", format_count(count), count == 1 ? one : many));
  };
  const auto work = [&](ProcessTrace::Work::Form form) {
    return std::ranges::count_if(trace.work,
                                 [&](auto& item) { return item.form == form && item.is_timed(); });
  };
  using enum ProcessTrace::Work::Form;
  const auto marks = std::ranges::count(trace.ranges, ProcessTrace::Range::Form::kMark,
                                        &ProcessTrace::Range::form);
  add(std::ssize(trace.ranges) - marks, "NVTX range", "NVTX ranges");
  add(marks, "mark", "marks");
  add(work(kKernel), "kernel", "kernels");
  add(work(kCopy), "copy", "copies");
  add(work(kMemset), "memset", "memsets");
  add(std::ssize(trace.calls), "CUDA call", "CUDA calls");
  return fmt::format("recorded {} of {} (process {}): {}.", format_ns(trace.start_ns, trace.end_ns),
                     printable(to_valid_utf8(trace.header.program.data())), trace.header.process,
                     join(parts, ", "));
}

std::string describe_steps(const RangeSteps& steps, const StepChoice& choice) {
  std::vector<double> lengths;
  lengths.reserve(steps.ranges.size());
  for (const auto& [start_ns, end_ns] : steps.ranges) {
    lengths.push_back(static_cast<double>(end_ns - start_ns) / 1e3);
  }
  std::ranges::sort(lengths);
  const size_t count = lengths.size();
  const std::string tail =
      count < kLeastForPercentile
          ? ""
          : ", 99th percentile " + format_microseconds(lengths[(count * 99 + 99) / 100 - 1]);
  return fmt::format("a step is the range \"{}\" ({}; on the host: median {}{}, longest {}).{}",
                     printable(steps.name), count_of(std::ssize(lengths), "time"),
                     format_microseconds((lengths[(count - 1) / 2] + lengths[count / 2]) / 2), tail,
                     format_microseconds(lengths.back()),
                     choice.name.empty() ? " --step-at NAME picks another." : "");
}

// For each thread that launched work, when its last known call ended.
std::map<std::uint32_t, std::int64_t> last_calls_of_launchers(const ProcessTrace& trace) {
  tsl::robin_set<std::uint32_t> launches;
  for (const ProcessTrace::Work& item : trace.work) launches.insert(item.correlation);
  std::map<std::uint32_t, std::int64_t> last_calls;
  for (const ProcessTrace::Call& call : trace.calls) {
    if (launches.contains(call.correlation) || last_calls.contains(call.thread)) {
      last_calls[call.thread] = std::max(last_calls[call.thread], call.end_ns);
    }
  }
  return last_calls;
}

// The earliest last call of a thread that went on to repeat a range around that call.
std::int64_t first_silence_ns(const ProcessTrace& trace,
                              const std::map<std::uint32_t, std::int64_t>& last_calls) {
  std::int64_t first = spool::kNever;
  std::set<std::pair<std::uint32_t, StringId>> around_last_call;
  for (const ProcessTrace::Range& range : trace.ranges) {
    const auto last = last_calls.find(range.thread);
    if (last == last_calls.end() || range.end_ns < last->second) continue;
    const std::pair kind(range.thread, trace.range_names[range.name].type);
    if (range.start_ns < last->second) {
      around_last_call.insert(kind);
    } else if (around_last_call.contains(kind)) {
      first = std::min(first, last->second);
    }
  }
  return first;
}

}  // namespace

std::int64_t gpu_known_until_ns(const ProcessTrace& trace) {
  if (trace.header.gpu_state != GpuState::kTracing) return spool::kNever;
  // Each thread has buffers of its own, so one's records say nothing of another's.
  const std::map<std::uint32_t, std::int64_t> last_calls = last_calls_of_launchers(trace);
  std::int64_t known = 0;
  for (const auto& [thread, last_ns] : last_calls) known = std::max(known, last_ns);
  return std::max(std::min(known, first_silence_ns(trace, last_calls)),
                  trace.header.gpu_flushed_ns);
}

std::vector<std::string> trace_warnings(const ProcessTrace& trace) {
  const spool::Header& header = trace.header;
  const UntimedWork untimed = count_untimed(trace);
  std::vector<std::string> warnings{describe_gpu_failure(header),
                                    describe_losses(header, untimed.overtaken)};
  if (header.growth_error != 0) {
    warnings.push_back(fmt::format(
        "The recording ended when its temporary file could not grow: {}. TMPDIR says where it is.",
        to_lower(std::generic_category().message(header.growth_error))));
  }
  if (trace.damaged_chunks > 0) {
    warnings.push_back(
        fmt::format("opscope's tracer had its memory overwritten in {}, so the records "
                    "there were dropped.",
                    count_of(trace.damaged_chunks, "place")));
  }
  if (untimed.running > 0) {
    warnings.push_back(
        fmt::format("{} of the GPU's kernels and copies had not finished at the end, "
                    "and are left out.",
                    format_count(untimed.running)));
  }
  if (const std::int64_t known = gpu_known_until_ns(trace); known < trace.end_ns) {
    warnings.push_back(fmt::format(
        "The program was killed, or was still running, so the last {} may lack the GPU's work.",
        format_ns(std::max(known, trace.start_ns), trace.end_ns)));
  }
  if (header.cupti_is_newer != 0 && !trace.work.empty()) {
    warnings.emplace_back(
        "CUPTI is of a later CUDA than the tracer was built for. Check that kernels look right.");
  }
  std::erase(warnings, "");
  return warnings;
}

std::vector<std::string> trace_summary(const ProcessTrace& trace, const RangeSteps& steps,
                                       const StepChoice& choice) {
  std::vector<std::string> lines{describe_contents(trace)};
  if (trace.header.reached_size != 0) {
    lines.emplace_back("the recording ended there, at --max-size. --delay starts it later.");
  }
  if (!steps.ranges.empty()) {
    lines.push_back(describe_steps(steps, choice));
    if (steps.first_number < choice.skip) {
      lines.push_back(fmt::format("it ended within --skip {}, so this is warm-up.", choice.skip));
    }
  } else if (!choice.name.empty()) {
    lines.push_back(fmt::format("no finished range had \"{}\" in its name.", choice.name));
  }
  return lines;
}

}  // namespace opscope
