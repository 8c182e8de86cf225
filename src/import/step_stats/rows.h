#pragma once

#include <cstdint>
#include <string>
#include <string_view>
#include <vector>

#include "model/builder.h"

// StepStats has one row of records per "device", most of which are views of a real one.
// Timeline JSON and local.trace are made from StepStats and keep its rows.
namespace opscope::step_stats {

struct Row {
  enum class Content : std::uint8_t {
    kExecutor,    // The host's time per node, on a GPU's row too.
    kHostTrace,   // Nested events by thread.
    kStream,      // One stream's kernels or copies.
    kAllKernels,  // A second copy of every stream's kernels.
    kAllCopies,   // A second copy of every stream's copies.
    kOther,
  };

  std::string name;
  Content content = Content::kExecutor;
  std::string task;
  std::string device;
  bool has_records = false;
  bool holds_only_copies = false;  // Of a stream.
  Track::Role role = Track::Role::kMirror;

  bool on_gpu_side() const {
    return content == Content::kStream || content == Content::kAllKernels ||
           content == Content::kAllCopies;
  }
};

Row parse_row(std::string_view name);

// Decides which rows count, so that no work counts twice.
void assign_roles(std::vector<Row>& rows);

// "[cpu 1MB] node = Type(a, b:1)" taken apart; all empty for any other text.
struct NodeLabel {
  std::string_view type;
  std::vector<std::string_view> inputs;
};

NodeLabel parse_node_label(std::string_view label);

// For a record of an executor's row.
LabelSpec describe_node(std::string_view node, std::string_view type);

// For a record of a GPU's row. `label` may be empty.
LabelSpec describe_gpu_record(const Row& row, std::string_view node_name, std::string_view label);

// Sets what the rows tell together, once all events are in: the framework, whether a GPU was
// driven, and where each run of the graph starts and ends.
void finish_rows(Profile& profile);

}  // namespace opscope::step_stats
