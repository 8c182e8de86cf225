#include "session/cluster/cluster.h"

#include <deque>
#include <filesystem>

#include "base/error.h"
#include "base/text/text.h"
#include "session/cluster/exchange.h"
#include "session/cluster/task.h"

namespace opscope {
namespace {

ChosenRun with_addresses(ChosenRun chosen) {
  const auto restore = [](std::string& text) { text = with_remote_address(text); };
  for (RunFile& file : chosen.run.files) restore(file.source.path);
  for (RunListing& listing : chosen.all) restore(listing.path);
  for (Warning& warning : chosen.warnings) restore(warning.message);
  restore(chosen.listing.path);
  restore(chosen.arguments);
  return chosen;
}

std::vector<std::string> places_of(const Run& run, const FileSequence& files) {
  std::vector<std::string> places;
  for (const std::uint32_t number : files) {
    const Source& source = run.files[number].source;
    if (source.held) {
      throw Error(
          "workers cannot open {}, which is in an archive or a pipe.\n"
          "Unpack it into a folder that they all can read, or leave out --cluster.",
          source.path);
    }
    places.push_back(with_remote_address(std::filesystem::absolute(source.path).string()));
  }
  return places;
}

Summary summary_in(const Exchange::Reply& reply, const Run& run, const FileSequence& files,
                   const Needs& needs) {
  std::string failure = reply.failure;
  try {
    if (failure.empty()) return read_summary(reply.summary, needs);
  } catch (const Error& error) {
    failure = fmt::format("its summary is damaged: {}", error.what());
  }
  Summary lost;
  for (const std::uint32_t number : files) {
    lost.outcome.files.push_back(
        {.number = number,
         .error = fmt::format("no worker could reduce {}: {}",
                              with_remote_address(run.files[number].source.path), failure)});
  }
  return lost;
}

}  // namespace

std::vector<Reduction> reduce_on_cluster(std::string_view question, const Request& request,
                                         std::span<const ChosenRun> runs,
                                         const std::string& scheduler, Progress* progress) {
  std::deque<RunReading> readings;
  std::vector<std::pair<size_t, const FileSequence*>> tasks;  // Each with its run's index.
  Exchange exchange(scheduler);
  for (size_t index = 0; index < runs.size(); ++index) {
    const Run& local = runs[index].run;
    const Run remote = with_addresses(runs[index]).run;
    for (const FileSequence& files : readings.emplace_back(local, request.filter).sequences()) {
      exchange.add(make_task(question, request, remote, files), places_of(local, files));
      tasks.emplace_back(index, &files);
    }
  }
  if (progress != nullptr) progress->expect(tasks.size());

  const Needs needs = needs_named(question, request.options);
  std::vector<Reduction> reductions(runs.size());
  exchange.run([&](const Exchange::Reply& reply) {
    const auto [index, files] = tasks[reply.task];
    Summary summary = summary_in(reply, runs[index].run, *files, needs);
    readings[index].add(std::move(summary.outcome));
    reductions[index].facts.merge(std::move(summary.facts));
    if (progress != nullptr) progress->advance(1);
  });
  for (size_t index = 0; index < runs.size(); ++index) {
    reductions[index].warnings = readings[index].conclude();
    check_filter(request.filter, reductions[index].facts);
  }
  return reductions;
}

Result analyse_on_cluster(const Analysis& analysis, const Request& request, const ChosenRun& chosen,
                          const std::string& scheduler, Progress* progress) {
  return present_reduction(
      analysis, request, with_addresses(chosen),
      reduce_on_cluster(analysis.name, request, {&chosen, 1}, scheduler, progress).front());
}

std::string with_remote_address(std::string_view text) {
  const std::string heads = variable("OPSCOPE_CLUSTER_HEADS");
  if (heads.empty()) return std::string(text);
  return replace_all(text, heads, variable("OPSCOPE_CLUSTER_REMOTE"));
}

}  // namespace opscope
