#pragma once

#include <optional>
#include <string>
#include <vector>

#include "derive/selection/option_values.h"
#include "features/analysis.h"
#include "features/shapes/buckets.h"

// From sizes and what a new shape costs to a chosen plan, its tables and its code.
namespace opscope {

struct SizesToPad {
  std::string origin;  // For people: where the sizes are from.
  SizeCounts counts;
  int dimensions = 1;
  std::vector<int> axes;  // Empty when unknown.
};

// What a profile says about the run to plan for.
struct MeasuredRun {
  Framework framework = Framework::kUnknown;
  std::optional<double> shape_us;  // To tune, trace and compile for one new shape.
  std::optional<double> step_us;   // The mean step without that.

  // The facts must hold ShapeFacts and StepFacts.
  static MeasuredRun of(const Facts& facts);
};

struct PaddingChoice {
  double shape_us = 0;
  double step_us = 0;
  std::int64_t run_steps = 0;
  std::vector<BucketPlan> plans;  // By their number of buckets.
  size_t chosen = 0;

  // Options come first, then what was measured, then assumptions. Throws for a bad option.
  static PaddingChoice of(const SizesToPad& sizes, const Options& options, const MeasuredRun& run);

  double padding_us_per_step(const BucketPlan& plan) const;
  double warm_up_us(const BucketPlan& plan) const;
  double total_us(const BucketPlan& plan) const;  // Over the run.
};

constexpr int kMostBuckets = 128;
inline constexpr Option kBuckets{"buckets", "N",
                                 "Plan this many buckets; by default, the number that costs least",
                                 CountValue{1, kMostBuckets}};

std::vector<OptionSpec> padding_options();
std::vector<TableSchema> padding_schemas();

// Fills the result's tables of padding_schemas(), and adds the plan to its layout.
void add_padding_plan(const SizesToPad& sizes, const Options& options, const MeasuredRun& run,
                      Result& result);

}  // namespace opscope
