#include "features/shapes/buckets.h"

#include <gmock/gmock.h>

#include <cmath>
#include <random>

#include "features/shapes/padding.h"

namespace opscope {
namespace {

// Tries every set of at most `left` more buckets from `choices`, from `next` on.
double least_padded_work(const SizeCounts& sizes, double exponent,
                         const std::vector<SampleSize>& choices, size_t next, int left,
                         std::vector<SampleSize>& chosen) {
  double least = 0;
  for (const auto& [size, count] : sizes) {
    double work = INFINITY;
    for (const auto& [first, second] : chosen) {
      if (size[0] > first || size[1] > second) continue;
      work = std::min(work, std::pow(static_cast<double>(first * second), exponent));
    }
    least += work * static_cast<double>(count);
  }
  for (; left > 0 && next < choices.size(); ++next) {
    chosen.push_back(choices[next]);
    least =
        std::min(least, least_padded_work(sizes, exponent, choices, next + 1, left - 1, chosen));
    chosen.pop_back();
  }
  return least;
}

std::int64_t one_to(std::mt19937& random, int most) {
  return 1 + static_cast<std::int64_t>(random() % most);
}

TEST(Buckets, OneDimensionMatchesBruteForce) {
  for (int seed = 0; seed < 60; ++seed) {
    std::mt19937 random(seed);
    const BucketRules rules{.multiple = one_to(random, 3), .exponent = 1.0 + seed % 2};
    SizeCounts sizes;
    for (int i = 0; i < 9; ++i) sizes[{one_to(random, 14), 1}] += one_to(random, 20);
    // Every size is allowed here, whether or not a sample has it.
    std::vector<SampleSize> choices;
    for (auto size = rules.multiple; size <= 15; size += rules.multiple)
      choices.push_back({size, 1});

    const std::vector<BucketPlan> plans = plan_buckets(sizes, rules, 4);
    for (int most = 1; most <= 4; ++most) {
      const BucketPlan& plan = plans.at(std::min<size_t>(most, plans.size()) - 1);
      std::vector<SampleSize> chosen;
      EXPECT_LE(std::ssize(plan.buckets), most);
      EXPECT_EQ(plan.total().padded_work,
                least_padded_work(sizes, rules.exponent, choices, 0, most, chosen))
          << "seed " << seed << ", " << most << " buckets";
    }
  }
}

TEST(Buckets, TwoDimensionsComeCloseToBruteForce) {
  constexpr int kSeeds = 30;
  double sum = 0;
  for (int seed = 0; seed < kSeeds; ++seed) {
    std::mt19937 random(seed);
    SizeCounts sizes;
    for (int i = 0; i < 10; ++i) sizes[{one_to(random, 5), one_to(random, 5)}] += one_to(random, 9);
    std::vector<SampleSize> choices;
    choices.reserve(25);
    for (int box = 0; box < 25; ++box) choices.push_back({1 + box / 5, 1 + box % 5});
    std::vector<SampleSize> chosen;

    const double ratio = plan_buckets(sizes, {.dimensions = 2}, 3).back().total().padded_work /
                         least_padded_work(sizes, 1, choices, 0, 3, chosen);
    EXPECT_THAT(ratio, testing::AllOf(testing::Ge(1), testing::Le(1.1))) << "seed " << seed;
    sum += ratio;
  }
  EXPECT_LE(sum / kSeeds, 1.01);
}

TEST(Buckets, PortraitsAndLandscapesNeedNoBucketThatHoldsBoth) {
  const SizeCounts sizes{{{48, 64}, 5}, {{64, 48}, 5}};

  const std::vector<BucketPlan> plans = plan_buckets(sizes, {.dimensions = 2}, 8);
  ASSERT_EQ(plans.size(), 2U);
  EXPECT_EQ(plans[0].total().padding_share(), 0.25);
  EXPECT_EQ(plans[1].total().padding_share(), 0);
}

TEST(Buckets, ABucketIsAddedOnlyIfItSavesMoreThanItsWarmUp) {
  // One bucket adds a third to each of 3,000 steps of 3 ms: 3 s.
  const SizesToPad sizes{.counts = {{{10, 1}, 1}, {{20, 1}, 1}}};
  const auto buckets_at = [&](const char* cost) {
    const Options options{{"run-steps", "3000"}, {"step-time", "3ms"}, {"shape-cost", cost}};
    return PaddingChoice::of(sizes, options, {}).chosen + 1;
  };

  EXPECT_EQ(buckets_at("2.9s"), 2U);
  EXPECT_EQ(buckets_at("3.1s"), 1U);
}

}  // namespace
}  // namespace opscope
