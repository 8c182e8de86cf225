#include "features/steps/slow_lines.h"

namespace opscope {
namespace {

// Samples come a few milliseconds apart, so less cannot be told from a framework's overhead.
constexpr Duration kLeastLineCost = std::chrono::milliseconds(3);
constexpr double kLeastLineShare = 0.08;

}  // namespace

std::vector<SlowLine> slow_lines(const PythonFacts& python, const LossFacts& losses,
                                 Duration PythonFacts::Spent::* part,
                                 const std::set<std::uint32_t>& left_out) {
  std::map<std::string, WideDuration> totals;
  WideDuration all{};
  for (const PythonFacts::StepLines& step : python.steps) {
    if (left_out.contains(step.participant)) continue;
    all += step.place.length();
    for (const auto& [source, spent] : step.lines) totals[source] += spent.*part;
  }
  std::vector<SlowLine> found;
  for (const auto& [source, total] : totals) {
    // A slow first step can dwarf a line that matters in all the others.
    if (total < kLeastLineCost || share(total, all) < kLeastLineShare / 100) continue;
    const auto cost = [&, &name = source](size_t step) {
      const auto spent = python.steps[step].lines.find(name);
      return spent == python.steps[step].lines.end() ? Duration() : spent->second.*part;
    };
    Price price;
    std::int64_t count = 0;
    std::int64_t paying = 0;
    for (const size_t step : losses.usual_steps(cost)) {
      if (left_out.contains(python.steps[step].participant)) continue;
      price.lost += cost(step);
      price.step += losses.steps[step].size().length;
      price.is_per_step = losses.steps[step].is_step;
      ++count;
      if (cost(step) >= kLeastLineCost) ++paying;
    }
    if (paying < std::min<std::int64_t>(count, 2) || count == 0) continue;
    price.saving = price.lost /= count;
    price.step /= count;
    if (price.lost >= kLeastLineCost && price.matters(kLeastLineShare))
      found.push_back({source, price});
  }
  std::ranges::stable_sort(found, std::greater(),
                           [](const SlowLine& line) { return line.price.lost; });
  return found;
}

SlowLine line_that_differs(const PythonFacts& python,
                           const std::function<bool(const PythonFacts::StepLines&)>& is_odd) {
  std::array<std::int64_t, 2> counts{};
  std::map<std::string, std::array<WideDuration, 2>> totals;
  for (const PythonFacts::StepLines& step : python.steps) {
    const size_t side = is_odd(step) ? 1 : 0;
    ++counts[side];
    for (const auto& [source, spent] : step.lines) totals[source][side] += spent.all;
  }
  SlowLine worst;
  for (const auto& [source, total] : totals) {
    const WideDuration excess = (total[1] / std::max<std::int64_t>(counts[1], 1)) -
                                (total[0] / std::max<std::int64_t>(counts[0], 1));
    if (excess > worst.price.lost) worst = {source, {.lost = excess}};
  }
  return worst;
}

}  // namespace opscope
