#include "app/cli/python/child.h"

#include <fmt/format.h>

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <list>

#include "app/cli/analysis_command.h"
#include "app/cli/arguments.h"
#include "app/cli/console.h"
#include "app/cli/html_flag.h"
#include "app/cli/open_runs.h"
#include "app/cli/python/packed_table.h"
#include "app/server/catalog.h"
#include "app/server/html_report.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/io/machine.h"
#include "base/io/parent.h"
#include "base/parallel/parallel.h"
#include "base/text/text.h"
#include "base/text/units.h"
#include "result/html.h"
#include "result/render.h"
#include "session/registry.h"

namespace opscope {
namespace {

using RequestWords = std::vector<std::string>;

// The parent needs memory too, for its model and its DataFrames.
constexpr std::uint64_t kMemoryPerHeldByte = 2;
// Jupyter's sockets and Colab's cells are sluggish past 10 MB, and a notebook keeps every output.
constexpr size_t kMostNotebookPageBytes = 6'000'000;

struct Reply {
  std::map<std::string, std::string> fields;
  Result notes;  // Findings and warnings.
  std::list<PackedTable> tables;
};

void send_reply(Reply& reply, const ParentChannel& channel) {
  StringOutput head;
  JsonWriter json(head);
  json.begin_object();
  for (const auto& [name, text] : reply.fields) json.key(name).string(text);
  write_json(reply.notes, json.key("notes"));
  json.key("tables").begin_array();
  for (PackedTable& table : reply.tables) table.describe(json);
  json.end_array().end_object().flush();
  channel.send(head.text());
  for (PackedTable& table : reply.tables) table.send(channel);
}

void limit_threads(const Options& given) {
  set_thread_limit(static_cast<int>(kThreads.in(given).value_or(0)));
}

Invocation invocation_of(RequestWords words) {
  Invocation invocation = parse_arguments(std::move(words));
  if (invocation.command == nullptr) throw Error(invocation.text);
  limit_threads(invocation.given);
  return invocation;
}

void add_renderings(Result& result, std::optional<size_t> top, Reply& reply) {
  StringOutput text;
  write_text(result, {.width = 100, .top = top}, text);
  reply.fields["text"] = text.text();
  reply.fields["html"] = html_fragment(result, top);
  reply.notes = {.findings = std::move(result.findings), .warnings = std::move(result.warnings)};
}

// Unlike the command, this never holds the rows as cells: there may be millions.
Reply reply_to_query(const Options& given, const OpenRuns& held) {
  const std::optional<size_t> top = kTop.in(given);
  Reply reply;
  const SqlLimits limits{.rows = kDefaultTextRows,
                         .sink = &reply.tables.emplace_back(top.value_or(SIZE_MAX))};
  Result result = run_sql(held.choose(given.at("path"), value_of(given, "run")), given.at("query"),
                          Filter::of(given), limits);
  if (given.contains("table")) result.table(given.at("table"));
  if (const auto cut = std::ranges::find(result.warnings, "rows-left-out", &Warning::id);
      cut != result.warnings.end()) {
    result.layout.emplace_back(
        Paragraph{"… and " + count_of(cut->count, "more row"), Paragraph::Style::kQuiet});
    result.warnings.erase(cut);
  }
  add_renderings(result, std::nullopt, reply);
  return reply;
}

// The tables of an analysis, with no rows.
Reply reply_with_schemas(const std::string& command) {
  Reply reply;
  const Analysis* analysis = find_analysis(command);
  if (analysis == nullptr) return reply;
  for (const TableSchema& schema : analysis->tables) reply.tables.emplace_back(0).begin(schema);
  return reply;
}

class PythonChild {
 public:
  // The parent's working folder, a verb, and its arguments.
  Reply reply_to(const RequestWords& request) {
    std::error_code gone;
    std::filesystem::current_path(request.at(0), gone);
    const std::string& verb = request.at(1);
    const RequestWords rest(request.begin() + 2, request.end());
    if (verb == "open") return open(rest);
    if (verb == "run") return run(invocation_of(rest));
    if (verb == "page") return page(invocation_of(rest).given);
    if (verb == "schemas") return reply_with_schemas(rest.at(0));
    if (verb != "close") throw Error("this program and the Python package differ in version.");
    for (const std::string& key : rest) runs_.close(key);
    return {};
  }

