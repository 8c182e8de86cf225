#include "session/cluster/cluster.h"

#include <filesystem>

#include "base/error.h"
#include "base/text/text.h"
#include "session/cluster/exchange.h"
#include "session/cluster/task.h"

namespace opscope {
namespace {

void restore_addresses(ChosenRun& chosen) {
  const auto restore = [](std::string& text) { text = with_remote_address(text); };
  for (RunFile& file : chosen.run.files) restore(file.source.path);
  for (RunListing& listing : chosen.all) restore(listing.path);
  for (Warning& warning : chosen.warnings) restore(warning.message);
  restore(chosen.listing.path);
  restore(chosen.arguments);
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

Result analyse_on_cluster(const Analysis& analysis, const Request& request, ChosenRun chosen,
                          const std::string& scheduler, Progress* progress) {
  const Run local = chosen.run;
  restore_addresses(chosen);
  RunReading reading(local, request.filter);
  const std::vector<FileSequence>& sequences = reading.sequences();
  Exchange exchange(scheduler);
  for (const FileSequence& files : sequences) {
    exchange.add(make_task(analysis, request, chosen.run, files), places_of(local, files));
  }
  if (progress != nullptr) progress->expect(sequences.size());

  const Needs needs = analysis.needs(request.options);
  Reduction reduction;
  exchange.run([&](const Exchange::Reply& reply) {
    Summary summary = summary_in(reply, local, sequences[reply.task], needs);
    reading.add(std::move(summary.outcome));
    reduction.facts.merge(std::move(summary.facts));
    if (progress != nullptr) progress->advance(1);
  });
  reduction.warnings = reading.conclude();
  check_filter(request.filter, reduction.facts);
  return present_reduction(analysis, request, chosen, reduction);
}

std::string with_remote_address(std::string_view text) {
  const std::string heads = variable("OPSCOPE_CLUSTER_HEADS");
  if (heads.empty()) return std::string(text);
  return replace_all(text, heads, variable("OPSCOPE_CLUSTER_REMOTE"));
}

}  // namespace opscope
