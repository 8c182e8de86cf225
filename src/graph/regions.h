#pragma once

#include <cstdint>
#include <optional>
#include <string>
#include <vector>

// Finds the regions and breaks of a graph whose layout has been optimized, be it one that a profile
// recorded or one that was predicted.
namespace opscope::graph {

// Why an op was left in the model's own layout.
enum class Obstacle : std::uint8_t {
  kUnknown,
  kOpType,
  kDevice,
  kRank,
  kOperandRank,
  kAxes,
  kFrozenBatchNorm,
  kOtherInput,
  kFetched,
};

struct FlowNode {
  enum class Role : std::uint8_t {
    kOutside,
    kInside,  // It runs in the fast layout.
    kEntry,   // A transpose into the fast layout...
    kExit,    // ...and one out of it.
  };

  std::string name;
  std::string type;
  Role role = Role::kOutside;
  std::vector<std::uint32_t> inputs;
  Obstacle obstacle = Obstacle::kUnknown;
  bool flattens = false;  // Each image becomes one vector, so no layout could outlast it.
  bool inferred = false;  // Its inputs are a guess from the order of execution.
};

// Apart from the transposes, in an order in which they can run.
using Flow = std::vector<FlowNode>;

// Connected ops that run in the fast layout.
struct Region {
  std::string first_op;
  std::string last_op;
  std::string ended_by;  // The first op to take its data in the model's layout, if any does.
  std::string ended_by_type;
  std::int64_t ops = 0;
  std::int64_t convolutions = 0;
};

// An op that consumes a transpose out of the fast layout and leads to one back in.
struct Break {
  std::string op;
  std::string type;
  Obstacle obstacle = Obstacle::kUnknown;
  std::uint32_t region = 0;
  std::uint32_t next_region = 0;
  std::string resumes_at;
  // False for a network's head, which leads back in only through dense layers or the loss.
  bool avoidable = false;
  bool inferred = false;
  // Those that would go with it. No transpose belongs to two breaks.
  std::vector<std::string> transposes;
};

// A transpose between a region and an op outside.
struct Crossing {
  std::string transpose;
  bool enters = false;
  std::uint32_t region = 0;
  std::string op;  // The break at its other end; where there is none, its neighbour.
  std::string type;
  bool is_break = false;
};

struct RegionMap {
  std::vector<Region> regions;
  std::vector<Break> breaks;
  std::vector<Crossing> crossings;
};

RegionMap map_regions(const Flow& flow);

}  // namespace opscope::graph