 private:
  // A key, a path, and then names and values.
  Reply open(const RequestWords& words) {
    Options given;
    for (size_t i = 2; i + 1 < words.size(); i += 2) given[words[i]] = words[i + 1];
    limit_threads(given);
    const std::optional<std::uint64_t> cache_mb =
        Option{"cache-mb", "", "", CountValue{0}}.in(given);
    const ChosenRun* run =
        runs_.open(words.at(0), words.at(1), value_of(given, "run"),
                   cache_mb ? *cache_mb << 20 : usable_memory_bytes() / kMemoryPerHeldByte);
    if (run == nullptr) return {};
    Reply reply{.fields = {{"run", run->run.name}, {"version", server::version_of(run->run)}},
                .notes = {.warnings = run->warnings}};
    if (run->loaded != nullptr) {
      std::ranges::copy(run->loaded->warnings(), std::back_inserter(reply.notes.warnings));
    }
    return reply;
  }

  Reply run(const Invocation& invocation) const {
    const Options& given = invocation.given;
    if (invocation.command->name == "sql") return reply_to_query(given, runs_);
    Answer answer = invocation.command->answer(given, runs_);
    if (answer.text) throw Error("these options give no tables, so Python cannot take them.");
    if (answer.status == ExitStatus::kUnusable) throw Error(answer.message);

    const std::optional<size_t> top = kTop.in(given);
    Result& result = answer.result;
    if (given.contains("table")) result.keep_only(given.at("table"));
    Reply reply;
    if (answer.status == ExitStatus::kGateFailed) reply.fields["gate"] = answer.message;
    for (const Table& table : result.tables) {
      reply.tables.emplace_back(top.value_or(SIZE_MAX)).fill_from(table);
    }
    add_renderings(result, top, reply);
    return reply;
  }

  Reply page(const Options& given) const {
    const Filter filter = Filter::of(given);
    const server::OpenRun* held = run_for_page(given, runs_);
    std::optional<server::OpenRun> part;
    if (held == nullptr) {
      const ChosenRun chosen = runs_.choose(given.at("path"), value_of(given, "run"));
      if (filter.hosts.empty() && filter.ranks.empty() && chosen.run.participants() > 1) {
        throw Error("this run is not held in memory.\nPick what to show with hosts= or ranks=.");
      }
      held = &part.emplace(chosen.alone(filter), false, nullptr, filter);
    }
    server::HtmlReport report = server::make_html_report(*held, given, kMostNotebookPageBytes);
    return {.fields = {{"html", std::move(report.html)}},
            .notes = {.warnings = std::move(report.warnings)}};
  }

  OpenRuns runs_;
};

Reply reply_or_error(PythonChild& child, std::string_view message) {
  const auto failure = [](std::string text) {
    return Reply{.fields = {{"error", std::move(text)}}};
  };
  try {
    const std::vector<std::string_view> words = split(message, {"\0", 1});
    return child.reply_to({words.begin(), words.end()});
  } catch (const Error& error) {
    return failure(error.what());
  } catch (const std::bad_alloc&) {
    return failure("out of memory.\nTry cache_mb=0 in load(), or hosts= or ranks=.");
  } catch (const std::exception& error) {
    return failure(fmt::format("internal error: {}\nPlease report it.", error.what()));
  }
}

}  // namespace

ExitStatus answer_python() {
  when_parent_ends([] { std::_Exit(0); });
  exit_cleanly_if_mapping_breaks();
  const ParentChannel channel;
  PythonChild child;
  while (const std::optional<std::string> message = channel.receive()) {
    Reply reply = reply_or_error(child, *message);
    send_reply(reply, channel);
  }
  // Freeing the runs would only keep the parent waiting.
  std::_Exit(0);
}

}  // namespace opscope
