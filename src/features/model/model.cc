#include "features/model/model.h"

#include <fmt/format.h>

#include <ranges>

#include "base/text/text.h"
#include "base/text/units.h"
#include "derive/activity/model_map.h"
#include "features/entries_by.h"
#include "features/model/model_facts.h"
#include "features/python/python_facts.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

constexpr std::string_view kNoLayer = "(in no layer)";
constexpr size_t kLayersInTree = 25;
constexpr size_t kTopLayers = 10;

TableSchema shares_schema(std::string name, std::string summary, Column key) {
  return {std::move(name),
          std::move(summary),
          {std::move(key),
           {"total_us", Unit::kMicroseconds, "Its time"},
           {"total_share", Unit::kShare, "Its share of all"}}};
}

TableSchema work_kinds_schema() {
  return shares_schema("work_kinds", "The same by kind",
                       {"kind", Unit::kText, "As in kernels; copies are other"});
}

TableSchema layers_schema(std::string name = "layers",
                          std::string summary = "Each layer and label, as a tree") {
  return {
      std::move(name),
      std::move(summary),
      {{"path", Unit::kText, "Its place in the model, or the label"},
       {"type", Unit::kText, "Its class, or its scope's name; null for a label"},
       {"calls", Unit::kCount, "Its forward calls, where they are recorded"},
       {"forward_us", Unit::kMicroseconds, "Its own time in the forward pass, collectives aside"},
       {"backward_us", Unit::kMicroseconds, "The same for its gradients"},
       {"other_us", Unit::kMicroseconds, "The same in other phases"},
       {"total_us", Unit::kMicroseconds, "Those three, with the layers inside it"},
       {"total_share", Unit::kShare, "That as a share of all work"},
       {"own_share", Unit::kShare, "Its own time as a share of all work"},
       {"depth", Unit::kCount, "How many layers it lies inside"}}};
}

TableSchema layer_tree_schema() {
  return layers_schema("layer_tree", "The 25 largest rows of layers");
}

TableSchema layer_types_schema() {
  return {"layer_types",
          "The layers by their class, each with the labels inside it",
          {{"type", Unit::kText, "The class"},
           {"calls", Unit::kCount, "Its forward calls, where they are recorded"},
           {"forward_us", Unit::kMicroseconds, "Its own time in the forward pass"},
           {"backward_us", Unit::kMicroseconds, "The same for its gradients"},
           {"own_share", Unit::kShare, "Both as a share of all work"}}};
}

template <class Key>
Table shares_table(TableSchema schema, const std::map<Key, WideDuration>& times, WideDuration all) {
  Table table{std::move(schema)};
  for (const auto& [key, time] : entries_by(times, [](Key, WideDuration each) { return -each; })) {
    table.rows.push_back({name_of(key), time, share(time, all)});
  }
  return table;
}

struct LayerNode {
  std::string_view path;
  const ModelFacts::Layer* layer = nullptr;
  WideDuration total{};
  size_t depth = 0;
};

// Each before the layers inside it, and the costliest of siblings first. Those with no work go.
std::vector<LayerNode> tree_of(const ModelFacts& facts) {
  std::map<std::string_view, std::vector<LayerNode>> children;
  for (const auto& [path, layer] : facts.layers) {
    if (!path.empty()) children[layer.parent].push_back({path, &layer, layer.own()});
  }
  std::vector<LayerNode*> parents_first;
  for (LayerNode& root : children[""]) parents_first.push_back(&root);
  for (size_t i = 0; i < parents_first.size(); ++i) {
    for (LayerNode& child : children[parents_first[i]->path]) {
      child.depth = parents_first[i]->depth + 1;
      parents_first.push_back(&child);
    }
  }
  for (LayerNode* node : parents_first | std::views::reverse) {
    for (const LayerNode& child : children[node->path]) node->total += child.total;
  }
  std::vector<LayerNode> tree;
  std::vector<LayerNode> pending;
  const auto push_children = [&](std::string_view path) {
    std::ranges::stable_sort(children[path], std::greater(), &LayerNode::total);
    pending.insert(pending.end(), children[path].rbegin(), children[path].rend());
  };
  for (push_children(""); !pending.empty();) {
    const LayerNode node = pending.back();
    pending.pop_back();
    if (node.total == Duration()) continue;
    tree.push_back(node);
    push_children(node.path);
  }
  return tree;
}

Table layers_table(TableSchema schema, const std::vector<LayerNode>& nodes, WideDuration all) {
  Table table{std::move(schema)};
  for (const auto& [path, layer, total, depth] : nodes) {
    table.rows.push_back({path, text_or_null(layer->type), layer->calls > 0 ? layer->calls : Cell(),
                          layer->forward, layer->backward, layer->other, total, share(total, all),
                          share(layer->own(), all), depth});
  }
  return table;
}

