#include "features/memory/memory.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/error.h"
#include "base/text/unicode.h"
#include "base/text/units.h"
#include "features/memory/chart.h"
#include "features/memory/findings/wording.h"
#include "features/memory/tables.h"
#include "import/names/allocators.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;
using Allocator = std::pair<const AllocatorKey, AllocatorFacts>;

// Beside a device's allocator, the host's is worth a look from this share of its peak.
constexpr double kNotableHostShare = 0.25;

struct AllocatorValue {
  static constexpr const char* kPython = "str";
  static std::optional<std::string> parse(std::string_view text) {
    return text.starts_with('/') ? std::nullopt : std::optional(std::string(text));
  }
  static std::string expected() { return "a name such as GPU_0_bfc, or with its rank cuda:0@1"; }
};

constexpr Option kAllocator{"allocator", "NAME[@RANK]",
                            "The allocator to show in detail; by default the fullest",
                            AllocatorValue{}};

std::string option_for(const AllocatorKey& key, const Inventory& inventory) {
  if (inventory.participants() == 1) return key.name;
  return key.name + "@" + (key.rank ? std::to_string(*key.rank) : key.host);
}

std::string how_to_record(const Inventory& inventory) {
  if (inventory.files.front().source.format == "memory-snapshot") {
    return "For a history, first call: torch.cuda.memory._record_memory_history()";
  }
  if (inventory.framework() == Framework::kPyTorch) {
    return "Record them with: torch.profiler.profile(profile_memory=True)";
  }
  if (inventory.framework() == Framework::kTensorFlow1) {
    return "Open the RunMetadata itself, recorded with trace_level=FULL_TRACE, or write its "
           "Timeline with: Timeline(run_metadata.step_stats)"
           ".generate_chrome_trace_format(show_memory=True)";
  }
  if (inventory.files.front().source.format == "xspace-json") {
    return "A trace.json.gz leaves them out. Open the .xplane.pb that was written with it.";
  }
  if (inventory.framework() == Framework::kTensorFlow) {
    return "TensorFlow records them in an .xplane.pb from 2.3 on, and only for its BFC allocator, "
           "which every GPU has by default. To use that on a CPU: "
           "export TF_CPU_ALLOCATOR_USE_BFC=true";
  }
  return inventory.framework() == Framework::kJax
             ? "JAX records them on a GPU or a TPU, and not on a CPU."
             : "TensorFlow, JAX and PyTorch can record them.";
}

std::string headline(const Allocator& allocator, const Inventory& inventory) {
  const auto& [key, facts] = allocator;
  const Peak& peak = facts.peak;
  std::string text = printable(describe_allocator(key, inventory)) +
                     (facts.is_of_failure ? " ran out with " : " peaks at ") +
                     describe_peak_size(facts) + (facts.is_of_failure ? " in use" : "");
  if (const std::optional<double> full = facts.share_of_capacity(peak.bytes)) {
    text += fmt::format(", {} of its {}", format_share(*full),
                        format_bytes(facts.capacity_bytes.value_or(0)));
  }
  if (peak.place && facts.allocations > 0)
    text += fmt::format(", {} in", format_duration(peak.place->start));
  return text + ".";
}

TableView allocators_view(bool are_lower_bounds) {
  return {.table = "allocators",
          .columns = {{"host", "host", kIfVaries},
                      {"rank", "rank", kIfVaries},
                      {"allocator", "allocator"},
                      {"peak_bytes", are_lower_bounds ? "peak, at least" : "peak"},
                      {"capacity_bytes", "capacity"},
                      {"lifetime_peak_bytes", "lifetime peak"},
                      {"reserved_bytes", "reserved"},
                      {"growth_bytes", "growth a step", kIfNotZero},
                      {"rounding_bytes", "rounding", kIfRoom},
                      {"fragmentation_share", "free in pieces", kIfRoom},
                      {"allocations", "allocations", kIfRoom}}};
}

