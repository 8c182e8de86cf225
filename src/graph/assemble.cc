#include "graph/assemble.h"

#include <algorithm>
#include <functional>
#include <queue>
#include <unordered_map>

#include "base/error.h"
#include "base/text/text.h"

namespace opscope::graph {
namespace {

// Far beyond any real model; they stop functions that call each other without end.
constexpr int kDeepestCalls = 64;
constexpr size_t kMostNodes = 2'000'000;
// A few functions that each call the next twice would reach that from a kilobyte, and fill the
// memory first. A cell that is unrolled over a long sequence grows a graph some hundred times.
constexpr size_t kMostGrowth = 1000;
constexpr std::uint32_t kMostOutputs = 1 << 16;

// A function's nodes name their inputs' outputs. Every other op that matters here has one name.
std::uint32_t first_port_of(std::string_view type, std::string_view output) {
  constexpr std::pair<std::string_view, std::string_view> kOutputs[] = {
      {"FusedBatchNormGrad", "x_backprop scale_backprop offset_backprop"},
      {"FusedBatchNorm",
       "y batch_mean batch_variance reserve_space_1 reserve_space_2 reserve_space_3"},
      {"Switch", "output_false output_true"},
      {"Merge", "output value_index"},
      {"SoftmaxCrossEntropyWithLogits", "loss backprop"},
      {"MaxPoolWithArgmax", "output argmax"},
      {"BroadcastGradientArgs", "r0 r1"},
      {"TopK", "values indices"},
      {"Unique", "y idx count"},
  };
  for (const auto& [part, names] : kOutputs) {
    if (!contains(type, part)) continue;
    const std::vector<std::string_view> outputs = split(names, " ");
    const auto found = std::ranges::find(outputs, output);
    if (found != outputs.end() || part.starts_with("FusedBatchNorm")) {
      return static_cast<std::uint32_t>(found - outputs.begin());
    }
  }
  return 0;
}

using Ports = std::vector<Port>;

// About what a node takes in memory.
size_t weight_of(const Operation& node, size_t inputs) {
  size_t bytes = sizeof(GraphNode) + node.name.size() + node.type.size() + node.device.size() +
                 inputs * sizeof(Port);
  for (const auto& [key, value] : node.attributes) {
    bytes += sizeof(value) + key.size() + value.text.size() +
             value.numbers.size() * sizeof(std::int64_t) + value.shapes.size() * sizeof(Shape);
  }
  return bytes;
}

size_t weight_of(const std::vector<StoredNode>& nodes) {
  size_t bytes = 0;
  for (const StoredNode& node : nodes) bytes += weight_of(node, node.inputs.size());
  return bytes;
}

// The top level, or one call of a function.
struct Scope {
  std::string prefix;
  std::string device;
  bool is_compiled = false;
  int depth = 0;
  std::unordered_map<std::string_view, Port> arguments;
  std::unordered_map<std::string_view, NodeId> nodes;
};

class Inliner {
 public:
  Inliner(const StoredGraph& stored, bool inlines)
      : stored_(stored), inlines_(inlines), stored_weight_(weight_of(stored.nodes)) {
    for (const auto& [name, function] : stored.functions) {
      stored_weight_ += weight_of(function.nodes);
    }
  }

  std::vector<GraphNode> run(const std::vector<std::string>& fetches) && {
    Scope top;
    add_nodes(stored_.nodes, top);
    for (const std::string& name : stored_.train_ops) {
      if (const auto found = top.nodes.find(before_first(name, ":")); found != top.nodes.end()) {
        nodes_[found->second].is_fetched = fetches.empty();
      }
    }
    for (const std::string& name : fetches) {
      const auto found = top.nodes.find(before_first(name, ":"));
      if (found == top.nodes.end()) throw Error("it has no node \"{}\" to fetch.", name);
      nodes_[found->second].is_fetched = true;
    }
    bypass_calls();
    return std::move(nodes_);
  }

 private:
  NodeId add(GraphNode node) {
    if (nodes_.size() >= kMostNodes) throw Error("it has over {} nodes once inlined.", kMostNodes);
    weight_ += weight_of(node, node.inputs.size());
    if (weight_ > stored_weight_ * kMostGrowth) {
      throw Error(
          "its functions call each other so often that it grows over {} times when inlined.",
          kMostGrowth);
    }
    nodes_.push_back(std::move(node));
    is_call_.push_back(false);
    return static_cast<NodeId>(nodes_.size() - 1);
  }