Table layer_types_table(const ModelFacts& facts, const std::vector<LayerNode>& tree) {
  std::map<std::string_view, ModelFacts::Layer> types;
  std::vector<std::string_view> around;  // By depth, the innermost class.
  for (const LayerNode& node : tree) {
    around.resize(node.depth);
    around.push_back(node.layer->type.empty() && !around.empty() ? around.back()
                                                                 : node.layer->type);
    if (around.back().empty()) continue;
    types[around.back()].merge({.calls = node.layer->type.empty() ? 0 : node.layer->calls,
                                .forward = node.layer->forward,
                                .backward = node.layer->backward});
  }
  Table table{layer_types_schema()};
  for (const auto& [type, sum] :
       entries_by(types, [](const auto&, const auto& each) { return -each.own(); })) {
    table.rows.push_back({type, sum.calls > 0 ? sum.calls : Cell(), sum.forward, sum.backward,
                          share(sum.own(), facts.total())});
  }
  return table;
}

// A layer's total holds its children's, so the largest still make a tree.
std::vector<LayerNode> largest_of(std::vector<LayerNode> tree) {
  if (tree.size() <= kLayersInTree) return tree;
  std::vector<LayerNode> by_size = tree;
  std::ranges::nth_element(by_size, by_size.begin() + kLayersInTree, std::greater(),
                           &LayerNode::total);
  std::erase_if(tree, [&](const LayerNode& node) {
    return node.total <= by_size[kLayersInTree].total && node.depth > 0;
  });
  return tree;
}

TableView shares_view(std::string title, std::string table, const std::string& key) {
  return {
      std::move(title),
      std::move(table),
      {{key, key}, {"total_us", "total"}, {"total_share", "share"}, {"total_share", "", kAsBar}}};
}

std::string_view how_to_get_layers(Framework framework) {
  return framework == Framework::kPyTorch
             ? "This profile names no layers. `opscope record` records them, and so does PyTorch "
               "with with_stack=True."
             : "This profile names no layers. They come from the ops' scopes, which Keras and Flax "
               "set.";
}

void gather_phases(const Selection& selection, RowEvents& rows) {
  const auto& map = selection.shared<ModelMap>();
  for_each_model_event(selection, [&](const Track&, EventRef event) {
    const Phase phase = map.spot_of(event).phase;
    rows.add(event, static_cast<std::uint64_t>(phase), [&] { return Row{name_of(phase)}; });
  });
}

void gather_kinds(const Selection& selection, RowEvents& rows) {
  const Profile& profile = selection.profile();
  for_each_model_event(selection, [&](const Track& track, EventRef event) {
    rows.add(event, track.label[event.index],
             [&] { return Row{name_of(kind_of_work(profile, profile.label_of(event)))}; });
  });
}

// A layer has the events of those inside it too.
void gather_layers(const Selection& selection, RowEvents& rows) {
  const auto& map = selection.shared<ModelMap>();
  for_each_model_event(selection, [&](const Track&, EventRef event) {
    const ModelMap::Spot spot = map.spot_of(event);
    if (spot.phase == Phase::kCommunication) return;
    if (spot.layer == kNone) rows.add(event, kNone, [] { return Row{kNoLayer}; });
    for (std::uint32_t id = spot.layer; id != kNone; id = map.layers()[id].parent)
      rows.add(event, id, [&] { return Row{map.layers()[id].path}; });
  });
}

void gather_layer_types(const Selection& selection, RowEvents& rows) {
  const auto& map = selection.shared<ModelMap>();
  for_each_model_event(selection, [&](const Track&, EventRef event) {
    const ModelMap::Spot spot = map.spot_of(event);
    std::uint32_t id =
        spot.phase == Phase::kForward || spot.phase == Phase::kBackward ? spot.layer : kNone;
    while (id != kNone && map.layers()[id].type.empty()) id = map.layers()[id].parent;
    if (id != kNone) rows.add(event, id, [&] { return Row{map.layers()[id].type}; });
  });
}

