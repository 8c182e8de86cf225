#include "tune/measurement.h"

#include <algorithm>
#include <charconv>
#include <cmath>
#include <type_traits>

#include "base/text/text.h"

namespace opscope::tune {
namespace {

// The median's rank has a standard error of half the root of the count. Ranges of 1.4 such errors
// either side fail to overlap by chance one time in twenty.
constexpr double kRanksPerRoot = 0.7;

// As microseconds, bytes or repeats, it is past any measurement. Sums of such stay exact.
constexpr double kLargestMeasured = 1e15;

// Calls `visit` on each member that is a number, in the order that the text has them.
void visit_numbers(auto& trial, const auto& visit) {
  visit(trial.setup_us);
  visit(trial.first_run_us);
  visit(trial.workspace_bytes);
  visit(trial.error);
  for (auto* timing : {&trial.run, &trial.conversion[0], &trial.conversion[1]}) {
    visit(timing->median_us);
    visit(timing->low_us);
    visit(timing->high_us);
    visit(timing->repeats);
  }
}

// Reads back exactly.
std::string shortest_text(auto number) {
  std::array<char, 32> digits{};
  return {digits.data(), std::to_chars(digits.begin(), digits.end(), number).ptr};
}

std::optional<Trial> trial_in_fields(const std::vector<std::string_view>& fields) {
  size_t next = 6;
  if (fields.size() < next || fields[0] != "trial") return std::nullopt;
  const auto layout = named<Layout>(kLayoutNames, fields[1]);
  const auto status = named<Status>(kStatusNames, fields[4]);
  if (!layout || !status) return std::nullopt;
  Trial trial{*layout, std::string(fields[2]), std::string(fields[3]), *status,
              std::string(fields[5])};
  bool is_whole = true;
  visit_numbers(trial, [&](auto& member) {
    using Number = std::remove_reference_t<decltype(member)>;
    const auto number = parse_number<Number>(next < fields.size() ? fields[next++] : "");
    // A wrong result can be off by any amount.
    const bool is_error = static_cast<const void*>(&member) == &trial.error;
    is_whole = is_whole && number && *number >= 0 &&
               (is_error || static_cast<double>(*number) <= kLargestMeasured);
    member = number.value_or(0);
  });
  if (!is_whole || next != fields.size()) return std::nullopt;
  return trial;
}

}  // namespace

Timing Timing::of(std::vector<double> samples_us) {
  if (samples_us.empty()) return {};
  std::ranges::sort(samples_us);
  const size_t last = samples_us.size() - 1;
  const double margin = kRanksPerRoot * std::sqrt(static_cast<double>(samples_us.size()));
  const auto low = static_cast<size_t>(std::max(static_cast<double>(last) / 2 - margin, 0.0));
  return {.median_us = (samples_us[last / 2] + samples_us[(last + 1) / 2]) / 2,
          .low_us = samples_us[low],
          .high_us = samples_us[last - low],
          .repeats = std::ssize(samples_us)};
}

bool Measurement::is_complete() const {
  return std::ranges::none_of(trials, [](const Trial& trial) {
    return trial.status == Status::kFailed || trial.status == Status::kCrashed;
  });
}

std::string Measurement::to_text() const {
  std::string text;
  for (const Trial& trial : trials) {
    std::vector<std::string> fields{
        "trial",     std::string(name_of(trial.layout)), trial.algorithm,
        trial.notes, std::string(name_of(trial.status)), trial.problem};
    visit_numbers(trial, [&](auto number) { fields.push_back(shortest_text(number)); });
    text += line_of(std::move(fields));
  }
  // Last, so that a text that is cut short does not read as a whole one.
  std::vector<std::string> fields{"listed"};
  for (const double time_us : listing_us) fields.push_back(shortest_text(time_us));
  return text + line_of(std::move(fields));
}

std::optional<Measurement> Measurement::from_text(std::string_view text) {
  if (!text.ends_with('\n')) return std::nullopt;
  text.remove_suffix(1);
  std::vector<std::string_view> lines = split(text, "\n");
  if (lines.empty()) return std::nullopt;
  const std::vector<std::string_view> last = split(lines.back(), "\t");
  lines.pop_back();
  Measurement measurement;
  if (last.size() != 1 + kLayouts.size() || last[0] != "listed") return std::nullopt;
  for (size_t i = 0; i < kLayouts.size(); ++i) {
    const auto time_us = parse_number<double>(last[i + 1]);
    const bool is_possible = time_us && *time_us >= 0 && *time_us <= kLargestMeasured;
    if (!is_possible) return std::nullopt;
    measurement.listing_us[i] = *time_us;
  }
  for (const std::string_view line : lines) {
    std::optional<Trial> trial = trial_in_fields(split(line, "\t"));
    if (!trial) return std::nullopt;
    measurement.trials.push_back(std::move(*trial));
  }
  return measurement;
}

std::string Settings::key() const {
  return "warm-up=" + std::to_string(warm_up) + " repeats=" + std::to_string(repeats) +
         " workspace=" + std::to_string(workspace_mib) + (tf32 ? " tf32" : "");
}

std::string line_of(std::vector<std::string> fields) {
  for (std::string& field : fields) std::ranges::replace_if(field, is_space, ' ');
  return join(fields, "\t") + "\n";
}

}  // namespace opscope::tune
