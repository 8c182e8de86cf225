#include "features/layout/findings/predicted.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "base/text/units.h"
#include "features/layout/findings/fixes.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// A graph has no times, so transposes are weighed against its memory traffic. The shares are
// those that hold for a profile's time.
constexpr double kNotableTraffic = 0.05;
constexpr double kHeavyTraffic = 0.1;
// An unbroken network transposes at both ends, forward and backward.
constexpr std::int64_t kTransposesOfWholeRegion = 4;

// "4 transposes of 12.3 MiB, about 80.0 µs a run"
std::string describe_predicted(const TransposeCost& cost) {
  std::string transposes = count_of(cost.count, "transpose");
  if (!cost.has_all_times) return transposes;
  return fmt::format("{} of {}, about {} a run", transposes, format_bytes(cost.bytes),
                     format_duration(cost.time));
}

Finding estimated_at(const TransposeCost& cost, Finding finding) {
  const bool is_known = cost.count > 0 && cost.has_all_times;
  finding.estimated = true;
  finding.command.clear();
  finding.severity = cost.share >= kHeavyTraffic || !is_known ? Severity::kMedium : Severity::kLow;
  if (is_known) std::tie(finding.cost, finding.cost_bytes) = std::pair(cost.time, cost.bytes);
  return finding;
}

Finding predicted_failure(const LayoutPrediction& prediction) {
  const LayoutPrediction::Failure& failure = *prediction.failure;
  TransposeCost hidden;
  for (const TransposeRow& row : prediction.transposes) {
    if (row.source == "kernel") hidden.add(row);
  }
  Finding finding{
      .id = "layout-fails",
      .subject = failure.op,
      .title = fmt::format("{} ({}) makes the layout optimizer fail for the whole graph",
                           failure.op, failure.type),
      .fix = names::kSelectOps.has(failure.type)
                 ? fix_for_failed_select()
                 : "Give all of this op's image inputs the same rank.",
      .evidence = {
          {"TensorFlow will log: layout failed: INVALID_ARGUMENT: " + failure.message, "layout"}}};
  if (hidden.count > 0) {
    finding.evidence.push_back(
        {fmt::format("Each convolution then converts for itself: {}.", describe_predicted(hidden)),
         "transposes"});
  }
  return estimated_at(hidden, std::move(finding));
}

// Adds the transposes that it answers for to `charged`.
std::optional<Finding> predicted_breaks(const LayoutPrediction& prediction,
                                        std::set<std::string_view>& charged) {
  std::map<std::string_view, const TransposeRow*> rows;
  for (const TransposeRow& row : prediction.transposes) rows[row.op] = &row;
  TransposeCost all;
  std::map<const graph::Break*, std::int64_t> bytes;
  std::vector<const graph::Break*> breaks;
  for (const graph::Break& broken : prediction.regions.breaks) {
    if (!broken.avoidable) continue;
    const TransposeCost before = all;
    for (const std::string& name : broken.transposes) {
      all.add(*rows.at(name));
      charged.insert(name);
    }
    bytes[&broken] = all.bytes - before.bytes;
    if (all.count > before.count) breaks.push_back(&broken);
  }
  if (breaks.empty()) return std::nullopt;
  std::ranges::stable_sort(breaks, {},
                           [&](const graph::Break* broken) { return -bytes.at(broken); });
  return estimated_at(
      all, describe_breaks(breaks, prediction.target, ", adding " + describe_predicted(all)));
}

std::optional<Finding> predicted_transposes(const LayoutPrediction& prediction,
                                            const std::set<std::string_view>& charged) {
  TransposeCost rest;
  const TransposeRow* largest = nullptr;
  for (const TransposeRow& row : prediction.transposes) {
    if (charged.contains(row.op) || !row.free_because.empty() ||
        (prediction.failure && row.source == "kernel"))
      continue;
    rest.add(row);
    if (!largest || row.bytes > largest->bytes) largest = &row;
  }
  if (prediction.convolutions == 0 || rest.count <= kTransposesOfWholeRegion ||
      rest.share < kNotableTraffic) {
    return std::nullopt;
  }
  const bool is_written_so =
      prediction.has_channels_first == (prediction.target == graph::Layout::kChannelsFirst);
  return estimated_at(
      rest, {.id = "layout-transposes",
             .subject = largest->op,
             .title = fmt::format("This graph will run {}{}", charged.empty() ? "" : "another ",
                                  describe_predicted(rest)),
             .fix = is_written_so ? fmt::format("Keep {} from the input pipeline to the last "
                                                "convolution, and drop the model's own transposes.",
                                                name_of(prediction.target))
                                  : fix_for_tensorflow_layout(prediction.target,
                                                              prediction.gpu.has_tensor_cores_for(
                                                                  graph::DataType::kHalf)),
             .evidence = {{fmt::format("They are {} of all that its ops read and write.",
                                       format_share(rest.share)),
                           "transposes"}}});
}

}  // namespace

std::vector<Finding> advise_on_prediction(const LayoutPrediction& prediction) {
  std::vector<Finding> findings;
  std::set<std::string_view> charged;
  if (prediction.failure) findings.push_back(predicted_failure(prediction));
  if (auto finding = predicted_breaks(prediction, charged)) findings.push_back(std::move(*finding));
  if (auto finding = predicted_transposes(prediction, charged))
    findings.push_back(std::move(*finding));
  rank_findings(findings);
  return findings;
}

}  // namespace opscope