TableView holdings_view(std::string title, std::string table, const std::string& allocator) {
  return {.title = std::move(title),
          .table = std::move(table),
          .columns = {{"host", "host", kIfVaries},
                      {"rank", "rank", kIfVaries},
                      {"op", "op"},
                      {"category", "role", kIfVaries},
                      {"shape", "shape"},
                      {"dtype", "type", kIfRoom},
                      {"count", "count"},
                      {"each_bytes", "each", kIfRoom},
                      {"requested_bytes", "requested", kIfRoom},
                      {"allocated_bytes", "allocated"},
                      {"allocated_share", "share"},
                      {"source", "line", kIfRoom}},
          .where_column = allocator.empty() ? "" : "allocator",
          .where_value = allocator};
}

TableView peak_view(std::string title, std::string table, std::vector<ViewColumn> columns,
                    const std::string& allocator) {
  columns.insert(columns.begin(), {{"host", "host", kIfVaries}, {"rank", "rank", kIfVaries}});
  return {std::move(title), std::move(table), std::move(columns), "allocator", allocator};
}

TableView shares_of_peak(std::string title, std::string table, std::vector<ViewColumn> columns,
                         const std::string& allocator) {
  columns.insert(columns.end(), {{"category", "role"},
                                 {"bytes", "size"},
                                 {"peak_share", "share"},
                                 {"peak_share", "", kAsBar}});
  TableView view = peak_view(std::move(title), std::move(table), std::move(columns), allocator);
  view.top = kMemoryRoleNames.size();
  return view;
}

bool has_roles(const Peak& peak) {
  return std::ranges::any_of(peak.holdings,
                             [](const Holding& each) { return each.role != MemoryRole::kUnknown; });
}

TableView failures_view() {
  return {.title = "Requests that were turned down",
          .table = "failures",
          .columns = {{"line", "line"},
                      {"time_us", "time"},
                      {"allocator", "allocator"},
                      {"fatal", "fatal", kIfVaries},
                      {"cause", "cause"},
                      {"op", "op"},
                      {"requested_bytes", "request"},
                      {"free_bytes", "free"},
                      {"largest_free_bytes", "largest free", kIfRoom}}};
}

// The fullest of the devices' allocators, and the host's if it matters beside that.
MemoryFacts::Ranked worth_detail(const MemoryFacts::Ranked& ranked) {
  MemoryFacts::Ranked chosen{ranked.front()};
  const auto host = std::ranges::find_if(
      ranked, [](const Allocator* each) { return !is_device_allocator(each->first.name); });
  if (host != ranked.end() && host != ranked.begin() &&
      static_cast<double>((*host)->second.peak.bytes) >=
          kNotableHostShare * static_cast<double>(ranked.front()->second.peak.bytes)) {
    chosen.push_back(*host);
  }
  return chosen;
}

void add_detail(const Context& context, const Allocator& allocator, std::vector<Block>& layout) {
  const auto& [key, facts] = allocator;
  if (const std::optional<Duration> at = kAt.in(context.request.options)) {
    const std::string title = fmt::format("Alive in {} at {}", key.name, format_duration(*at));
    layout.emplace_back(holdings_view(title, "at_time", key.name));
  } else if (!facts.is_of_failure) {
    if (has_roles(facts.peak))
      layout.emplace_back(
          shares_of_peak("The peak of " + key.name + " by role", "categories", {}, key.name));
    if (first_fatal(context.facts.get<MemoryFacts>()) == nullptr) {
      layout.emplace_back(peak_view(
          "What would lower it", "savings",
          {{"advice", "change"}, {"freed_bytes", "frees"}, {"freed_share", "share"}}, key.name));
    }
    layout.emplace_back(shares_of_peak("The largest layers; --table peak_layers lists all",
                                       "peak_layers", {{"layer", "layer"}}, key.name));
    layout.emplace_back(shares_of_peak("The largest lines; --table peak_lines lists all",
                                       "peak_lines", {{"source", "line"}}, key.name));
    layout.emplace_back(holdings_view("Alive at the peak of " + key.name, "at_peak", key.name));
  } else if (facts.peak.holdings.size() > 1) {
    layout.emplace_back(holdings_view("What filled " + key.name, "at_peak", key.name));
  }
}

