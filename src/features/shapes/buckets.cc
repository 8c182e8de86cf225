#include "features/shapes/buckets.h"

#include <algorithm>
#include <cmath>
#include <limits>
#include <set>
#include <utility>

namespace opscope {
namespace {

// The search in two dimensions takes the fourth power of this.
constexpr int kLevelsPerAxis = 32;
// It nearly always settles in two or three.
constexpr int kMostSwapPasses = 8;
// Comparisons of a cell with a box that further starts may take: some 20 ms for each plan.
constexpr size_t kRestartBudget = 10'000'000;
// Smaller gains are rounding.
constexpr double kLeastGain = 1e-12;

using BucketSizes = std::vector<SampleSize>;

bool fits_in(const SampleSize& size, const SampleSize& bucket) {
  return size[0] <= bucket[0] && size[1] <= bucket[1];
}

SampleSize envelope(const SampleSize& left, const SampleSize& right) {
  return {std::max(left[0], right[0]), std::max(left[1], right[1])};
}

SampleSize rounded_up(SampleSize size, const BucketRules& rules) {
  for (int axis = 0; axis < rules.dimensions; ++axis) {
    size[axis] = (size[axis] + rules.multiple - 1) / rules.multiple * rules.multiple;
  }
  return size;
}

// Dynamic programming over the sorted sizes. The best start of the last bucket never moves back as
// its end moves on, so each further bucket takes n log n steps.
class LinePlanner {
 public:
  LinePlanner(const SizeCounts& sizes, const BucketRules& rules) {
    for (const auto& [size, count] : sizes) {
      sizes_.push_back(size);
      work_.push_back(rules.work(size));
      before_.push_back(before_.back() + static_cast<double>(count));
    }
  }

  std::vector<BucketSizes> plans(int most) && {
    const size_t count = sizes_.size();
    least_.assign(count + 1, std::numeric_limits<double>::infinity());
    least_[0] = 0;
    std::vector<BucketSizes> found;
    for (size_t buckets = 1; buckets <= count && std::cmp_less_equal(buckets, most); ++buckets) {
      previous_ = least_;
      starts_.emplace_back(count + 1);
      solve(buckets, count, buckets - 1, count - 1);
      BucketSizes& plan = found.emplace_back(buckets);
      for (size_t bucket = buckets, end = count; bucket-- > 0; end = starts_[bucket][end]) {
        plan[bucket] = sizes_[end - 1];
      }
    }
    return found;
  }

 private:
  // For each prefix of `shortest` to `longest` sizes, its last bucket starts in `low` to `high`.
  void solve(size_t shortest, size_t longest, size_t low, size_t high) {
    if (shortest > longest) return;
    const size_t end = shortest + (longest - shortest) / 2;
    const auto cost = [&](size_t start) {
      return previous_[start] + (before_[end] - before_[start]) * work_[end - 1];
    };
    size_t best = low;
    for (size_t start = low + 1; start <= std::min(high, end - 1); ++start) {
      if (cost(start) < cost(best)) best = start;
    }
    least_[end] = cost(best);
    starts_.back()[end] = static_cast<std::uint32_t>(best);
    solve(shortest, end - 1, low, best);
    solve(end + 1, longest, best, high);
  }

  BucketSizes sizes_;
  std::vector<double> work_;
  std::vector<double> before_{0};  // Samples in each prefix.
  std::vector<double> previous_;   // The least work of each prefix, with one bucket fewer.
  std::vector<double> least_;
  std::vector<std::vector<std::uint32_t>> starts_;
};

// Adds the box that saves most, then swaps each box for the best one given the others.
class BoxPlanner {
 public:
  BoxPlanner(const SizeCounts& sizes, const BucketRules& rules) : rules_(rules) {
    const std::array levels{levels_of(sizes, 0), levels_of(sizes, 1)};
    SizeCounts cells;
    for (const auto& [size, count] : sizes) {
      cells[{*levels[0].lower_bound(size[0]), *levels[1].lower_bound(size[1])}] += count;
    }
    for (const auto& [size, count] : cells) cells_.push_back({size, static_cast<double>(count)});
    for (const std::int64_t first : levels[0]) {
      for (const std::int64_t second : levels[1]) {
        boxes_.push_back({{first, second}, rules.work({first, second})});
      }
    }
  }

  std::vector<BucketSizes> plans(int most) && {
    chosen_ = {boxes_.size() - 1};
    std::vector<BucketSizes> found{{boxes_.back().size}};
    while (std::ssize(chosen_) < most) {
      chosen_.push_back(chosen_.front());
      if (!improve(chosen_.size() - 1)) break;
      settle_from_several_starts();
      BucketSizes& plan = found.emplace_back();
      for (const size_t box : chosen_) plan.push_back(boxes_[box].size);
    }
    return found;
  }

 private:
  struct Cell {
    SampleSize size;
    double samples = 0;
    double work = 0;  // Of one of them, in the other chosen boxes.
  };
  struct Box {
    SampleSize size;
    double work = 0;
  };

  // All of an axis's sizes if they are few, else its own best buckets.
  std::set<std::int64_t> levels_of(const SizeCounts& sizes, size_t axis) const {
    SizeCounts line;
    for (const auto& [size, count] : sizes) line[{size[axis], 1}] += count;
    const std::vector<BucketSizes> plans = LinePlanner(line, rules_).plans(kLevelsPerAxis);
    std::set<std::int64_t> levels;
    for (const SampleSize& size : plans.back()) levels.insert(size[0]);
    return levels;
  }

