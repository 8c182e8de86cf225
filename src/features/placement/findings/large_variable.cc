#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/units.h"
#include "features/inventory.h"
#include "features/placement/placement.h"
#include "features/placement/variable_facts.h"

namespace opscope {
namespace {

// With its optimiser's slots, such a table takes a tenth of a 16 GiB GPU. Smaller ones are faster
// where they are.
constexpr std::int64_t kLargeBytes = std::int64_t{512} << 20;
// From this size it is what decides whether a model fits.
constexpr std::int64_t kHugeBytes = std::int64_t{4} << 30;
// Past this share of the table a step, copying the rows from the host costs too much.
constexpr double kSparseShare = 0.05;
// Far under the 2 GiB that TensorFlow can serialise at once.
constexpr std::string_view kShardLimit = "256 << 20";
constexpr size_t kMostFindings = 3;

bool should_move(const VariableKey& key, const ShardedVariable& variable) {
  const auto gathered = static_cast<double>(variable.gathered_bytes().value_or(0));
  return memory_of(variable.first(), key.site) == "device" && !key.site.device.starts_with("TPU") &&
         variable.size_bytes() >= kLargeBytes && variable.access() == Variable::Access::kSparse &&
         gathered <= kSparseShare * static_cast<double>(variable.size_bytes());
}

// A name from a file goes into code that is pasted.
std::string python_safe(std::string name) {
  std::ranges::replace_if(
      name, [](char c) { return !is_word(c) && c != '/' && c != '.' && c != '-'; }, '_');
  return name;
}

std::string fix_for(const std::string& name, const ShardedVariable& variable, Framework framework) {
  const std::string shape =
      variable.shape() ? replace_all(shape_text(variable.shape()), ",", ", ") : "shape";
  const std::string start =
      "Keep it in host memory. Lookups follow it there, and only their rows cross to the GPU:\n"
      "  with tf.device(\"/cpu:0\"):\n";
  if (framework == Framework::kTensorFlow1) {
    const std::string& dtype = variable.first().dtype;
    return start + fmt::format(
                       "      table = tf.compat.v1.get_variable(\"{}\", {}{},\n"
                       "          partitioner=tf.compat.v1.variable_axis_size_partitioner({}))\n"
                       "  rows = tf.compat.v1.nn.embedding_lookup(table, ids)",
                       python_safe(name), shape,
                       dtype == "float" || dtype.empty() ? "" : ", tf." + python_safe(dtype),
                       kShardLimit);
  }
  return start +
         fmt::format(
             "      table = tf.Variable(initializer({}))\n"
             "  rows = tf.nn.embedding_lookup(table, ids)\n"
             "To spread it over parameter servers, give ParameterServerStrategy:\n"
             "  "
             "variable_partitioner=tf.distribute.experimental.partitioners.MaxSizePartitioner({})",
             shape, kShardLimit);
}

Finding large_variable(const VariableKey& key, const ShardedVariable& variable,
                       Framework framework) {
  const std::int64_t bytes = variable.size_bytes();
  std::string evidence = "Every op that reads it takes only some of its rows";
  if (const std::optional<std::int64_t> gathered = variable.gathered_bytes()) {
    evidence +=
        fmt::format(": {} a step, {} of it", format_bytes(*gathered),
                    format_share(static_cast<double>(*gathered) / static_cast<double>(bytes)));
  }
  return {.id = "large-variable-on-gpu",
          .severity = bytes >= kHugeBytes ? Severity::kHigh : Severity::kMedium,
          .subject = key.name,
          .title = fmt::format("{} takes {} of {}'s memory, and is only read sparsely", key.name,
                               format_bytes(bytes),
                               key.site.device.empty() ? "the GPU" : key.site.device),
          .fix = fix_for(key.name, variable, framework),
          .cost_per = Finding::Per::kRun,
          .cost_bytes = bytes,
          .evidence = {{evidence + ".", "variables"}},
          .command = "placement"};
}

std::vector<Finding> find_large_variables(const Context& context) {
  std::vector<Finding> findings;
  for (const auto* entry : context.facts.get<VariableFacts>().ranked()) {
    const auto& [key, variable] = *entry;
    if (findings.size() == kMostFindings || !should_move(key, variable)) continue;
    if (std::ranges::count(findings, key.name, &Finding::subject) > 0) continue;
    findings.push_back(large_variable(key, variable, context.facts.get<Inventory>().framework()));
  }
  return findings;
}

}  // namespace

Advisor large_variable_advisor() {
  return {.needs = needs<VariableFacts>(), .advise = find_large_variables, .also_in = {"memory"}};
}

}  // namespace opscope