void add_notes(const Context& context, const MemoryFacts::Ranked& ranked, size_t shown,
               std::vector<Block>& layout) {
  std::string notes;
  if (std::ranges::any_of(ranked, [](const Allocator* each) { return each->second.estimated; })) {
    notes +=
        "This file has no allocation records, so use is estimated from when each tensor is made "
        "and last read. An op's scratch space is missing. ";
  }
  if (ranked.front()->second.is_lower_bound && !ranked.front()->second.estimated) {
    notes +=
        ranked.front()->second.allocations > 0 || !context.facts.get<MemoryFacts>().programs.empty()
            ? "This file does not tell all that was alive before it began, and `opscope record` "
              "does. "
            : "This file has no allocations, so it shows only what lives between the steps. " +
                  how_to_record(context.facts.get<Inventory>()) + " ";
  }
  if (ranked.size() > shown) notes += "--allocator picks another. ";
  if (!kAt.in(context.request.options) && ranked.front()->second.allocations > 0) {
    notes += "--at TIME shows another instant, and --table usage every allocation. ";
  }
  if (notes.empty()) return;
  notes.pop_back();
  layout.emplace_back(Paragraph{notes, Paragraph::Style::kQuiet});
}

void add_allocators(const Context& context, Result& result) {
  std::vector<Block>& layout = result.layout;
  const auto& inventory = context.facts.get<Inventory>();
  MemoryFacts::Ranked ranked = context.facts.get<MemoryFacts>().ranked();
  for (const Allocator* each : ranked) {
    if (ranked.size() > 1)
      result.presets.push_back(
          {describe_allocator(each->first, inventory),
           {{"allocator", each == ranked.front() ? "" : option_for(each->first, inventory)}}});
  }
  const std::optional<std::string> asked = kAllocator.in(context.request.options);
  if (asked) {
    const auto found = std::ranges::find_if(ranked, [&](const Allocator* each) {
      return each->first.name == asked || option_for(each->first, inventory) == asked;
    });
    if (found == ranked.end())
      throw Error("--allocator: this run has no {}. Its fullest is {}.", *asked,
                  option_for(ranked.front()->first, inventory));
    std::rotate(ranked.begin(), found, found + 1);
  }
  const auto& histories = context.facts.get<MemoryHistory>().allocators;
  layout.emplace_back(
      Paragraph{printable(headline(*ranked.front(), context.facts.get<Inventory>())),
                Paragraph::Style::kStrong});
  if (const auto history = histories.find(ranked.front()->first); history != histories.end()) {
    layout.emplace_back(Paragraph{draw_usage(history->second)});
  }
  layout.emplace_back(allocators_view(std::ranges::any_of(
      ranked, [](const Allocator* each) { return each->second.is_lower_bound; })));
  layout.emplace_back(FindingList{});
  const MemoryFacts::Ranked chosen =
      asked ? MemoryFacts::Ranked{ranked.front()} : worth_detail(ranked);
  for (const Allocator* allocator : chosen) add_detail(context, *allocator, layout);
  add_notes(context, ranked, chosen.size(), layout);
}

const MemoryAtTime* asked_instant(const Context& context) {
  const std::optional<Duration> at = kAt.in(context.request.options);
  if (!at) return nullptr;
  const auto& facts = context.facts.get<MemoryAtTime>();
  if (facts.end == Duration()) throw Error("--at cannot apply: this file has no timeline.");
  // The last free can come just after the last event.
  if (*at > facts.end + std::chrono::milliseconds(1)) {
    throw Error("--at {} is past the end of this run, which lasts {}.", format_duration(*at),
                format_duration(facts.end));
  }
  return &facts;
}

