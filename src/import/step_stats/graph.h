#pragma once

#include <map>
#include <string>
#include <string_view>
#include <vector>

#include "base/hash_map.h"

// What the graphs beside a RunMetadata's timings tell of variables. Holds views into the file.
namespace opscope::step_stats {

struct GraphNode {
  std::string_view name;
  std::string_view type;
  std::string_view device;
  std::vector<std::string_view> inputs;
  // Of the variable, if the node is one or is a function's handle to one.
  bool is_variable = false;
  int dtype = 0;
  std::string shape;
};

class Graphs {
 public:
  // Takes its partition graphs, which are what really ran.
  void add_run_metadata(std::string_view message);
  // Takes only the variables' types and shapes: such a graph also has parts that never ran.
  void add_source_graph(std::string_view graph);

  // Names are unique only within one function or session.
  const std::vector<std::vector<GraphNode>>& programs() const { return programs_; }
  // Null when no source graph has a variable of that name.
  const GraphNode* declaration_of(std::string_view name) const;

 private:
  void add_program(std::string_view message, int field);

  std::vector<std::vector<GraphNode>> programs_;
  HashSet<std::string_view> seen_;
  std::map<std::string_view, GraphNode> declarations_;
};

bool is_variable_type(std::string_view type);

// Whether a RunMetadata's graphs place any variable.
bool declares_variables(std::string_view run_metadata);

}  // namespace opscope::step_stats
