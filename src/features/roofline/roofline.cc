#include "features/roofline/roofline.h"

#include <algorithm>

#include "features/entries_by.h"
#include "features/inventory.h"
#include "features/roofline/roofline_facts.h"

namespace opscope {
namespace {

using enum ViewColumn::Show;

TableSchema roofline_schema() {
  return {"roofline",
          "The rates of ops whose FLOPs or bytes are known, beside the device's peak",
          {{"side", Unit::kText, "host or device"},
           {"name", Unit::kText, "The op"},
           {"shapes", Unit::kText, "Its inputs"},
           {"count", Unit::kCount, "Executions"},
           {"total_us", Unit::kMicroseconds, "Their time; on a device, that of their kernels"},
           {"flops", Unit::kNumber, "Floating-point operations in one execution"},
           {"flops_per_byte", Unit::kNumber, "The same for each byte that it must read or write"},
           {"tflops_per_second", Unit::kNumber, "Its rate of arithmetic"},
           {"gigabytes_per_second", Unit::kNumber, "Its rate of reading and writing"},
           {"peak_tflops_per_second", Unit::kNumber, "The device's most, for this type and unit"},
           {"peak_gigabytes_per_second", Unit::kNumber, "The device's memory bandwidth"},
           {"bound", Unit::kText, "Which of the two peaks limits it: compute or memory"},
           {"peak_share", Unit::kShare, "How close it comes to that limit"},
           {"kind", Unit::kText, "As in kernels"}}};
}

std::optional<double> quotient(std::optional<double> part, std::optional<double> whole) {
  return part > 0 && whole > 0 ? std::optional(*part / *whole) : std::nullopt;
}

Row roofline_row(const RooflineFacts::Key& op, const OpTotals& totals) {
  const double seconds = to_microseconds(totals.total) / 1e6 / static_cast<double>(totals.count);
  const std::optional<double> flops_rate = quotient(op.flops, seconds);
  const std::optional<double> bytes_rate = quotient(op.bytes, seconds);
  const std::optional<double> of_compute = quotient(flops_rate, op.peak_flops);
  const std::optional<double> of_memory = quotient(bytes_rate, op.peak_bytes_per_second);
  return {name_of(op.side),
          op.name,
          text_or_null(op.shapes),
          totals.count,
          totals.total,
          quotient(op.flops, 1),
          quotient(op.flops, op.bytes),
          quotient(flops_rate, 1e12),
          quotient(bytes_rate, 1e9),
          quotient(op.peak_flops, 1e12),
          quotient(op.peak_bytes_per_second, 1e9),
          of_compute && of_memory ? Cell(of_compute >= of_memory ? "compute" : "memory") : Cell(),
          std::max(of_compute, of_memory),
          name_of(op.kind)};
}

void gather_rated(const Selection& selection, RowEvents& rows) {
  for_each_rated_event(selection,
                       [&](EventRef event, const RooflineFacts::Key& op, std::uint64_t number) {
                         rows.add(event, number, [&] {
                           return Row{name_of(op.side),
                                      op.name,
                                      op.shapes,
                                      quotient(op.flops, 1),
                                      quotient(op.flops, op.bytes),
                                      quotient(op.peak_flops, 1e12),
                                      name_of(op.kind)};
                         });
                       });
}

Result present_roofline(const Context& context) {
  const auto& facts = context.facts.get<RooflineFacts>();
  const auto ops = entries_by(facts.ops, [](const auto& op, const OpTotals& totals) {
    return std::pair(op.flops == 0 && op.bytes == 0, -totals.total);
  });
  Result result{.tables = {{roofline_schema()}},
                .layout = {run_heading(context), TableView{"Ops by time",
                                                           "roofline",
                                                           {{"name", "op"},
                                                            {"shapes", "inputs", kIfRoom},
                                                            {"count", "count", kIfRoom},
                                                            {"total_us", "total"},
                                                            {"tflops_per_second", "TFLOP/s"},
                                                            {"peak_tflops_per_second", "peak"},
                                                            {"gigabytes_per_second", "GB/s"},
                                                            {"peak_gigabytes_per_second", "peak"},
                                                            {"bound", "bound"},
                                                            {"peak_share", "of limit"}}}}};
  for (const auto& [op, totals] : ops) result.tables[0].rows.push_back(roofline_row(op, totals));
  if (ops.empty()) {
    result.layout.emplace_back(Paragraph{
        "This profile has no shapes or FLOP counts for a matmul or a convolution. `opscope record` "
        "records them, and so does PyTorch with record_shapes=True."});
  } else if (ops.back().first.flops == 0) {
    result.layout.emplace_back(
        Paragraph{"An op has no FLOPs where the profile leaves them open, as for sequences of "
                  "several lengths.",
                  Paragraph::Style::kQuiet});
  }
  const size_t peak_share = result.tables[0].schema.index_of("peak_share");
  const auto passes_peak = [&](const Row& row) { return row[peak_share].number() > 1; };
  if (std::ranges::any_of(result.tables[0].rows, passes_peak)) {
    result.layout.emplace_back(Paragraph{
        "FLOPs are those of the direct method, so Winograd and FFT convolutions can pass 100%.",
        Paragraph::Style::kQuiet});
  }
  return result;
}

}  // namespace

Analysis roofline_analysis() {
  return {.name = "roofline",
          .summary = "How far are the ops from the device's limit?",
          .tables = {roofline_schema()},
          .needs = [](const Options&) { return needs<RooflineFacts>(); },
          .present = present_roofline,
          .links = {{"roofline",
                     {"roofline"},
                     {"side", "name", "shapes", "flops", "flops_per_byte", "peak_tflops_per_second",
                      "kind"},
                     gather_rated}},
          .has_data =
              [](const Profile& profile) {
                return std::ranges::any_of(profile.labels, has_arithmetic);
              }};
}

}  // namespace opscope
