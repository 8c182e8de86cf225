#include "features/kernels/kernels.h"

#include <fmt/format.h>

#include <algorithm>
#include <array>
#include <cmath>

#include "base/sequence_map.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "features/entries_by.h"
#include "features/inventory.h"
#include "import/names/kernel_names.h"

namespace opscope {
namespace {

constexpr Option kKernelsBy{"by", "GROUP",
                            "A row for each name, op and launch shape, or for each name",
                            ChoiceValue{"launch,name"}, "launch"};

using enum ViewColumn::Show;
using Kernel = std::pair<KernelFacts::Key, KernelFacts::Totals>;

TableSchema copies_schema() {
  return {"copies",
          "Copies and memsets on the devices",
          {{"kind", Unit::kText,
            "host_to_device, device_to_host, device_to_device, host_to_host or memset"},
           {"count", Unit::kCount, "How many there were"},
           {"bytes", Unit::kBytes, "Their summed size"},
           {"total_us", Unit::kMicroseconds, "Their summed time"},
           {"bytes_per_second", Unit::kBytes, "Their rate"}}};
}

Cell dimensions(const std::array<std::uint32_t, 3>& sizes) {
  return sizes[0] == 0 ? Cell() : Cell(fmt::format("{},{},{}", sizes[0], sizes[1], sizes[2]));
}

Cell number_or_null(std::uint64_t number) { return number == 0 ? Cell() : Cell(number); }

// What differs between a name's launches becomes unknown.
std::vector<Kernel> fold_by_name(const KernelFacts& facts) {
  std::vector<Kernel> folded;
  for (const auto& [key, totals] : facts.kernels) {
    if (folded.empty() || folded.back().first.name != key.name)
      folded.emplace_back(key, KernelFacts::Totals());
    auto& [common, sum] = folded.back();
    if (common.op != key.op) common.op.clear();
    if (common.in_graph != key.in_graph) common.in_graph.reset();
    if (common.shape.grid != key.shape.grid) common.shape.grid = {};
    if (common.shape.block != key.shape.block) common.shape.block = {};
    if (common.shape.registers != key.shape.registers) common.shape.registers = 0;
    if (common.shape.shared_bytes != key.shape.shared_bytes) common.shape.shared_bytes = 0;
    sum += totals;
  }
  return folded;
}

std::string_view name_of_copy(CopyKind kind) {
  constexpr std::array kNames{
      "", "host_to_device", "device_to_host", "device_to_device", "host_to_host", "memset"};
  return kNames[static_cast<size_t>(kind)];
}

Cell shared_bytes_of(const LaunchShape& shape) {
  return shape.grid[0] == 0 ? number_or_null(shape.shared_bytes) : shape.shared_bytes;
}

// `columns` says how much of a kernel's key its row has. With none, the rows are of copies.
void gather_work(const Selection& selection, size_t columns, RowEvents& rows) {
  const Profile& profile = selection.profile();
  for_each_counted(selection, [&](const Track& track, EventRef event) {
    const Label& label = profile.label_of(event);
    if (!track.on_device() || (label.kind == Kind::kCopy) != (columns == 0) ||
        !selection.matches_work(track, event.index))
      return;
    const OpId op = track.origin[event.index].op;
    const bool in_graph = profile.is_in_graph(track, event.index);
    rows.add(event, ((std::uint64_t{track.label[event.index]} * 2) + (in_graph ? 1 : 0)) << 32 | op,
             [&] {
               if (columns == 0) return Row{name_of_copy(label.work.copy_kind)};
               const LaunchShape& shape = label.work.shape;
               Row key{profile.strings[label.name],
                       op == kNone ? "" : profile.strings[profile.ops[op].name],
                       in_graph,
                       dimensions(shape.grid),
                       dimensions(shape.block),
                       number_or_null(shape.registers),
                       shared_bytes_of(shape)};
               key.resize(columns);
               return key;
             });
  });
}

RowLink link_to_work(std::string name, std::vector<std::string> tables,
                     std::vector<std::string> key, std::string by) {
  const size_t columns = by.empty() ? 0 : key.size();
  return {std::move(name), std::move(tables), std::move(key),
          [columns](const Selection& selection, RowEvents& rows) {
            gather_work(selection, columns, rows);
          },
          std::move(by)};
}

Table copies_table(const KernelFacts& facts) {
  const auto copies =
      entries_by(facts.copies, [](CopyKind, const auto& totals) { return -totals.total; });
  Table table{copies_schema()};
  for (const auto& [kind, totals] : copies) {
    const auto bytes = static_cast<std::int64_t>(std::min<Int128>(totals.bytes, INT64_MAX));
    const double seconds = to_microseconds(totals.sized_total) / 1e6;
    table.rows.push_back({text_or_null(name_of_copy(kind)), totals.count,
                          totals.sized > 0 ? bytes : Cell(), totals.total,
                          seconds > 0 ? static_cast<double>(bytes) / seconds : Cell()});
  }
  return table;
}

std::string overview(const KernelFacts& facts) {
  KernelFacts::Totals all;
  WideDuration on_tensor_cores{};
  WideDuration unknown{};
  std::map<KernelKind, WideDuration> kinds;
  for (const auto& [key, totals] : facts.kernels) {
    all += totals;
    kinds[key.kind] += totals.total;
    if (key.tensor_core == true) on_tensor_cores += totals.total;
    if (!key.tensor_core) unknown += totals.total;
  }
  constexpr double kNotableShare = 0.02;
  std::vector<std::string> parts;
  for (const auto& [kind, time] :
       entries_by(kinds, [](KernelKind, WideDuration total) { return -total; })) {
    if (share(time, all.total) < kNotableShare) break;
    parts.push_back(fmt::format("{} {}", format_share(share(time, all.total)), name_of(kind)));
  }
  std::string text =
      fmt::format("{} ran for {} in all{}{}.", count_of(all.count, "kernel"),
                  format_duration(all.total), parts.empty() ? "" : ": ", join(parts, ", "));
  if (unknown == all.total) return text;
  text += fmt::format(" {} of that time is on tensor cores",
                      format_share(share(on_tensor_cores, all.total)));
  if (share(unknown, all.total) >= kNotableShare) {
    text +=
        fmt::format(", and for {} the names do not tell", format_share(share(unknown, all.total)));
  }
  return text + ".";
}

Result present_kernels(const Context& context) {
  const auto& facts = context.facts.get<KernelFacts>();
  Result result{.tables = {kernels_table(facts, *kKernelsBy.in(context.request.options)),
                           copies_table(facts)},
                .layout = {run_heading(context)}};
  if (!facts.kernels.empty()) {
    result.layout.emplace_back(Paragraph{overview(facts)});
  } else if (!context.facts.get<Inventory>().accelerator().empty() ||
             context.request.filter != Filter()) {
    result.layout.emplace_back(Paragraph{"No kernel passes the filters."});
  } else {
    result.layout.emplace_back(Paragraph{
        "This profile holds no kernels: nothing ran on a GPU or TPU, or that was not traced. "
        "TensorFlow traces it with device_tracer_level=1, and PyTorch with ProfilerActivity.CUDA. "
        "For the CPU's work, see opscope ops."});
  }
  result.layout.insert(result.layout.end(),
                       {TableView{"Kernels",
                                  "kernels",
                                  {{"short_name", "kernel"},
                                   {"op", "op", kIfRoom},
                                   {"count", "count"},
                                   {"total_us", "total"},
                                   {"mean_us", "mean", kIfRoom},
                                   {"total_share", "share"},
                                   {"total_share", "", kAsBar},
                                   {"kind", "kind", kIfRoom},
                                   {"tensor_core", "tensor cores", kIfRoom},
                                   {"occupancy", "occupancy", kIfRoom},
                                   {"grid", "grid", kIfRoom},
                                   {"block", "block", kIfRoom}}},
                        TableView{"Copies",
                                  "copies",
                                  {{"kind", "kind"},
                                   {"count", "count"},
                                   {"bytes", "size"},
                                   {"total_us", "total"},
                                   {"bytes_per_second", "per second", kIfRoom}}},
                        FindingList{}});
  return result;
}

}  // namespace

KernelFacts::Totals& KernelFacts::Totals::operator+=(const Totals& other) {
  count += other.count;
  total += other.total;
  shortest = std::min(shortest, other.shortest);
  longest = std::max(longest, other.longest);
  rated += other.rated;
  occupied += other.occupied;
  return *this;
}

KernelFacts::CopyTotals& KernelFacts::CopyTotals::operator+=(const CopyTotals& other) {
  count += other.count;
  total += other.total;
  sized += other.sized;
  bytes += other.bytes;
  sized_total += other.sized_total;
  return *this;
}

KernelFacts KernelFacts::of(const Selection& selection) {
  const Profile& profile = selection.profile();
  SequenceMap<Totals> by_label_and_op;
  for (const Track& track : profile.tracks) {
    if (!track.on_device() || !selection.has_device(track.device)) continue;
    for (EventIndex event = 0; event < track.size(); ++event) {
      if (!is_work(profile.label_of(track, event).kind) || !selection.in_steps(track, event) ||
          !selection.matches_work(track, event)) {
        continue;
      }
      const Duration time = track.self[event];
      const std::uint64_t label =
          (std::uint64_t{track.label[event]} * 2) + (profile.is_in_graph(track, event) ? 1 : 0);
      by_label_and_op[label << 32 | track.origin[event].op] += {1, time, time, time};
    }
  }
  KernelFacts facts;
  for (auto [key, totals] : by_label_and_op) {
    const Label& label = profile.labels[key >> 33];
    const WorkDetails& work = label.work;
    if (label.kind == Kind::kCopy) {
      CopyTotals& copies = facts.copies[work.copy_kind];
      copies += {totals.count, totals.total};
      if (work.bytes)
        copies += {0, {}, totals.count, Int128{*work.bytes} * totals.count, totals.total};
      continue;
    }
    if (work.occupancy) {
      constexpr std::int64_t kScale = 1'000'000;
      totals.rated = totals.total;
      totals.occupied = totals.total * std::llround(*work.occupancy * kScale) / kScale;
    }
    const auto op = static_cast<OpId>(key);
    facts.kernels[{std::string(profile.strings[label.name]),
                   std::string(op == kNone ? "" : profile.strings[profile.ops[op].name]),
                   work.shape, work.tensor_core, work.kind, (key >> 32 & 1) != 0}] += totals;
  }
  return facts;
}

void KernelFacts::merge(KernelFacts&& other) {
  merge_values(kernels, std::move(other.kernels));
  merge_values(copies, std::move(other.copies));
}

TableSchema kernels_schema() {
  return {"kernels",
          "Kernels, without copies and memsets",
          {{"name", Unit::kText, "Its full name"},
           {"short_name", Unit::kText, "The part of that which tells it from the others here"},
           {"op", Unit::kText, "The op that launched it"},
           {"count", Unit::kCount, "How often it ran"},
           {"total_us", Unit::kMicroseconds, "Its summed time"},
           {"total_share", Unit::kShare, "Its share of the time in these rows"},
           {"mean_us", Unit::kMicroseconds, "Its mean time"},
           {"min_us", Unit::kMicroseconds, "Its shortest time"},
           {"max_us", Unit::kMicroseconds, "Its longest time"},
           {"tensor_core", Unit::kFlag, "Whether it uses tensor cores, if its name tells"},
           {"kind", Unit::kText,
            "matmul, attention, convolution, normalization, elementwise, reduction, communication "
            "or other"},
           {"in_graph", Unit::kFlag, "Whether it ran as part of a CUDA graph"},
           {"grid", Unit::kText, "Blocks, as x,y,z"},
           {"block", Unit::kText, "Threads per block, as x,y,z"},
           {"registers", Unit::kCount, "Registers per thread"},
           {"shared_bytes", Unit::kBytes, "Shared memory per block"},
           {"occupancy", Unit::kShare, "The profiler's figure, from 0 to 1, weighted by time"}}};
}

Table kernels_table(const KernelFacts& facts, std::string_view by) {
  std::vector<Kernel> kernels =
      by == "name" ? fold_by_name(facts)
                   : std::vector<Kernel>(facts.kernels.begin(), facts.kernels.end());
  std::ranges::stable_sort(kernels, {}, [](const Kernel& kernel) { return -kernel.second.total; });
  std::set<std::string> names;
  WideDuration all{};
  for (const auto& [key, totals] : kernels) {
    names.insert(key.name);
    all += totals.total;
  }
  const std::map<std::string, std::string> short_names = shorten_kernel_names(names);
  Table table{kernels_schema()};
  for (const auto& [key, totals] : kernels) {
    const LaunchShape& shape = key.shape;
    table.rows.push_back(
        {key.name, short_names.at(key.name), text_or_null(key.op), totals.count, totals.total,
         share(totals.total, all), totals.total / totals.count, totals.shortest, totals.longest,
         key.tensor_core, name_of(key.kind), key.in_graph, dimensions(shape.grid),
         dimensions(shape.block), number_or_null(shape.registers), shared_bytes_of(shape),
         totals.rated > Duration() ? share(totals.occupied, totals.rated) : Cell()});
  }
  return table;
}

Analysis kernels_analysis() {
  return {.name = "kernels",
          .summary = "Which kernels and copies take the time?",
          .options = {kKernelsBy},
          .tables = {kernels_schema(), copies_schema()},
          .needs = [](const Options&) { return needs<KernelFacts>(); },
          .present = present_kernels,
          .links = {link_to_work(
                        "launches", {"kernels"},
                        {"name", "op", "in_graph", "grid", "block", "registers", "shared_bytes"},
                        "launch"),
                    link_to_work("kernels", {"kernels", "top_kernels"}, {"name"}, "name"),
                    link_to_work("copies", {"copies"}, {"kind"}, "")},
          .has_data =
              [](const Profile& profile) {
                return std::ranges::any_of(profile.tracks, &Track::on_device);
              }};
}

}  // namespace opscope
