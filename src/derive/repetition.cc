#include "derive/repetition.h"

#include <algorithm>

#include "base/hash_map.h"

namespace opscope {
namespace {

// Each candidate costs a pass over the sequence.
constexpr size_t kMostAnchors = 24;

struct Loop {
  std::vector<size_t> bounds;
  size_t explained = 0;  // Names that lie in identical passes.
};

// A name that occurs once a pass marks the passes. Names of equal count would mark the same ones.
std::vector<std::uint32_t> candidate_anchors(std::span<const std::uint32_t> names) {
  HashMap<std::uint32_t, size_t> counts;
  for (const std::uint32_t name : names) ++counts[name];
  std::vector<std::pair<size_t, std::uint32_t>> anchors;
  HashSet<size_t> counts_seen;
  for (const std::uint32_t name : names) {
    const size_t count = counts[name];
    if (count >= 2 && counts_seen.insert(count).second) anchors.emplace_back(count, name);
  }
  std::ranges::sort(anchors);
  anchors.resize(std::min(anchors.size(), kMostAnchors));
  std::vector<std::uint32_t> fewest_first;
  fewest_first.reserve(anchors.size());
  for (const auto& [count, name] : anchors) fewest_first.push_back(name);
  return fewest_first;
}

std::vector<size_t> bounds_at(std::span<const std::uint32_t> names, std::uint32_t anchor) {
  std::vector<size_t> bounds;
  for (size_t i = 0; i < names.size(); ++i) {
    if (names[i] == anchor) bounds.push_back(i);
  }
  // What comes before the anchor in the first two passes belongs to the pass.
  size_t lead = 0;
  while (lead < bounds[0] && names[bounds[0] - lead - 1] == names[bounds[1] - lead - 1]) ++lead;
  for (size_t& bound : bounds) bound -= lead;
  const size_t last_length = bounds.back() - bounds[bounds.size() - 2];
  if (bounds.back() + last_length <= names.size()) bounds.push_back(bounds.back() + last_length);
  return bounds;
}

Loop loop_at(std::span<const std::uint32_t> names, std::uint32_t anchor) {
  Loop loop{.bounds = bounds_at(names, anchor)};
  HashMap<std::uint64_t, size_t> passes_like;
  for (size_t pass = 0; pass + 1 < loop.bounds.size(); ++pass) {
    const auto members =
        names.subspan(loop.bounds[pass], loop.bounds[pass + 1] - loop.bounds[pass]);
    std::uint64_t signature = 0;
    for (const std::uint32_t name : members) signature += mix_bits(std::uint64_t{name} + 1);
    if (const size_t alike = ++passes_like[signature]; alike >= 2) {
      loop.explained = std::max(loop.explained, alike * members.size());
    }
  }
  return loop;
}

}  // namespace

std::vector<size_t> find_repetition(std::span<const std::uint32_t> names) {
  Loop best;
  for (const std::uint32_t anchor : candidate_anchors(names)) {
    // An inner loop, such as a model's layers, never explains more than the loop around it.
    Loop loop = loop_at(names, anchor);
    if (loop.explained > best.explained) best = std::move(loop);
  }
  if (best.explained * 2 < names.size()) return {};
  return best.bounds;
}

}  // namespace opscope
