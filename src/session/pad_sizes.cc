#include "session/pad_sizes.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/units.h"
#include "features/shapes/padding.h"
#include "import/sizes/sizes.h"
#include "result/table_list.h"
#include "session/analyse.h"
#include "session/registry.h"

namespace opscope {
namespace {

std::string describe_size_file(const std::string& path, const SizeFile& file) {
  std::int64_t samples = 0;
  for (const auto& [size, count] : file.counts) samples += count;
  return fmt::format("{} · {} · {}{}", path == "-" ? "standard input" : path,
                     count_of(samples, "sample"), count_of(file.dimensions, "dimension"),
                     file.columns.empty() ? "" : ": " + file.columns);
}

}  // namespace

Result pad_sizes(const std::string& file, const std::string& columns, Request request,
                 const ChosenRun* run, Progress* progress) {
  const Analysis& analysis = *find_analysis("shapes");
  const SizeFile sizes = read_size_file(file, columns);
  Result result;
  MeasuredRun measured;
  if (run != nullptr) {
    request.options["sizes"] = file;
    const Reduction reduction =
        reduce_run(*run, request, analysis.needs(request.options), progress);
    result = present_reduction(analysis, request, *run, reduction);
    measured = MeasuredRun::of(reduction.facts);
  } else {
    result.tables = empty_tables(analysis.tables);
  }
  // CSV prints the first table, and this is the one that was asked for.
  std::ranges::stable_partition(result.tables,
                                [](const Table& table) { return table.schema.name == "buckets"; });
  std::ranges::copy(sizes.warnings, std::back_inserter(result.warnings));
  add_padding_plan({describe_size_file(file, sizes), sizes.counts, sizes.dimensions},
                   request.options, measured, result);
  return result;
}

}  // namespace opscope
