#include "features/memory/savings.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <map>
#include <set>

#include "base/text/text.h"
#include "import/names/allocation_stacks.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

using enum MemoryRole;

constexpr double kLeastSavedShare = 0.03;
// Fewer are no stack of like blocks, and recomputing one of two would free little.
constexpr size_t kFewestBlocks = 3;

// The layers that a model repeats, which is what checkpointing is applied to.
struct RepeatedBlocks {
  std::string name;
  std::vector<bool> holds;  // By entry: whether it is one of their activations.
  size_t count = 0;
  std::int64_t bytes = 0;         // Of their activations, when all are alive.
  std::int64_t output_bytes = 0;  // Of those, what must be kept to compute the rest again.
};

class SavingsReplay {
 public:
  SavingsReplay(const Heap& heap, std::pair<size_t, size_t> moments, size_t peak)
      : heap_(heap), entries_(heap.entries()), moments_(std::move(moments)), peak_(peak) {
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
      const MemoryRole role = entries_[entry].role;
      if (role == kWeights || role == kGradients) weight_sizes_.insert(heap.event(entry).bytes);
    }
  }

  // `share_of` says how much of a block goes. `kept` takes the bytes that go, and says how many
  // of them are needed at that moment after all.
  template <class Share, class Kept>
  std::int64_t saved(Share share_of, Kept kept) const {
    double gone = 0;
    double peak = 0;
    HashMap<std::uint32_t, double> until;  // By the entry that ends it.
    for (std::uint32_t entry = 0; entry < moments_.second; ++entry) {
      if (const auto ended = until.find(entry); ended != until.end()) {
        gone -= ended->second;
        until.erase(ended);
      }
      if (const std::int64_t bytes = heap_.event(entry).bytes; bytes > 0) {
        const double part = static_cast<double>(bytes) * share_of(entry);
        gone += part;
        if (part > 0 && entries_[entry].partner != kNone) until[entries_[entry].partner] += part;
      }
      if (entry >= moments_.first || entry == peak_)
        peak = std::max(peak, static_cast<double>(entries_[entry].level) - gone + kept(gone));
    }
    return entries_[peak_].level - std::llround(peak);
  }

  template <class Share>
  std::int64_t saved(Share share_of) const {
    return saved(share_of, [](double) { return 0.0; });
  }

  std::int64_t saved_from(std::initializer_list<MemoryRole> roles, double share) const {
    return saved([&](size_t entry) {
      return std::ranges::count(roles, entries_[entry].role) > 0 ? share : 0;
    });
  }

  Saving half_batch() const {
    return {Saving::Change::kHalfBatch, "", saved([&](size_t entry) {
              const auto [role, phase] = std::pair(entries_[entry].role, entries_[entry].phase);
              const bool is_pass = role == kTemporary &&
                                   (phase == Phase::kForward || phase == Phase::kBackward) &&
                                   !weight_sizes_.contains(heap_.event(entry).bytes);
              return is_pass || role == kActivations || role == kInputs || role == kCache ? 0.5 : 0;
            })};
  }

  Saving fused_optimizer() const {
    return {Saving::Change::kFusedOptimizer, "", saved([&](size_t entry) {
              return entries_[entry].role == kTemporary &&
                             entries_[entry].phase == Phase::kOptimizer
                         ? 1.0
                         : 0;
            })};
  }

  // The loss's own copies of the logits go, and so do their gradients.
  Saving fused_loss() const {
    std::map<std::pair<StringId, StringId>, bool> known;
    std::vector<bool> is_loss(entries_.size());
    const Allocation* largest = nullptr;
    for (size_t entry = heap_.earlier(); entry < entries_.size(); ++entry) {
      const Allocation& block = heap_.event(entry);
      // Small ones make no difference, and there are many.
      if (block.bytes * 100 < entries_[peak_].level || entries_[entry].phase == Phase::kBackward)
        continue;
      const StringId op = heap_.op_of(block);
      const auto [answer, is_new] = known.try_emplace({op, block.stack});
      if (is_new) answer->second = is_unfused_loss(heap_.text(op), heap_.text(block.stack));
      is_loss[entry] = answer->second;
      if (is_loss[entry] && (largest == nullptr || block.bytes > largest->bytes)) largest = &block;
    }
    if (largest == nullptr) return {};
    return {Saving::Change::kFusedLoss, std::string(heap_.text(largest->source)),
            saved([&](size_t entry) {
              const bool is_gradient =
                  entries_[entry].phase == Phase::kBackward &&
                  heap_.event(entry).bytes == largest->bytes &&
                  (entries_[entry].role == kTemporary || entries_[entry].partner != kNone);
              return is_loss[entry] || is_gradient ? 1.0 : 0;
            })};
  }

  // Each block keeps only its output, and one block at a time has its activations again.
  Saving checkpointing() const {
    RepeatedBlocks blocks = blocks_by_layer();
    if (blocks.count < kFewestBlocks) blocks = blocks_by_stack();
    if (blocks.count < kFewestBlocks) return {};
    const double share =
        1 - (static_cast<double>(blocks.output_bytes) / static_cast<double>(blocks.bytes));
    const double all = share * static_cast<double>(blocks.bytes);
    const bool is_timed = heap_.earlier() < entries_.size();
    const auto in_one_block = [&](double gone) {
      return is_timed && gone >= all - 1 ? 0
                                         : std::min(gone, all / static_cast<double>(blocks.count));
    };
    return {Saving::Change::kCheckpointing, blocks.name,
            saved([&](size_t entry) { return blocks.holds[entry] ? share : 0; }, in_one_block)};
  }

 private:
  // The activations that are alive when they take the most, in the order of their allocation.
  std::vector<std::uint32_t> fullest_activations() const {
    std::int64_t level = 0;
    std::pair<std::int64_t, size_t> most;
    for (size_t entry = 0; entry < moments_.second; ++entry) {
      const size_t made = heap_.event(entry).bytes > 0 ? entry : entries_[entry].partner;
      if (made != kNone && entries_[made].role == kActivations) level += heap_.change(entry);
      if (level > most.first) most = {level, entry};
    }
    std::vector<std::uint32_t> alive;
    for (std::uint32_t entry = 0; most.first > 0 && entry <= most.second; ++entry) {
      if (entries_[entry].role == kActivations && entries_[entry].phase == Phase::kForward &&
          entries_[entry].partner > most.second)
        alive.push_back(entry);
    }
    return alive;
  }

  // By the first number in their layers' paths, as in "encoder.layer.3.attention".
  RepeatedBlocks blocks_by_layer() const {
    static const RE2 kNumbered(R"(^(.*?[._/]|)(\d+)(?:$|[./]))");
    HashMap<StringId, std::pair<std::string, std::string>> parts;  // The family, and the number.
    const auto parts_of = [&](size_t entry) {
      const auto [known, is_new] = parts.try_emplace(entries_[entry].layer);
      if (is_new)
        RE2::PartialMatch(heap_.layer_of(entry), kNumbered, &known.value().first,
                          &known.value().second);
      return known->second;
    };
    std::map<std::string, std::pair<std::int64_t, std::map<std::string, std::int64_t>>> families;
    for (const std::uint32_t entry : fullest_) {
      const auto [family, number] = parts_of(entry);
      if (number.empty()) continue;
      families[family].first += heap_.event(entry).bytes;
      families[family].second[number] = heap_.event(entry).bytes;  // Its last is its output.
    }
    const auto largest =
        std::ranges::max_element(families, {}, [](const auto& each) { return each.second.first; });
    if (largest == families.end()) return {};
    const auto& [bytes, outputs] = largest->second;
    RepeatedBlocks blocks{largest->first + "*", std::vector<bool>(entries_.size()), outputs.size(),
                          bytes};
    for (const auto& [number, output] : outputs) blocks.output_bytes += output;
    for (size_t entry = 0; entry < entries_.size(); ++entry) {
      if (entries_[entry].role != kActivations) continue;
      const auto [family, number] = parts_of(entry);
      blocks.holds[entry] = !number.empty() && family == largest->first;
    }
    return blocks;
  }

  // Like blocks allocate the same sizes from the same stacks, which share the line that calls them.
  RepeatedBlocks blocks_by_stack() const {
    const auto key_of = [&](size_t entry) {
      return std::pair(heap_.event(entry).stack, heap_.event(entry).bytes);
    };
    std::map<std::pair<StringId, std::int64_t>, size_t> counts;
    for (const std::uint32_t entry : fullest_) ++counts[key_of(entry)];
    std::erase_if(counts, [](const auto& each) {
      return each.first.first == 0 || each.second < kFewestBlocks;
    });
    RepeatedBlocks blocks{.holds = std::vector<bool>(entries_.size())};
    std::map<size_t, std::int64_t> bytes_by_count;
    std::map<std::string_view, std::pair<std::int64_t, size_t>> frames;  // Their bytes, and depth.
    for (const auto& [key, count] : counts) {
      const std::int64_t bytes = key.second * static_cast<std::int64_t>(count);
      blocks.bytes += bytes;
      bytes_by_count[count] += bytes;
      std::string_view stack = heap_.text(key.first);
      for (; !stack.empty();
           stack.remove_prefix(std::min(stack.size(), before_first(stack, kFrameSeparator).size() +
                                                          kFrameSeparator.size()))) {
        frames[stack] = {frames[stack].first + bytes, stack.size()};
      }
    }
    // A line that runs twice in a block has twice the count.
    for (const auto& [count, bytes] : bytes_by_count) {
      if (blocks.count == 0 && bytes * 10 >= blocks.bytes) blocks.count = count;
    }
    size_t deepest = 0;
    for (const auto& [stack, use] : frames) {
      if (use.first * 10 < blocks.bytes * 9 || use.second <= deepest) continue;
      deepest = use.second;
      blocks.name = "the layers that " + std::string(before_first(stack, " ")) + " calls";
    }
    for (const std::uint32_t entry : fullest_) {
      if (counts.contains(key_of(entry)))
        blocks.output_bytes = std::min(
            heap_.event(entry).bytes * static_cast<std::int64_t>(blocks.count), blocks.bytes);
    }
    for (size_t entry = 0; entry < entries_.size(); ++entry)
      blocks.holds[entry] = entries_[entry].role == kActivations && counts.contains(key_of(entry));
    return blocks;
  }

  const Heap& heap_;
  const std::vector<Heap::Entry>& entries_;
  std::pair<size_t, size_t> moments_;
  size_t peak_;
  HashSet<std::int64_t> weight_sizes_;
  std::vector<std::uint32_t> fullest_ = fullest_activations();
};

}  // namespace