  // A node that stands in for part of `owner`.
  NodeId add_part(NodeId owner, std::string_view type, size_t number, Ports inputs) {
    GraphNode node{.inputs = std::move(inputs), .is_compiled = nodes_[owner].is_compiled};
    node.name = fmt::format("{}/{}/_{}", nodes_[owner].name, to_lower(type), number);
    node.type = type;
    node.device = nodes_[owner].device;
    return add(std::move(node));
  }

  Port resolve(const Scope& scope, std::string_view tensor, std::string_view user) const {
    const std::vector<std::string_view> parts = split(tensor, ":");
    const std::string_view name = parts.empty() ? tensor : parts.front();
    if (const auto found = scope.arguments.find(name); found != scope.arguments.end()) {
      return found->second;
    }
    const auto found = scope.nodes.find(name);
    if (found == scope.nodes.end()) {
      throw Error("{}{} reads \"{}\", which is not in it. The file may be cut short.", scope.prefix,
                  user, tensor);
    }
    Port port{found->second, 0};
    if (parts.size() > 1) {
      const std::optional<std::uint32_t> index = parse_number<std::uint32_t>(parts.back());
      if (scope.depth == 0 && (!index || *index > kMostOutputs || parts.size() > 2)) {
        throw Error("{} reads \"{}\", which names no output.", user, tensor);
      }
      port.index = std::min(index.value_or(0), kMostOutputs);
    }
    if (parts.size() > 2) port.index += named_port(nodes_[port.node].type, parts[1]);
    return port;
  }

  std::uint32_t named_port(std::string_view type, std::string_view output) const {
    const auto function = stored_.functions.find(type);
    if (function == stored_.functions.end()) return first_port_of(type, output);
    const std::vector<std::string>& names = function->second.result_names;
    return static_cast<std::uint32_t>(std::ranges::find(names, output) - names.begin());
  }

  void add_nodes(const std::vector<StoredNode>& stored, Scope& scope) {
    const auto first = static_cast<NodeId>(nodes_.size());
    for (const StoredNode& source : stored) {
      GraphNode node{source};
      node.name = scope.prefix + source.name;
      if (node.device.empty()) node.device = scope.device;
      node.is_compiled = scope.is_compiled || source.number("_XlaMustCompile") != 0;
      if (!scope.nodes.emplace(source.name, add(std::move(node))).second) {
        throw Error("two of its nodes are called \"{}{}\".", scope.prefix, source.name);
      }
    }
    for (NodeId id = first; const StoredNode& source : stored) {
      for (const std::string_view input : source.inputs) {
        if (input.starts_with('^')) {
          nodes_[id].controls.push_back(resolve(scope, input.substr(1), source.name).node);
        } else {
          nodes_[id].inputs.push_back(resolve(scope, input, source.name));
        }
      }
      ++id;
    }
    for (NodeId id = first; inlines_ && id < first + stored.size(); ++id) expand(id, scope.depth);
  }

  // Gives the function's results.
  Ports call(NodeId caller, const std::string& name, std::string_view infix, const Ports& arguments,
             int depth) {
    const auto found = stored_.functions.find(name);
    if (found == stored_.functions.end()) {
      throw Error("{} calls \"{}\", which is not in it.", nodes_[caller].name, name);
    }
    if (depth >= kDeepestCalls) throw Error("its function \"{}\" calls itself.", name);
    const StoredFunction& function = found->second;
    if (arguments.size() != function.arguments.size()) {
      throw Error("{} gives {} arguments to \"{}\", which takes {}.", nodes_[caller].name,
                  arguments.size(), name, function.arguments.size());
    }
    Scope scope{.prefix = fmt::format("{}/{}", nodes_[caller].name, infix),
                .device = nodes_[caller].device,
                .is_compiled = nodes_[caller].is_compiled || function.is_compiled,
                .depth = depth + 1};
    for (size_t i = 0; i < arguments.size(); ++i)
      scope.arguments[function.arguments[i]] = arguments[i];
    add_nodes(function.nodes, scope);
    Ports results;
    for (const std::string& result : function.result_names) {
      const auto tensor = function.results.find(result);
      results.push_back(
          resolve(scope, tensor == function.results.end() ? result : tensor->second, result));
    }
    return results;
  }

