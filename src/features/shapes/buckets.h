#pragma once

#include <array>
#include <cstdint>
#include <map>
#include <vector>

namespace opscope {

// The one or two dimensions that vary. Where only one does, the second is 1.
using SampleSize = std::array<std::int64_t, 2>;
// How many samples have each size. Sizes and counts are positive.
using SizeCounts = std::map<SampleSize, std::int64_t>;

struct BucketRules {
  int dimensions = 1;
  std::int64_t multiple = 1;  // Of every bucket's size.
  double exponent = 1;        // Work grows as this power of a sample's elements.

  double work(const SampleSize& size) const;
};

struct Bucket {
  SampleSize size{};
  std::int64_t samples = 0;
  double work = 0;  // Of its samples as they are.
  double padded_work = 0;

  double padding_share() const { return 1 - work / padded_work; }
};

// Each sample goes to the first bucket that holds it.
struct BucketPlan {
  std::vector<Bucket> buckets;  // By work.

  Bucket total() const;
};

// The plans with the least padded work for 1, 2, ... buckets, up to `most` or until more buckets
// gain nothing. For one dimension they are the best there are; for two, a local optimum.
std::vector<BucketPlan> plan_buckets(const SizeCounts& sizes, const BucketRules& rules, int most);

}  // namespace opscope