Result present_memory(const Context& context) {
  const auto& facts = context.facts.get<MemoryFacts>();
  const MemoryHistory no_history;
  Result result{
      .tables = memory_tables(
          facts, context.request.is_brief ? no_history : context.facts.get<MemoryHistory>(),
          asked_instant(context), context.facts.get<Inventory>()),
      .layout = {run_heading(context)}};
  if (!facts.allocators.empty()) {
    add_allocators(context, result);
  } else if (!facts.failures.empty()) {
    result.layout.emplace_back(FindingList{});
  } else if (context.request.filter != Filter()) {
    result.warnings.push_back({"no-allocations", "No allocation passes the filters."});
  } else {
    result.warnings.push_back(
        {"no-allocations",
         "This profile holds no allocations. " + how_to_record(context.facts.get<Inventory>())});
  }
  result.layout.emplace_back(TableView{"Compiled programs",
                                       "programs",
                                       {{"host", "host", kIfVaries},
                                        {"program", "program"},
                                        {"argument_bytes", "arguments"},
                                        {"output_bytes", "outputs"},
                                        {"temporary_bytes", "temporaries"},
                                        {"total_bytes", "total"}}});
  if (facts.allocators.empty() || !has_roles(facts.ranked().front()->second.peak) ||
      facts.programs.empty())
    result.layout.emplace_back(holdings_view("The program's largest buffers", "planned", ""));
  if (facts.failures.size() > 1) result.layout.emplace_back(failures_view());
  return result;
}

Needs needs_of(const Options& options) {
  if (!kAt.in(options)) return needs<MemoryFacts, MemoryHistory>();
  return needs<MemoryFacts, MemoryHistory, MemoryAtTime>();
}

}  // namespace

std::string describe_allocator(const AllocatorKey& key, const Inventory& inventory) {
  const bool is_task = !key.host.empty() && key.host != inventory.files.front().participant.host;
  if (inventory.participants() == 1 && !is_task) return key.name;
  return key.name + " of " + Participant{key.participant, key.host, key.rank}.describe();
}

void add_memory_overview(const Context& context, bool leads, Result& result) {
  const auto& facts = context.facts.get<MemoryFacts>();
  result.tables.push_back(categories_table(facts));
  if (facts.allocators.empty()) return;
  const auto& [key, fullest] = *facts.ranked().front();
  const auto& inventory = context.facts.get<Inventory>();
  if (leads) {
    result.layout.emplace_back(
        Paragraph{printable(headline({key, fullest}, inventory)), Paragraph::Style::kStrong});
    if (has_roles(fullest.peak))
      result.layout.emplace_back(shares_of_peak("", "categories", {}, key.name));
  } else if (has_roles(fullest.peak)) {
    std::vector<Holding> roles = summed_by(fullest.peak.holdings, {});
    for (Holding& each : roles) each.source.clear();
    result.layout.emplace_back(Paragraph{
        printable(fmt::format("Memory on {} peaks at {}: {}.", describe_allocator(key, inventory),
                              describe_peak_size(fullest), list_contents(roles)))});
  }
}

Analysis memory_analysis() {
  return {.name = "memory",
          .summary = "What is alive at the peak? Why did it run out?",
          .options = {kAt, kAllocator},
          .tables = memory_schemas(),
          .uses_match = false,
          .needs = needs_of,
          .present = present_memory,
          .advisors = {out_of_memory_advisor(), fragmentation_advisor(), near_limit_advisor(),
                       memory_growth_advisor(), allocator_rounding_advisor()},
          .links = {link_to_op({"at_peak", "at_time", "planned", "failures"}, "op", true)},
          .has_data = [](const Profile& profile) {
            return !profile.allocations.empty() || !profile.programs.empty() ||
                   !profile.memory_failures.empty();
          }};
}

}  // namespace opscope
