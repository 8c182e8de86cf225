// Binary records that one process hands to another.

#include <cstring>

#include "app/doctor/shared_object.h"
#include "app/record/cuda/spool_reader.h"
#include "app/record/cuda/trace_account.h"
#include "app/record/cuda/trace_xspace.h"
#include "app/record/profiler_service.h"
#include "base/text/text.h"
#include "fuzz/questions.h"
#include "session/cluster/packed_facts.h"
#include "session/cluster/task.h"
#include "session/loaded_run.h"
#include "session/registry.h"

namespace opscope::fuzz {
namespace {

// A spool is mostly padding, so an input is its blocks without that, and with this between them.
constexpr std::string_view kNextBlock = "<block>";

template <class Record>
std::string bytes_of_record(const Record& record) {
  return {reinterpret_cast<const char*>(&record), sizeof(record)};
}

template <class Record>
std::string spooled(const Record& record, std::string_view text = "") {
  std::string bytes = bytes_of_record(record).append(text);
  bytes.resize((bytes.size() + 7) / 8 * 8);
  const auto size = static_cast<std::uint16_t>(bytes.size());
  std::memcpy(bytes.data(), &size, sizeof(size));
  return bytes;
}

std::string spooled_step(std::int64_t at, std::uint32_t id) {
  using enum spool::Type;
  using spool::Head;
  const spool::Work work{.end_ns = at + 40, .stream = 7, .correlation = id};
  return spooled(spool::Details{{.type = kDetails, .time_ns = at}, 5, spool::Payload::kSigned, 1}) +
         spooled(Head{.type = kPush, .time_ns = at}, "step 1") +
         spooled(spool::Numbered{{.type = kRangeStart, .time_ns = at + 1}, id}, "load") +
         spooled(spool::Call{{.type = kCall, .name = 1, .time_ns = at + 2}, at + 9, 1, id}) +
         spooled(spool::Kernel{{.type = kKernel, .name = 2, .time_ns = at + 20}, work, {1, 1, 1}}) +
         spooled(spool::Transfer{{.type = kTransfer, .name = 1, .time_ns = at + 30}, work, 64}) +
         spooled(Head{.type = kMark, .time_ns = at + 45}, "mark") +
         spooled(spool::Numbered{{.type = kRangeEnd, .time_ns = at + 50}, id}) +
         spooled(Head{.type = kPop, .time_ns = at + 60});
}

std::vector<std::string> spool_seeds() {
  using enum spool::Type;
  const spool::Header header{
      .magic = spool::kMagic, .stop_ns = spool::kNever, .gpu_state = spool::GpuState::kTracing};
  std::string seed = bytes_of_record(header).substr(0, offsetof(spool::Header, cupti_failure) + 8);
  const auto add_chunk = [&](std::uint64_t thread, const std::string& records) {
    const auto used = static_cast<std::uint32_t>(records.size());
    seed.append(kNextBlock) += bytes_of_record(spool::Chunk{spool::kBlockBytes, used, thread});
    seed += records;
  };
  add_chunk(1, spooled(spool::Head{.type = kName, .name = 1}, "cudaLaunchKernel") +
                   spooled(spool::Head{.type = kName, .name = 2}, "_Z4gemmPf") +
                   spooled(spool::Head{.type = kThreadName, .name = 1}, "main") +
                   spooled(spool::Numbered{{.type = kCategoryName}, 1}, "io") +
                   spooled(spool::Device{{.type = kDevice}, 1 << 30, 1 << 30, 1000, 4, 8}, "A100") +
                   spooled_step(100, 1) + spooled_step(200, 2) + spooled_step(300, 3));
  const std::string one_thread = seed;
  add_chunk(2, spooled_step(230, 4) + spooled(spool::Head{.type = kThreadExit, .time_ns = 400}));
  return {one_thread, seed};
}

void fuzz_spool(std::string_view input, Choices& choices) {
  constexpr size_t kMostBlocks = 8;
  std::string bytes;
  for (const std::string_view block : split(input, kNextBlock)) {
    if (bytes.size() >= kMostBlocks * spool::kBlockBytes) break;
    bytes += block;
    bytes.resize((bytes.size() / spool::kBlockBytes + 1) * spool::kBlockBytes);
  }
  recorded_bytes(bytes);
  // The reader is told the time on the spool's clock, which counts from when the machine started.
  constexpr std::int64_t kNowNs = 400'000'000'000'000;
  ProcessTrace trace =
      read_spool(bytes, kNowNs, choices.among(std::array<std::int64_t, 2>{0, 999}));
  const StepChoice choice = choices.among(std::array{StepChoice{}, StepChoice{"s", 1, 2}});
  const RangeSteps steps = find_range_steps(trace, choice, gpu_known_until_ns(trace));
  if (!steps.steps.empty() && choice.skip > 0) {
    trace.keep_only(steps.steps.front().start_ns, steps.steps.back().end_ns);
  }
  trace_summary(trace, steps, choice);
  const std::string space =
      to_xspace(trace, steps, {"host", 1'700'000'000'000'000'000, trace_warnings(trace)});
  if (choices.one_in(8)) read_and_question({source_of(space), Format::kXSpace}, choices);
}

Needs needs_of_analysis(size_t number) {
  const Analysis& analysis = analyses()[number % analyses().size()];
  return analysis.needs(make_request(analysis, {}).options);
}

// The first byte says which analysis the rest is about.
std::vector<std::string> cluster_seeds() {
  const std::string trace = R"([
    {"ph":"X","cat":"user_annotation","name":"ProfilerStep#1","pid":1,"tid":1,"ts":0,"dur":9},
    {"ph":"X","cat":"cpu_op","name":"aten::mm","pid":1,"tid":1,"ts":0,"dur":5},
    {"ph":"i","name":"[memory]","pid":1,"tid":1,"ts":1,"args":{"Bytes":8,"Addr":8}},
    {"ph":"X","cat":"kernel","name":"sgemm","pid":0,"tid":7,"ts":3,"dur":4,"args":{"device":0}}])";
  const ChosenRun chosen = run_of({source_of(trace), Format::kTraceJson});
  const LoadedRun loaded(chosen, false);
  std::vector<std::string> seeds;
  for (size_t number = 0; number < analyses().size(); ++number) {
    const Analysis& analysis = analyses()[number];
    const Request request = make_request(analysis, {});
    Reduction reduction = loaded.reduce(request, needs_of_analysis(number));
    Packer packer;
    SequenceOutcome outcome{.files = {{.visited = true}}};
    packer.carry(outcome);
    carry_facts(packer, needs_of_analysis(number), reduction.facts);
    const std::string first(1, static_cast<char>(number));
    seeds.push_back(first + std::move(packer).take());
    seeds.push_back(first + std::string(unsealed(make_task(analysis, request, chosen.run, {0}))));
  }
  return seeds;
}

void fuzz_cluster(std::string_view input, Choices& /*choices*/) {
  if (input.empty()) return;
  const Needs needs = needs_of_analysis(static_cast<std::uint8_t>(input.front()));
  input.remove_prefix(1);
  attempt([&] { read_summary(input, needs); });
  const std::string intact = sealed(std::string(input));
  attempt([&] { read_summary(intact, needs); });
  // With no places, a task is unpacked and reads no file.
  attempt([&] { summarise(intact, {}); });
}

// The two short binary formats that come from other programs.
void fuzz_replies_and_libraries(std::string_view input, Choices& /*choices*/) {
  attempt([&] { has_events(decode_profile_reply(input).xspace); });
  read_shared_object(input, "/usr/lib");
}

}  // namespace

std::span<const Target> record_targets() {
  static constexpr Target kTargets[] = {
      {"spool", fuzz_spool, spool_seeds},
      {"cluster", fuzz_cluster, cluster_seeds},
      {"replies_and_libraries", fuzz_replies_and_libraries},
  };
  return kTargets;
}

}  // namespace opscope::fuzz
