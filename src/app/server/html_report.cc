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

// By "ops" for the defaults, and by "ops&by=type" for each other choice of one option.
using Results = std::map<std::string, std::variant<Result, std::string>>;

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
std::vector<std::pair<std::string, std::string>> presets_in(const Results::mapped_type& outcome) {
  constexpr size_t kMostPresets = 4;
  std::vector<std::pair<std::string, std::string>> options;
  const auto* result = std::get_if<Result>(&outcome);
  for (size_t i = 0; result != nullptr && i < std::min(result->presets.size(), kMostPresets); ++i) {
    const auto& option = *result->presets[i].second.begin();
    if (!option.second.empty()) options.emplace_back(option);
  }
  return options;
}

// Those of the tables that the file holds.
std::set<std::string> links_in(const Results& results) {
  std::set<std::string> names;
  for (const auto& [key, outcome] : results) {
    const auto* result = std::get_if<Result>(&outcome);
    for (size_t i = 0; result != nullptr && i < result->tables.size(); ++i) {
      const RowLink* link = link_of_table(result->tables[i].schema.name, by_in(key));
      if (link != nullptr && !result->tables[i].rows.empty()) names.insert(link->name);
    }
  }
  return names;
}

Results compute_results(const LoadedRun& run, const Options& filters) {
  Results results;
  const auto add = [&](const std::string& key, const Analysis& analysis, const Options& options) {
    try {
      Result result = run.analyse(analysis, make_request(analysis, options));
      if (filters.contains("match")) leave_out_findings(result);
      results[key] = std::move(result);
    } catch (const Error& error) {
      // An analysis may need an option that has no default; its page then says so.
      if (analysis.name == "report") throw;
      results[key] = error.what();
    }
  };
  for (const Analysis& analysis : analyses()) {
    if ((!analysis.uses_match && filters.contains("match")) ||
        (analysis.names_all_work && (filters.contains("match") || filters.contains("devices")))) {
      results[analysis.name] = "This file leaves it out, as it would show what the filters hide.";
      continue;
    }
    add(analysis.name, analysis, filters);
    for (const auto& [name, value] : presets_in(results[analysis.name])) {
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
  return results;
}

std::string results_json(const Results& results, size_t most_rows, bool& is_cut) {
  return json_text([&](JsonWriter& json) {
    json.begin_object();
    for (const auto& [key, outcome] : results) {
      json.key(key);
      if (const auto* message = std::get_if<std::string>(&outcome)) {
        json.string(*message);
        continue;
      }
      Result result = std::get<Result>(outcome);
      for (Table& table : result.tables) {
        if (table.rows.size() <= most_rows) continue;
        result.warnings.push_back(
            {"table-cut", fmt::format("To stay small, this file holds only the first {} of the {} "
                                      "rows of {}. opscope serve shows all.",
                                      format_count(static_cast<std::int64_t>(most_rows)),
                                      format_count(std::ssize(table.rows)), table.schema.name)});
        table.rows.resize(most_rows);
        is_cut = true;
      }
      write_page_result(result, by_in(key), json);
    }
    json.end_object();
  });
}

// Tables may take a third of the file, and Base64 adds a third to them.
std::string fitted_results(const Results& results, size_t most_bytes, HtmlReport& report) {
  for (size_t most_rows = size_t{1} << 20;; most_rows /= 4) {
    bool is_cut = false;
    std::string text = results_json(results, most_rows, is_cut);
    if (most_rows > kFewestRows && gzip(text).size() > most_bytes / 4) continue;
    if (is_cut) {
      report.warnings.push_back(
          {"table-cut", fmt::format("To keep the file small, its tables are cut to {}.",
                                    count_of(static_cast<std::int64_t>(most_rows), "row"))});
    }
    return text;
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
                      const std::string& results, const std::set<std::string>& links,
                      const timeline::Excerpt* excerpt) {
  return standalone_page(json_text([&](JsonWriter& json) {
    json.begin_object().key("run").string(run.loaded().run().run.name);
    json.key("filters").begin_object();
    for (const auto& [name, value] : filters) json.key(name).string(value);
    write_analyses(json.end_object().key("registry"));
    json.key("results").raw(results);
    write_run_outline(run.loaded(), false, json.key("outline"));
    write_embedded_timeline(run, shown, excerpt, {links, Filter::of(filters)},
                            json.key("timeline"));
    json.end_object();
  }));
}

}  // namespace

HtmlReport make_html_report(const OpenRun& run, const Options& given, size_t most_bytes) {
  HtmlReport report;
  const Options filters = filters_in(given);
  const Results results = compute_results(run.loaded(), filters);
  const std::string tables = fitted_results(results, most_bytes, report);
  const timeline::Timeline& timeline = run.timeline();
  const ShownPart shown(timeline, make_request(*find_analysis("report"), filters).filter);
  const std::int64_t events = shown.events();
  const auto most_events = static_cast<std::int64_t>(most_bytes / kLeastBytesPerEvent);
  if (events <= most_events) {
    report.html = page_with(run, shown, filters, tables, links_in(results), nullptr);
    if (report.html.size() <= most_bytes) return report;
  }
  const auto wanted = evidence_in(std::get<Result>(results.at("report")), run.loaded());
  for (std::int64_t room = std::min({kMostExcerptEvents, most_events, events / 2});; room /= 2) {
    const timeline::Excerpt excerpt =
        timeline::choose_excerpt(timeline, shown.outline().hosts, room, wanted);
    report.html = page_with(run, shown, filters, tables, links_in(results), &excerpt);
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