  // Sets each cell's work without that slot's box. Returns what only that box can hold.
  SampleSize vacate(size_t slot) {
    SampleSize needed{};
    for (Cell& cell : cells_) {
      cell.work = boxes_.back().work;
      bool is_held = false;
      for (size_t other = 0; other < chosen_.size(); ++other) {
        const Box& box = boxes_[chosen_[other]];
        if (other == slot || !fits_in(cell.size, box.size)) continue;
        is_held = true;
        cell.work = std::min(cell.work, box.work);
      }
      if (!is_held) needed = envelope(needed, cell.size);
    }
    return needed;
  }

  double saving_with(const Box& box) const {
    double saving = 0;
    for (const Cell& cell : cells_) {
      if (cell.size[0] > box.size[0]) break;
      if (cell.size[1] <= box.size[1]) saving += cell.samples * std::max(cell.work - box.work, 0.0);
    }
    return saving;
  }

  bool improve(size_t slot) {
    const SampleSize needed = vacate(slot);
    const size_t before = chosen_[slot];
    double best = saving_with(boxes_[before]);
    for (size_t box = 0; box < boxes_.size(); ++box) {
      if (!fits_in(needed, boxes_[box].size)) continue;
      if (const double saving = saving_with(boxes_[box]); saving > best * (1 + kLeastGain)) {
        best = saving;
        chosen_[slot] = box;
      }
    }
    return chosen_[slot] != before;
  }

  // Swaps until nothing gains, and returns the padded work.
  double settle() {
    bool improved = true;
    for (int pass = 0; improved && pass < kMostSwapPasses; ++pass) {
      improved = false;
      for (size_t slot = 0; slot < chosen_.size(); ++slot) improved = improve(slot) || improved;
    }
    vacate(chosen_.size());
    double work = 0;
    for (const Cell& cell : cells_) work += cell.samples * cell.work;
    return work;
  }

  // The best box to add now can lead to a worse plan than another, so others are tried too.
  void settle_from_several_starts() {
    const std::vector<size_t> start = chosen_;
    double least = settle();
    std::vector<size_t> best = chosen_;
    const size_t starts =
        std::min(kRestartBudget / (start.size() * boxes_.size() * cells_.size()), boxes_.size());
    for (size_t i = 0; i < starts; ++i) {
      chosen_ = start;
      chosen_.back() = (2 * i + 1) * boxes_.size() / (2 * starts);
      if (const double work = settle(); work < least) {
        least = work;
        best = chosen_;
      }
    }
    chosen_ = best;
  }

  const BucketRules& rules_;
  std::vector<Cell> cells_;
  std::vector<Box> boxes_;  // The last holds every sample.
  std::vector<size_t> chosen_;
};

void sort_by_work(BucketSizes& buckets) {
  std::ranges::sort(buckets, {}, [](const SampleSize& size) {
    return std::pair(static_cast<double>(size[0]) * static_cast<double>(size[1]), size);
  });
}

size_t first_to_hold(const BucketSizes& buckets, const SampleSize& size) {
  const auto holds = [&](const SampleSize& bucket) { return fits_in(size, bucket); };
  return std::ranges::find_if(buckets, holds) - buckets.begin();
}

// Shrinks each bucket to its own samples.
BucketSizes tightened(BucketSizes buckets, const SizeCounts& rounded) {
  sort_by_work(buckets);
  BucketSizes tight(buckets.size());
  for (const auto& [size, count] : rounded) {
    SampleSize& bucket = tight[first_to_hold(buckets, size)];
    bucket = envelope(bucket, size);
  }
  sort_by_work(tight);
  return tight;
}

BucketPlan fill_buckets(const BucketSizes& buckets, const SizeCounts& sizes,
                        const BucketRules& rules) {
  BucketPlan plan;
  for (const SampleSize& size : buckets) plan.buckets.push_back({size});
  for (const auto& [size, count] : sizes) {
    Bucket& bucket = plan.buckets[first_to_hold(buckets, size)];
    bucket.samples += count;
    bucket.work += static_cast<double>(count) * rules.work(size);
  }
  std::erase_if(plan.buckets, [](const Bucket& bucket) { return bucket.samples == 0; });
  for (Bucket& bucket : plan.buckets) {
    bucket.padded_work = static_cast<double>(bucket.samples) * rules.work(bucket.size);
  }
  return plan;
}

}  // namespace

double BucketRules::work(const SampleSize& size) const {
  const double elements = static_cast<double>(size[0]) * static_cast<double>(size[1]);
  return exponent == 1 ? elements : std::pow(elements, exponent);
}

Bucket BucketPlan::total() const {
  Bucket sum;
  for (const Bucket& bucket : buckets) {
    sum.size = envelope(sum.size, bucket.size);
    sum.samples += bucket.samples;
    sum.work += bucket.work;
    sum.padded_work += bucket.padded_work;
  }
  return sum;
}

std::vector<BucketPlan> plan_buckets(const SizeCounts& sizes, const BucketRules& rules, int most) {
  if (sizes.empty()) return {};
  SizeCounts rounded;
  for (const auto& [size, count] : sizes) rounded[rounded_up(size, rules)] += count;
  // Sizes of which each holds the one before, as squares do, lie on a line too.
  const bool is_line =
      std::ranges::is_sorted(rounded, {}, [](const auto& entry) { return entry.first[1]; });
  std::vector<BucketPlan> plans;
  for (const BucketSizes& buckets :
       is_line ? LinePlanner(rounded, rules).plans(most) : BoxPlanner(rounded, rules).plans(most)) {
    BucketPlan plan = fill_buckets(is_line ? buckets : tightened(buckets, rounded), sizes, rules);
    // A swap can leave a box with no samples, and the plan then takes a smaller one's place.
    while (!plans.empty() && plans.back().buckets.size() >= plan.buckets.size()) plans.pop_back();
    plans.push_back(std::move(plan));
  }
  return plans;
}

}  // namespace opscope