std::vector<Saving> find_savings(const Profile& profile, const Heap& heap,
                                 std::pair<size_t, size_t> moments, size_t peak) {
  using enum Saving::Change;
  std::set<MemoryRole> roles;
  bool has_backward = !profile.memory_failures.empty();
  for (const Heap::Entry& entry : heap.entries()) {
    roles.insert(entry.role);
    has_backward = has_backward || entry.phase == Phase::kBackward;
  }
  const SavingsReplay replay(heap, moments, peak);
  const std::int64_t level = heap.entries()[peak].level;
  std::vector<Saving> savings{replay.half_batch()};
  // On a CPU, XLA recomputes as early as it can, and so frees nothing.
  const bool can_recompute = profile.programs.empty() || is_device_allocator(heap.key().name);
  if (has_backward && can_recompute && roles.contains(kActivations))
    savings.push_back(replay.checkpointing());
  if (roles.contains(kOptimizer))
    savings.push_back({kLighterOptimizer, "", replay.saved_from({kOptimizer}, 1)});
  if (is_device_allocator(heap.key().name) && roles.contains(kGradients) &&
      roles.contains(kWeights))
    savings.push_back({kSharding, "", replay.saved_from({kWeights, kGradients, kOptimizer}, 0.5)});
  if (profile.framework == Framework::kPyTorch) {
    savings.push_back(replay.fused_loss());
    savings.push_back(replay.fused_optimizer());
  }
  if (profile.has_expandable_segments == false) {
    // Before it fails, the allocator gives back whole segments, and only the rest is stranded.
    const auto failure =
        std::ranges::find(profile.memory_failures, heap.key().name, &MemoryFailure::allocator);
    savings.push_back({kExpandableSegments, "",
                       failure == profile.memory_failures.end()
                           ? heap.event(peak).reserved_bytes.value_or(0) - level
                           : failure->pool_bytes.value_or(0) - failure->in_use_bytes.value_or(0)});
  }
  std::erase_if(savings, [&](const Saving& saving) {
    return static_cast<double>(saving.bytes) <= kLeastSavedShare * static_cast<double>(level);
  });
  std::ranges::stable_sort(savings, std::greater(), &Saving::bytes);
  return savings;
}

}  // namespace opscope
