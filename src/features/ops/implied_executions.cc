#include "features/ops/implied_executions.h"

#include <algorithm>
#include <ranges>
#include <utility>

#include "base/text/text.h"

namespace opscope {

void ImpliedExecutions::add_work(Key key, EventRef work) {
  const Track& track = profile_.tracks[work.track];
  const LabelId label = track.label[work.index];
  if (profile_.labels[label].instruction != 0) {
    add_instruction(key, label);
  } else if (sequence_ != std::tie(work.track, key) || label == first_kernel_) {
    sequence_ = {work.track, key};
    first_kernel_ = label;
    ++sequences_[{key, track.device}][work.track];
  }
}

std::map<ImpliedExecutions::Key, std::int64_t> ImpliedExecutions::take() {
  // Labels also differ in what does not make another instruction, such as a launch's shape.
  std::map<std::tuple<Key, StringId, StringId>, std::int64_t> runs;
  for (const auto& [key_and_label, count] : std::exchange(instructions_, {})) {
    const Label& label = profile_.labels[static_cast<LabelId>(key_and_label)];
    runs[{static_cast<Key>(key_and_label >> 32), label.instruction, label.name}] += count;
  }
  std::map<std::pair<Key, std::string_view>, std::int64_t> by_program;
  for (const auto& [piece, count] : runs) {
    const auto& [key, instruction, name] = piece;
    std::int64_t& most = by_program[{key, before_first(profile_.strings[instruction], "/")}];
    most = std::max(most, count);
  }
  std::map<Key, std::int64_t> executions;
  for (const auto& [program, count] : by_program) executions[program.first] += count;
  for (const auto& [on_device, by_stream] : std::exchange(sequences_, {})) {
    executions[on_device.first] += std::ranges::max(by_stream | std::views::values);
  }
  sequence_ = {kNone, kNone};
  return executions;
}

}  // namespace opscope
