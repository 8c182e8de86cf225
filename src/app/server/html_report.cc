#include "app/server/html_report.h"

#include <fmt/format.h>

#include <algorithm>
#include <map>
#include <set>

#include "app/server/embedded_timeline.h"
#include "app/server/page.h"
#include "app/server/page_json.h"
#include "base/io/output.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "session/registry.h"

namespace opscope::server {
namespace {

// An event seldom packs into less, so more than this many are not worth trying.
constexpr size_t kLeastBytesPerEvent = 25;
// An excerpt is for opening quickly, not for filling the room.
constexpr std::int64_t kMostExcerptEvents = 200'000;
constexpr std::int64_t kFewestExcerptEvents = 100;
constexpr size_t kFewestRows = 100;
constexpr size_t kCutBy = 4;

// A result, or why there is none.
using Outcome = std::variant<Result, std::string>;

std::string_view by_in(std::string_view key) {
  return contains(key, "&by=") ? after_last(key, "=") : "";
}

Options filters_in(const Options& given) {
  Options filters;
  for (const OptionSpec& spec : filter_specs()) {
    if (const auto value = given.find(spec.name); value != given.end()) filters.insert(*value);
  }
  return filters;
}

// They are about the whole run, and name its ops.
void leave_out_findings(Result& result) {
  result.findings.clear();
  for (Block& block : result.layout) {
    if (auto* list = std::get_if<FindingList>(&block)) {
      list->when_empty =
          "This file leaves out the findings, as they would show what --match hides.";
    }
  }
}

// The first few, each of which sets one option.
std::vector<std::pair<std::string, std::string>> presets_in(const Outcome& outcome) {
  constexpr size_t kMostPresets = 4;
  std::vector<std::pair<std::string, std::string>> options;
  const auto* result = std::get_if<Result>(&outcome);
  for (size_t i = 0; result != nullptr && i < std::min(result->presets.size(), kMostPresets); ++i) {
    const auto& option = *result->presets[i].second.begin();
    if (!option.second.empty()) options.emplace_back(option);
  }
  return options;
}

// By "ops" for the defaults, and by "ops&by=type" for each other choice of one option. Tables are
// cut to fit as they come, since all of them whole can take gigabytes.
class Results {
 public:
  explicit Results(size_t most_packed_bytes) : most_bytes_(most_packed_bytes) {}

  void add(const std::string& key, Outcome outcome) {
    Entry& entry = entries_[key] = {std::move(outcome)};
    for (const Table& table : tables_of(entry)) entry.whole_rows.push_back(table.rows.size());
    fit(key, entry);
    while (packed_bytes_ > most_bytes_ && most_rows_ > kFewestRows) {
      most_rows_ /= kCutBy;
      for (auto& [name, each] : entries_) fit(name, each);
    }
  }

  const Outcome& at(const std::string& key) const { return entries_.at(key).outcome; }
  std::optional<size_t> cut_to() const {
    return is_cut_ ? std::optional(most_rows_) : std::nullopt;
  }
  const std::set<std::string>& links() const { return links_; }

  void write(JsonWriter& json) const {
    json.begin_object();
    for (const auto& [key, entry] : entries_) json.key(key).raw(entry.json);
    json.end_object();
  }

 private:
  struct Entry {
    Outcome outcome;
    std::vector<size_t> whole_rows;
    std::string json;
    size_t packed_bytes = 0;
  };

  static std::span<Table> tables_of(Entry& entry) {
    auto* result = std::get_if<Result>(&entry.outcome);
    return result == nullptr ? std::span<Table>() : result->tables;
  }

  static void keep_rows(Entry& entry, size_t rows) {
    for (Table& table : tables_of(entry)) {
      table.rows.resize(std::min(rows, table.rows.size()));
      table.rows.shrink_to_fit();
    }
  }

  void fit(const std::string& key, Entry& entry) {
    std::vector<Warning> cuts;
    for (size_t i = 0; const Table& table : tables_of(entry)) {
      const RowLink* link = link_of_table(table.schema.name, by_in(key));
      if (link != nullptr && !table.rows.empty()) links_.insert(link->name);
      const size_t whole = entry.whole_rows[i++];
      if (whole <= most_rows_) continue;
      cuts.push_back(
          {"table-cut",
           fmt::format("To stay small, this file holds only the first {} of the {} "
                       "rows of {}. opscope serve shows all.",
                       format_count(static_cast<std::int64_t>(most_rows_)),
                       format_count(static_cast<std::int64_t>(whole)), table.schema.name)});
      is_cut_ = true;
    }
    if (cuts.empty() && !entry.json.empty()) return;
    keep_rows(entry, most_rows_);
    entry.json = json_text([&](JsonWriter& json) {
      auto* result = std::get_if<Result>(&entry.outcome);
      if (result == nullptr) {
        json.string(std::get<std::string>(entry.outcome));
        return;
      }
      std::erase_if(result->warnings, [](const Warning& each) { return each.id == "table-cut"; });
      result->warnings.insert(result->warnings.end(), cuts.begin(), cuts.end());
      write_page_result(*result, by_in(key), json);
    });
    // Cells take far more room than their JSON, and only the next cut reads them again.
    keep_rows(entry, most_rows_ / kCutBy);
    packed_bytes_ -= std::exchange(entry.packed_bytes, gzip(entry.json).size());
    packed_bytes_ += entry.packed_bytes;
  }