  std::string function_in(NodeId node, std::string_view key) const {
    const std::vector<std::string>& functions = nodes_[node].attribute(key).functions;
    return functions.empty() ? "" : functions.front();
  }

  // `functions` are in the order of a Switch's outputs, each with the infix of its nodes' names.
  Ports lower_branches(NodeId owner,
                       const std::vector<std::pair<std::string, std::string>>& functions,
                       int depth) {
    const Ports inputs = nodes_[owner].inputs;
    std::vector<NodeId> switches;
    for (size_t i = 1; i < inputs.size(); ++i) {
      switches.push_back(add_part(owner, "Switch", i, {inputs[i], inputs[0]}));
      nodes_.back().attributes["num_outs"].numbers.assign(1, std::ssize(functions));
    }
    std::vector<Ports> merged;
    for (std::uint32_t branch = 0; branch < functions.size(); ++branch) {
      Ports arguments;
      for (const NodeId node : switches) arguments.push_back({node, branch});
      const Ports results =
          call(owner, functions[branch].first, functions[branch].second, arguments, depth);
      merged.resize(std::max(merged.size(), results.size()));
      for (size_t i = 0; i < results.size(); ++i) merged[i].push_back(results[i]);
    }
    Ports outputs;
    for (size_t i = 0; i < merged.size(); ++i)
      outputs.push_back({add_part(owner, "Merge", i, merged[i])});
    return outputs;
  }

  // The condition is left out: it holds no images, and nothing here asks when a loop ends.
  Ports lower_loop(NodeId owner, int depth) {
    const Ports inputs = nodes_[owner].inputs;
    std::vector<NodeId> merges;
    Ports arguments;
    Ports outputs;
    for (size_t i = 0; i < inputs.size(); ++i) {
      merges.push_back(add_part(owner, "Merge", i, {{add_part(owner, "Enter", i, {inputs[i]})}}));
      const NodeId fork = add_part(owner, "Switch", i, {{merges.back()}});
      arguments.push_back({fork, 1});
      outputs.push_back({add_part(owner, "Exit", i, {{fork}})});
    }
    const Ports results = call(owner, function_in(owner, "body"), "body/", arguments, depth);
    for (size_t i = 0; i < std::min(results.size(), merges.size()); ++i) {
      const NodeId next = add_part(owner, "NextIteration", i, {results[i]});
      nodes_[merges[i]].inputs.push_back({next});
    }
    return outputs;
  }

  // A call becomes an IdentityN of its results, which waits for all the rest of its body.
  void expand(NodeId id, int depth) {
    const std::string type = nodes_[id].type;
    const auto first_added = static_cast<NodeId>(nodes_.size());
    Ports results;
    if (equals_any(type, {"PartitionedCall", "StatefulPartitionedCall"})) {
      results = call(id, function_in(id, "f"), "", Ports(nodes_[id].inputs), depth);
    } else if (stored_.functions.contains(type)) {
      results = call(id, type, "", Ports(nodes_[id].inputs), depth);
    } else if (equals_any(type, {"If", "StatelessIf"})) {
      results = lower_branches(
          id,
          {{function_in(id, "else_branch"), "else/"}, {function_in(id, "then_branch"), "then/"}},
          depth);
    } else if (equals_any(type, {"Case", "StatelessCase"})) {
      std::vector<std::pair<std::string, std::string>> branches;
      for (const std::string& name : nodes_[id].attribute("branches").functions) {
        branches.emplace_back(name, fmt::format("branch{}/", branches.size()));
      }
      results = lower_branches(id, branches, depth);
    } else if (equals_any(type, {"While", "StatelessWhile"})) {
      results = lower_loop(id, depth);
    } else {
      return;
    }
    for (NodeId added = first_added; added < nodes_.size(); ++added) {
      if (starts_with_any(nodes_[added].type, {"Assign", "ResourceApply", "ResourceScatter"})) {
        nodes_[id].controls.push_back(added);
      }
    }
    nodes_[id].type = "IdentityN";
    nodes_[id].inputs = std::move(results);
    is_call_[id] = true;
  }