Result present_model(const Context& context) {
  const auto& facts = context.facts.get<ModelFacts>();
  const auto& inventory = context.facts.get<Inventory>();
  const WideDuration all = facts.total();
  std::vector<LayerNode> tree = tree_of(facts);
  const bool has_layers = !tree.empty();
  Table types = layer_types_table(facts, tree);
  if (const auto rest = facts.layers.find("");
      has_layers && rest != facts.layers.end() && rest->second.own() > Duration()) {
    tree.push_back({kNoLayer, &rest->second, rest->second.own()});
  }
  Result result{
      .tables = {shares_table(phases_schema(), facts.phases, all),
                 layers_table(layers_schema(), tree, all),
                 layers_table(layer_tree_schema(), largest_of(tree), all), std::move(types),
                 shares_table(work_kinds_schema(), facts.kinds, all),
                 python_table(context.facts.get<PythonFacts>())},
      .layout = {run_heading(context),
                 Paragraph{fmt::format("{} {} in all.",
                                       facts.on_device
                                           ? "The work on the " + inventory.accelerator() + " takes"
                                           : "The ops take",
                                       format_duration(all)),
                           Paragraph::Style::kStrong},
                 shares_view("Phases", "phases", "phase"),
                 TableView{.title = "The largest layers; --table layers lists all",
                           .table = "layer_tree",
                           .columns = {{"path", "layer", kAsTree},
                                       {"type", "type", kIfRoom},
                                       {"forward_us", "own forward", kIfNotZero},
                                       {"backward_us", "own backward", kIfNotZero},
                                       {"total_us", "total"},
                                       {"total_share", "share"},
                                       {"total_share", "", kAsBar}},
                           .is_whole = true},
                 TableView{"Layers by type",
                           "layer_types",
                           {{"type", "type"},
                            {"calls", "calls"},
                            {"forward_us", "forward", kIfNotZero},
                            {"backward_us", "backward", kIfNotZero},
                            {"own_share", "share"},
                            {"own_share", "", kAsBar}}},
                 shares_view("Kinds of work", "work_kinds", "kind"),
                 TableView{"Python, outside the ops",
                           "python",
                           {{"source", "line"},
                            {"function", "function"},
                            {"cause", "cause"},
                            {"total_us", "total"},
                            {"total_share", "", kAsBar}}}}};
  if (!has_layers)
    result.layout.emplace_back(Paragraph{std::string(how_to_get_layers(inventory.framework()))});
  return result;
}

}  // namespace

TableSchema phases_schema() {
  return shares_schema(
      "phases", "The devices' work, or with none the host's ops, by the phase of the step",
      {"phase", Unit::kText,
       "forward, backward, optimizer, communication, input, evaluation, checkpoint or other"});
}

TableSchema top_layers_schema() {
  return layers_schema("top_layers", "The ten layers with the most time of their own");
}

void add_model_overview(const Context& context, Result& result) {
  const auto& facts = context.facts.get<ModelFacts>();
  std::vector<LayerNode> layers = tree_of(facts);
  std::ranges::stable_sort(layers, std::greater(),
                           [](const LayerNode& node) { return node.layer->own(); });
  std::erase_if(layers, [](const LayerNode& node) { return node.layer->own() == Duration(); });
  layers.resize(std::min(layers.size(), kTopLayers));
  result.tables.push_back(shares_table(phases_schema(), facts.phases, facts.total()));
  result.tables.push_back(layers_table(top_layers_schema(), layers, facts.total()));

  constexpr double kNotableShare = 0.01;
  std::vector<std::string> phases;
  for (const auto& [phase, time] :
       entries_by(facts.phases, [](Phase, WideDuration each) { return -each; })) {
    const double part = share(time, facts.total());
    if (part >= kNotableShare)
      phases.push_back(fmt::format("{} {}", name_of(phase), format_share(part)));
  }
  if (phases.size() > 1) {
    result.layout.emplace_back(Paragraph{
        fmt::format("{} by phase: {}.", facts.on_device ? "Device work" : "Ops on all threads",
                    join(phases, ", "))});
  }
  result.layout.emplace_back(TableView{.title = "Top layers",
                                       .table = "top_layers",
                                       .columns = {{"path", "layer"},
                                                   {"type", "type", kIfRoom},
                                                   {"forward_us", "forward", kIfNotZero},
                                                   {"backward_us", "backward", kIfNotZero},
                                                   {"own_share", "share"},
                                                   {"own_share", "", kAsBar}},
                                       .top = kTopLayers / 2});
}

Analysis model_analysis() {
  return {.name = "model",
          .summary = "Which layers, phases and lines of my code take the time?",
          .tables = {phases_schema(), layers_schema(), layer_tree_schema(), layer_types_schema(),
                     work_kinds_schema(), python_schema()},
          .needs = [](const Options&) { return needs<ModelFacts, PythonFacts>(); },
          .present = present_model,
          .links = {{"phases", {"phases"}, {"phase"}, gather_phases},
                    {"kinds", {"work_kinds"}, {"kind"}, gather_kinds},
                    {"layers", {"layers", "layer_tree", "top_layers"}, {"path"}, gather_layers},
                    {"layer types", {"layer_types"}, {"type"}, gather_layer_types}}};
}

}  // namespace opscope
