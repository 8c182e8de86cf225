#include "session/cluster/packed_facts.h"

#include <set>
#include <stdexcept>

#include "derive/dependencies/fallbacks.h"
#include "features/info/info.h"
#include "features/input/input_facts.h"
#include "features/inventory.h"
#include "features/kernels/kernels.h"
#include "features/layout/layout_facts.h"
#include "features/memory/history.h"
#include "features/memory/memory_facts.h"
#include "features/ops/op_facts.h"
#include "features/ops/op_groups.h"
#include "features/placement/fallback_facts.h"
#include "features/placement/op_sites.h"
#include "features/placement/transfers.h"
#include "features/placement/variable_facts.h"
#include "features/roofline/roofline_facts.h"
#include "features/shapes/seen_sizes.h"
#include "features/shapes/shape_facts.h"
#include "features/steps/idle_facts.h"
#include "features/steps/loss_facts.h"
#include "features/steps/rank_facts.h"
#include "features/steps/step_facts.h"
#include "features/whatif/whatif_facts.h"

namespace opscope {

template <>
struct FieldsOf<StringPool> {
  static void carry(Packer& packer, StringPool& pool) {
    std::vector<std::string> strings;
    for (StringId id = 0; id < pool.size(); ++id) strings.emplace_back(pool[id]);
    packer.carry(strings);
    if (!packer.is_unpacking()) return;
    for (const std::string& text : strings) pool.intern(text);
  }
};

template <>
struct FieldsOf<Contributors> {
  static auto of(Contributors& contributors) { return std::tie(contributors.entries_); }
};

template <>
struct FieldsOf<ShapeFacts::Episode> {
  static auto of(ShapeFacts::Episode& episode) {
    return std::tie(static_cast<ShapeFacts::Occasion&>(episode), episode.device, episode.shape,
                    episode.kernels, episode.has_markers, episode.is_in_compilation, episode.steady,
                    episode.candidates, episode.winner);
  }
  static_assert(packing::count_fields<ShapeFacts::Episode>() == 9);
};

template <>
struct FieldsOf<ShapeFacts::Compilation> {
  static auto of(ShapeFacts::Compilation& compilation) {
    return std::tie(static_cast<ShapeFacts::Occasion&>(compilation), compilation.is_trace);
  }
  static_assert(packing::count_fields<ShapeFacts::Compilation>() == 2);
};

namespace {

using FactCarrier = void (*)(Packer&, Facts&);

template <class T>
void carry_fact(Packer& packer, Facts& facts) {
  if (!packer.is_unpacking()) return packer.carry(facts.get<T>());
  T value;
  packer.carry(value);
  facts.set(std::move(value));
}

template <class... Types>
std::map<std::type_index, FactCarrier> carriers_of() {
  return {{typeid(Types), &carry_fact<Types>}...};
}

}  // namespace

void carry_facts(Packer& packer, const Needs& types, Facts& facts) {
  // Listed here, not in `fact_type`, so that only this file pays to compile it.
  static const auto kCarriers =
      carriers_of<DeviceUse, FallbackFacts, IdleFacts, InputFacts, Inventory, KernelFacts,
                  LayoutFacts, LossFacts, MemoryAtTime, MemoryFacts, MemoryHistory, OpFacts,
                  OpGroups, OpSites, PathFacts, Prediction, RankFacts, RooflineFacts, SeenSizes,
                  ShapeFacts, StepFacts, Transfers, TransposedTensors, VariableFacts>();
  std::set<std::type_index> carried;
  for (const FactType& type : types) {
    const auto carrier = kCarriers.find(type.id);
    if (carrier == kCarriers.end()) {
      throw std::logic_error(std::string("carry_facts does not list ") + type.id.name());
    }
    if (carried.insert(type.id).second) carrier->second(packer, facts);
  }
}

}  // namespace opscope