  // Consumers read a call's results directly. A call that anything reads then only waits.
  void bypass_calls() {
    std::vector<bool> is_read(nodes_.size());
    for (GraphNode& node : nodes_) {
      for (Port& input : node.inputs) {
        // Each call on the way learns the answer too, so a long chain of them is walked once.
        std::vector<Port*> passed;
        while (is_call_[input.node]) {
          GraphNode& called = nodes_[input.node];
          if (input.index >= called.inputs.size() || passed.size() > nodes_.size()) {
            throw Error("{} reads a result that {} does not have.", node.name, called.name);
          }
          is_read[input.node] = true;
          passed.push_back(&called.inputs[input.index]);
          input = *passed.back();
        }
        for (Port* result : passed) *result = input;
      }
    }
    for (NodeId id = 0; id < nodes_.size(); ++id) {
      if (!is_read[id] || nodes_[id].is_fetched) continue;
      nodes_[id].type = "NoOp";
      nodes_[id].inputs.clear();
    }
  }

  const StoredGraph& stored_;
  bool inlines_;
  size_t stored_weight_;
  size_t weight_ = 0;
  std::vector<GraphNode> nodes_;
  std::vector<bool> is_call_;
};

void for_each_source(const GraphNode& node, const std::function<void(NodeId)>& visit) {
  for (const Port input : node.inputs) visit(input.node);
  for (const NodeId control : node.controls) visit(control);
}

std::vector<bool> needed_by_fetches(const std::vector<GraphNode>& nodes) {
  std::vector<bool> needed(nodes.size());
  std::vector<NodeId> open;
  const auto need = [&](NodeId id) {
    if (!needed[id]) open.push_back(id);
    needed[id] = true;
  };
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (nodes[id].is_fetched) need(id);
  }
  while (!open.empty()) {
    const NodeId id = open.back();
    open.pop_back();
    for_each_source(nodes[id], need);
  }
  return needed;
}

// As near to the file's order as the edges allow.
std::vector<NodeId> running_order(const std::vector<GraphNode>& nodes,
                                  const std::vector<bool>& kept) {
  std::vector<std::vector<NodeId>> consumers(nodes.size());
  std::vector<size_t> waits(nodes.size());
  std::priority_queue<NodeId, std::vector<NodeId>, std::greater<>> ready;
  for (NodeId id = 0; id < nodes.size(); ++id) {
    if (!kept[id]) continue;
    for_each_source(nodes[id], [&](NodeId source) {
      if (nodes[source].type.ends_with("NextIteration")) return;
      consumers[source].push_back(id);
      ++waits[id];
    });
    if (waits[id] == 0) ready.push(id);
  }
  std::vector<NodeId> order;
  while (!ready.empty()) {
    order.push_back(ready.top());
    ready.pop();
    for (const NodeId consumer : consumers[order.back()]) {
      if (--waits[consumer] == 0) ready.push(consumer);
    }
  }
  const auto stuck = std::ranges::find_if(waits, [](size_t count) { return count > 0; });
  if (stuck != waits.end()) {
    throw Error("{} depends on a cycle that is no while loop, so TensorFlow cannot run it either.",
                nodes[static_cast<size_t>(stuck - waits.begin())].name);
  }
  return order;
}

Graph put_in_order(std::vector<GraphNode> nodes, const std::vector<std::string>& fetches) {
  const std::vector<NodeId> order = running_order(
      nodes, fetches.empty() ? std::vector<bool>(nodes.size(), true) : needed_by_fetches(nodes));
  std::vector<NodeId> moved_to(nodes.size());
  for (NodeId place = 0; place < order.size(); ++place) moved_to[order[place]] = place;
  Graph graph;
  graph.nodes.reserve(order.size());
  for (const NodeId id : order) {
    GraphNode& node = graph.nodes.emplace_back(std::move(nodes[id]));
    for (Port& input : node.inputs) input.node = moved_to[input.node];
    for (NodeId& control : node.controls) control = moved_to[control];
  }
  return graph;
}

}  // namespace

Graph assemble(const StoredGraph& stored, const std::vector<std::string>& fetches) {
  return put_in_order(Inliner(stored, true).run(fetches), fetches);
}

Graph assemble_top_level(const StoredGraph& stored, const std::vector<std::string>& fetches) {
  // No input can spell such a name, so nothing could be added after its node.
  for (const StoredNode& node : stored.nodes) {
    if (node.name.empty() || node.name.starts_with('^') || contains(node.name, ":")) {
      throw Error("a node is called \"{}\", which TensorFlow does not allow.", node.name);
    }
  }
  return put_in_order(Inliner(stored, false).run(fetches), fetches);
}

}  // namespace opscope::graph
