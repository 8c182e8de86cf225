#include "app/record/journal.h"

#include <fmt/format.h>

#include <algorithm>
#include <functional>

#include "base/text/text.h"

namespace opscope {
namespace {

template <class Test>
bool any_process(const Journal& journal, Test test) {
  return std::ranges::any_of(journal.processes,
                             [&](const auto& entry) { return std::invoke(test, entry.second); });
}

std::string why_nothing_was_recorded(const Journal& journal, std::string_view step_at) {
  if (journal.processes.empty()) {
    return "the command started no Python 3.7 or later that reads PYTHONPATH.\n"
           "Drop python's -I, -E or -S, and run opscope inside any container, ssh or sudo.";
  }
  if (journal.frameworks.empty()) return "the program imported no TensorFlow, JAX or PyTorch.";
  if (!step_at.empty()) return fmt::format("no outermost call had \"{}\" in its name.", step_at);
  if (journal.frameworks.contains("torch")) {
    return "the program ran no optimizer step, backward pass or module.\n"
           "--skip 0 records from the moment that PyTorch is imported.";
  }
  return "the program ran no op.";
}

}  // namespace

Journal Journal::parse(std::string_view text) {
  Journal journal;
  for (const std::string_view line : split(text.substr(0, text.rfind('\n') + 1), "\n")) {
    std::vector<std::string_view> fields = split(line, "\t");
    fields.resize(4);
    const auto id = parse_number<std::int64_t>(fields[0]);
    if (!id) continue;
    Process& process = journal.processes[*id];
    const std::string_view event = fields[1];
    if (event == "imported") journal.frameworks.emplace(fields[2]);
    if (event == "started" || event == "stopped") process.recording = event == "started";
    if (event == "started" || event == "completed") process.completed = event == "completed";
    if (event == "remarked" && std::ranges::count(journal.remarks, fields[2]) == 0) {
      journal.remarks.emplace_back(fields[2]);
    }
    if (event.starts_with("saved") && !contains(fields[2], "/")) {
      process.file = fields[2];
      process.summary = fields[3];
      process.found_steps = event == "saved";
    }
  }
  return journal;
}

bool Journal::completed() const {
  // A launcher may stand by for ever; a worker has saved its warm-up before its window opens.
  const auto is_at_work = [](const Process& process) {
    return process.recording && process.found_steps;
  };
  return any_process(*this, &Process::completed) && !any_process(*this, is_at_work);
}

std::vector<std::string> Journal::needless_files() const {
  std::vector<std::string> files;
  if (!any_process(*this, &Process::found_steps)) return files;
  for (const auto& [id, process] : processes) {
    if (!process.file.empty() && !process.found_steps) files.push_back(process.file);
  }
  return files;
}

std::vector<std::string> Journal::summaries() const {
  const bool found_steps = any_process(*this, &Process::found_steps);
  std::map<std::string, int> processes_saying;
  int total = 0;
  for (const auto& [id, process] : processes) {
    if (process.file.empty() || process.found_steps != found_steps) continue;
    ++processes_saying[process.summary];
    ++total;
  }
  std::vector<std::string> lines;
  lines.reserve(processes_saying.size());
  for (const auto& [summary, count] : processes_saying) {
    lines.push_back(total == 1 ? summary
                               : fmt::format("in {} of {} processes, {}", count, total, summary));
  }
  return lines;
}

std::vector<std::string> Journal::explain(std::string_view step_at) const {
  std::vector<std::string> lines = remarks;
  const std::vector<std::string> held = summaries();
  const bool found_steps = any_process(*this, &Process::found_steps);
  for (const auto& [id, process] : processes) {
    if (!process.recording || (found_steps && !process.found_steps)) continue;
    lines.push_back(fmt::format(
        "process {} was killed, crashed in native code or is still running, so the events in its "
        "memory were not saved. Try a smaller --skip or --num-steps.",
        id));
  }
  if (held.empty() && lines.empty()) {
    lines.push_back("nothing was recorded: " + why_nothing_was_recorded(*this, step_at));
  }
  lines.insert(lines.end(), held.begin(), held.end());
  return lines;
}

}  // namespace opscope