  size_t most_bytes_;
  size_t packed_bytes_ = 0;
  size_t most_rows_ = size_t{1} << 18;
  bool is_cut_ = false;
  std::map<std::string, Entry> entries_;
  std::set<std::string> links_;  // Those of the tables that the file holds.
};

void compute_results(const LoadedRun& run, const Options& filters, Results& results) {
  const auto add = [&](const std::string& key, const Analysis& analysis, const Options& options) {
    try {
      Result result = run.analyse(analysis, make_request(analysis, options));
      if (filters.contains("match")) leave_out_findings(result);
      results.add(key, std::move(result));
    } catch (const Error& error) {
      // An analysis may need an option that has no default; its page then says so.
      if (analysis.name == "report") throw;
      results.add(key, error.what());
    }
  };
  for (const Analysis& analysis : analyses()) {
    if ((!analysis.uses_match && filters.contains("match")) ||
        (analysis.names_all_work && (filters.contains("match") || filters.contains("devices")))) {
      results.add(analysis.name,
                  "This file leaves it out, as it would show what the filters hide.");
      continue;
    }
    add(analysis.name, analysis, filters);
    for (const auto& [name, value] : presets_in(results.at(analysis.name))) {
      Options options = filters;
      options[name] = value;
      add(fmt::format("{}&{}={}", analysis.name, name, value), analysis, options);
    }
    for (const OptionSpec& spec : analysis.options) {
      for (const std::string& choice : spec.choices) {
        if (choice == spec.fallback) continue;
        Options options = filters;
        options[spec.name] = choice;
        add(fmt::format("{}&{}={}", analysis.name, spec.name, choice), analysis, options);
      }
    }
  }
}

std::vector<timeline::Wanted> evidence_in(const Result& result, const LoadedRun& run) {
  std::vector<timeline::Wanted> wanted;
  for (const Finding& finding : result.findings) {
    for (const Evidence& evidence : finding.evidence) {
      if (!evidence.place) continue;
      const Place& place = *evidence.place;
      const auto profile = std::ranges::find(run.profiles(), place.file, &Profile::file_number);
      if (profile == run.profiles().end()) continue;
      const WideDuration shift = profile->shift.value_or(WideDuration());
      wanted.push_back(
          {profile->participant,
           {to_microseconds(place.start + shift), to_microseconds(place.end + shift)}});
    }
  }
  return wanted;
}

std::string page_with(const OpenRun& run, const ShownPart& shown, const Options& filters,
                      const Results& results, const timeline::Excerpt* excerpt) {
  return standalone_page(json_text([&](JsonWriter& json) {
    json.begin_object().key("run").string(run.loaded().run().run.name);
    json.key("filters").begin_object();
    for (const auto& [name, value] : filters) json.key(name).string(value);
    write_analyses(json.end_object().key("registry"));
    results.write(json.key("results"));
    write_run_outline(run.loaded(), false, json.key("outline"));
    write_embedded_timeline(run, shown, excerpt, {results.links(), Filter::of(filters)},
                            json.key("timeline"));
    json.end_object();
  }));
}

}  // namespace

HtmlReport make_html_report(const OpenRun& run, const Options& given, size_t most_bytes) {
  HtmlReport report;
  const Options filters = filters_in(given);
  // Tables may take a third of the file, and Base64 adds a third to them.
  Results results(most_bytes / 4);
  compute_results(run.loaded(), filters, results);
  if (const std::optional<size_t> rows = results.cut_to()) {
    report.warnings.push_back(
        {"table-cut", fmt::format("To keep the file small, its tables are cut to {}.",
                                  count_of(static_cast<std::int64_t>(*rows), "row"))});
  }
  const timeline::Timeline& timeline = run.timeline();
  const ShownPart shown(timeline, make_request(*find_analysis("report"), filters).filter);
  const std::int64_t events = shown.events();
  const auto most_events = static_cast<std::int64_t>(most_bytes / kLeastBytesPerEvent);
  if (events <= most_events) {
    report.html = page_with(run, shown, filters, results, nullptr);
    if (report.html.size() <= most_bytes) return report;
  }
  const auto wanted = evidence_in(std::get<Result>(results.at("report")), run.loaded());
  for (std::int64_t room = std::min({kMostExcerptEvents, most_events, events / 2});; room /= 2) {
    const timeline::Excerpt excerpt =
        timeline::choose_excerpt(timeline, shown.outline().hosts, room, wanted);
    report.html = page_with(run, shown, filters, results, &excerpt);
    if (report.html.size() > most_bytes && room > kFewestExcerptEvents) continue;
    report.warnings.push_back(
        {"timeline-cut",
         fmt::format(
             "To keep the file small, its timeline is cut to {}. `opscope serve` shows all {}.",
             excerpt.steps.empty() ? "a short stretch"
                                   : count_of(std::ssize(excerpt.steps), "typical step"),
             count_of(events, "event"))});
    return report;
  }
}

}  // namespace opscope::server
