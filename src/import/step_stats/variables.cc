#include "import/step_stats/variables.h"

#include <algorithm>
#include <map>
#include <set>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/memory/sizes.h"
#include "import/names/data_types.h"
#include "import/names/sent_tensors.h"
#include "import/names/tensor_types.h"
#include "import/step_stats/rows.h"

namespace opscope::step_stats {
namespace {

using Access = Variable::Access;

// A node that reads another's output.
struct Reader {
  std::string_view name;
  std::string_view type;
  bool as_first_input = false;
};

using Readers = HashMap<std::string_view, std::vector<Reader>>;

void add_reader(std::string_view input, const Reader& reader, Readers& readers) {
  if (input.empty() || input.starts_with('^')) return;
  const std::string_view node = before_first(input, ":");
  const std::string_view sent = as_sent_by_device(node);
  const std::string_view first = as_first_sent(node);
  if (sent != node) readers[sent].push_back({reader.name, "_Send"});
  if (first != sent) readers[first].push_back({reader.name, "_Send"});
  readers[node].push_back(reader);
}

bool passes_on(std::string_view type) {
  return equals_any(type, {"Identity", "RefIdentity", "ReadVariableOp", "Enter", "RefEnter",
                           "Switch", "RefSwitch", "StopGradient"});
}

bool gathers(std::string_view type) {
  return equals_any(type, {"Gather", "GatherV2", "GatherNd", "ResourceGather", "ResourceGatherNd"});
}

// What one reader shows; unknown for those that never touch the values, or may do anything.
Access access_of(const Reader& reader) {
  if (gathers(reader.type)) return reader.as_first_input ? Access::kSparse : Access::kDense;
  if (starts_with_any(reader.type, {"Scatter", "ResourceScatter", "SparseApply",
                                    "ResourceSparseApply", "SparseSegment"})) {
    return Access::kSparse;
  }
  const bool ignores_values =
      equals_any(reader.type, {"", "Shape", "ShapeN", "VariableShape", "Size", "Rank",
                               "VarIsInitializedOp", "IsVariableInitialized", "SaveV2"});
  return ignores_values ? Access::kUnknown : Access::kDense;
}

struct Use {
  Access access = Access::kUnknown;
  std::set<std::string_view> gathers;
  std::string_view whole_read;  // A node whose output is the variable's own buffer.
};

Use trace_use(std::string_view variable, const Readers& readers) {
  Use use;
  std::set<std::string_view> seen{variable};
  for (std::vector<std::string_view> open{variable}; !open.empty();) {
    const auto found = readers.find(open.back());
    open.pop_back();
    if (found == readers.end()) continue;
    for (const Reader& reader : found->second) {
      if (reader.type == "ReadVariableOp") use.whole_read = reader.name;
      if (passes_on(reader.type)) {
        if (seen.insert(reader.name).second) open.push_back(reader.name);
        continue;
      }
      if (gathers(reader.type)) use.gathers.insert(reader.name);
      use.access = std::max(use.access, access_of(reader));
    }
  }
  return use;
}

void describe_from_graph(const GraphNode& node, Variable& variable) {
  variable.dtype = data_type_name(node.dtype);
  variable.shape = dimensions_in(node.shape);
  variable.requested_bytes = tensor_bytes(variable.dtype, node.shape);
}

class VariableFinder {
 public:
  VariableFinder(const Graphs& graphs, ProfileBuilder& builder)
      : graphs_(graphs), builder_(builder), profile_(builder.profile()) {}

  void find() {
    for (const Tensor& tensor : profile_.tensors) {
      Output& output = outputs_[profile_.strings[tensor.name]];
      output = {&tensor, std::min(output.total_bytes + tensor.requested_bytes, kMostBytes)};
    }
    add_executed();
    for (const std::vector<GraphNode>& program : graphs_.programs()) add_placed(program);
    for (auto& [key, variable] : variables_) {
      const GraphNode* const declared = graphs_.declaration_of(key.first);
      if (!variable.requested_bytes && declared != nullptr)
        describe_from_graph(*declared, variable);
      profile_.variables.push_back(std::move(variable));
    }
  }

