#pragma once

#include <map>
#include <optional>
#include <set>
#include <string>

#include "features/facts.h"
#include "features/row_links.h"
#include "graph/layout_ops.h"
#include "graph/regions.h"
#include "import/names/transposes.h"

namespace opscope {

// Whether a break is one that the user can be told to remove.
inline bool is_actionable(const graph::Break& broken) {
  return broken.avoidable && !broken.type.empty();
}

// A profile's transposes, what causes them, and what a step would gain without them.
struct LayoutFacts {
  struct Key {
    std::string op;
    TransposeClass type;

    auto operator<=>(const Key&) const = default;
  };

  struct Totals {
    std::int64_t count = 0;
    WideDuration total{};
    Place longest;

    Totals& operator+=(const Totals& other);
  };

  // The transposes that one finding answers for.
  struct Charge {
    Totals work;
    WideDuration in_steps{};
    WideDuration saving{};  // Of wall time, summed over the steps.

    Charge& operator+=(const Charge& other);
  };

  std::map<Key, Totals> transposes;
  Charge to_breaks;
  Charge to_failure;  // The layout optimizer should have converted the graph, and did not.
  Charge to_rest;
  WideDuration while_tuning{};  // Charged to tuning, and to none of those.
  std::int64_t windows = 0;     // Steps, or whole spans where there are none.

  bool on_device = false;  // Else the times are those of host ops.
  WideDuration compute{};
  WideDuration convolutions{};
  WideDuration convolutions_on_tensor_cores{};
  bool has_half_precision = false;
  bool runs_eagerly = false;
  std::set<std::string> selects;  // Ops that could have failed the optimizer.

  // Of the first file that has any: the hosts of one job run the same graph.
  std::optional<graph::Layout> target;
  graph::RegionMap regions;
  std::uint32_t regions_file = kNone;

  static LayoutFacts of(const Selection& selection);
  void merge(LayoutFacts&& other);

  WideDuration layout_time() const {
    return to_breaks.work.total + to_failure.work.total + to_rest.work.total;
  }
  WideDuration time_of(TransposeKind kind) const;
};

// By op, source and direction.
void gather_transposes(const Selection& selection, RowEvents& rows);

// The tensors that transposing ops wrote. Apart, so that `report` need not read a profile's
// details.
struct TransposedTensors {
  static constexpr bool kNeedsDetails = true;

  struct Sizes {
    std::int64_t count = 0;
    double bytes = 0;
    std::set<std::string> shapes;
    std::string dtype;

    Sizes& operator+=(const Sizes& other);
  };

  std::map<std::string, Sizes> by_op;

  static TransposedTensors of(const Selection& selection);
  void merge(TransposedTensors&& other) { merge_values(by_op, std::move(other.by_op)); }
};

}  // namespace opscope