 private:
  struct Output {
    const Tensor* last = nullptr;
    std::int64_t total_bytes = 0;
  };

  Variable& variable_at(std::string_view name, std::uint32_t device) {
    Variable& variable = variables_[{name, device}];
    variable.name = to_valid_utf8(name);
    variable.device = device;
    return variable;
  }

  void add_executed() {
    Readers readers;
    std::vector<bool> seen(profile_.ops.size());
    for (const Node& node : profile_.nodes) {
      const Track& track = profile_.tracks[node.event.track];
      const OpId op = profile_.label_of(node.event).op;
      if (op == kNone || !track.on_host() || seen[op]) continue;
      seen[op] = true;
      const std::string_view name = profile_.strings[profile_.ops[op].name];
      const std::string_view type = profile_.strings[profile_.ops[op].type];
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        add_reader(profile_.strings[node.inputs[i]], {name, type, i == 0}, readers);
      }
      // A pasted fragment can end before the label that gives the type.
      if (is_variable_type(type) || (type.empty() && after_last(name, "/").starts_with("part_"))) {
        variable_at(name, track.device).is_resource = type == "VarHandleOp";
      }
    }
    for (auto& [key, variable] : variables_) {
      describe_from_run(key.first, trace_use(key.first, readers), variable);
    }
  }

  void describe_from_run(std::string_view name, const Use& use, Variable& variable) {
    variable.access = use.access;
    const auto runs = std::max<std::int64_t>(std::ssize(profile_.session_runs), 1);
    for (const std::string_view gather : use.gathers) {
      if (const auto output = outputs_.find(gather); output != outputs_.end()) {
        variable.gathered_bytes =
            variable.gathered_bytes.value_or(0) + output->second.total_bytes / runs;
      }
    }
    // A resource variable's own output is a handle, of a few hundred bytes.
    const auto own = outputs_.find(name);
    if (own != outputs_.end() && profile_.strings[own->second.last->dtype] == "resource") {
      variable.is_resource = true;
    }
    const auto output = variable.is_resource ? outputs_.find(use.whole_read) : own;
    if (output == outputs_.end()) return;
    const Tensor& tensor = *output->second.last;
    variable.dtype = before_first(profile_.strings[tensor.dtype], "_ref");
    variable.shape = dimensions_in(profile_.strings[tensor.shape]);
    variable.allocator = profile_.strings[tensor.allocator];
    if (tensor.requested_bytes > 0) variable.requested_bytes = tensor.requested_bytes;
    if (tensor.allocated_bytes > 0) variable.allocated_bytes = tensor.allocated_bytes;
  }

  void add_placed(const std::vector<GraphNode>& program) {
    Readers readers;
    for (const GraphNode& node : program) {
      for (size_t i = 0; i < node.inputs.size(); ++i) {
        add_reader(node.inputs[i], {node.name, node.type, i == 0}, readers);
      }
    }
    for (const GraphNode& node : program) {
      if (!node.is_variable) continue;
      const Row row = parse_row(node.device);
      Variable& variable = variable_at(node.name, builder_.device(row.device, row.task));
      variable.is_resource = !node.type.starts_with("Variable");
      variable.access = std::max(variable.access, trace_use(node.name, readers).access);
      if (!variable.requested_bytes) describe_from_graph(node, variable);
      if (node.type == "_Arg" && profile_.nodes.empty())
        profile_.framework = Framework::kTensorFlow;
    }
  }

  const Graphs& graphs_;
  ProfileBuilder& builder_;
  Profile& profile_;
  HashMap<std::string_view, Output> outputs_;
  std::map<std::pair<std::string_view, std::uint32_t>, Variable> variables_;
};

}  // namespace

void add_variables(const Graphs& graphs, ProfileBuilder& builder) {
  VariableFinder(graphs, builder).find();
}

}  // namespace opscope::step_stats
