// The only file that includes CLI11, which is slow to compile.

#include "app/cli/arguments.h"

#include <CLI/CLI.hpp>
#include <algorithm>
#include <filesystem>

#include "app/cli/help.h"
#include "base/error.h"
#include "base/io/file.h"
#include "base/text/text.h"
#include "base/version.h"

namespace opscope {
namespace {

using Declared = std::vector<std::pair<const Flag*, CLI::Option*>>;

CLI::Option* declare_flag(CLI::App& app, const Flag& flag) {
  const OptionSpec& spec = flag.spec;
  const std::string names = (flag.alias.empty() ? "--" : flag.alias + ",--") + spec.name;
  if (spec.is_switch()) return app.add_flag(names);
  return app.add_option(names)->expected(1)->multi_option_policy(CLI::MultiOptionPolicy::TakeLast);
}

Declared declare(CLI::App& app, const Command& command) {
  Declared declared;
  for (const Flag& flag : command.positionals) {
    // A positional's name must differ from every flag's, so its placeholder serves.
    CLI::Option* option = app.add_option(flag.spec.placeholder);
    declared.emplace_back(&flag, option->expected(1)->required(flag.required));
  }
  for (const Flag& flag : command.flags) {
    declared.emplace_back(&flag, declare_flag(app, flag)->required(flag.required));
  }
  return declared;
}

Options collect(const Declared& declared) {
  Options given;
  for (const auto& [flag, option] : declared) {
    const OptionSpec& spec = flag->spec;
    if (option->count() == 0) {
      if (!spec.fallback.empty()) given[spec.name] = spec.fallback;
      continue;
    }
    const std::string value = spec.is_switch() ? "" : option->results().back();
    if (value.empty() && flag->may_be_blank) continue;
    spec.check(value);
    given[spec.name] = value;
  }
  return given;
}

const Command* command_named(std::string_view name) {
  const auto found = std::ranges::find(commands(), name, &Command::name);
  return found == commands().end() ? nullptr : &*found;
}

// Makes the first word a command or a request for help.
void supply_command(std::vector<std::string>& words) {
  if (words.empty() || words.front() == "help") {
    if (!words.empty()) words.erase(words.begin());
    words.emplace_back("--help");
  }
  if (words.size() > 1 && equals_any(words[0], {"-h", "--help"}) &&
      command_named(words[1]) != nullptr) {
    std::swap(words[0], words[1]);
  }
  const std::string& first = words.front();
  if (command_named(first) != nullptr || equals_any(first, {"-h", "--help", "--version"})) return;
  std::error_code unreadable;
  if (words.size() > 1 && !first.starts_with('-') && !words[1].starts_with('-') &&
      !std::filesystem::exists(expand_home(first), unreadable)) {
    std::vector<std::string> names;
    for (const Command& command : commands()) {
      if (!command.is_internal) names.push_back(command.name);
    }
    throw Error("there is no command \"{}\". The commands are {}.", first, join(names, ", "));
  }
  words.insert(words.begin(), "report");
}

// A query from a file may start with a comment, which must not pass for a flag.
void shield_comments(std::vector<std::string>& words) {
  if (words.front() != "sql") return;
  for (std::string& word : words) {
    const auto gives_value = [&](const Flag& flag) {
      return word.starts_with("--" + flag.spec.name + "=");
    };
    if (word.starts_with("--") && contains(word, "\n") &&
        std::ranges::none_of(command_named("sql")->flags, gives_value)) {
      word.insert(0, 1, ' ');
    }
  }
}

// Moves the words after "--" out of `words`, joined by NUL, which none of them can hold.
std::string take_program(const Command& command, std::vector<std::string>& words) {
  const auto dashes = std::ranges::find(words, "--");
  const auto asks_for_help = [](const std::string& word) {
    return word == "-h" || word == "--help";
  };
  if (std::any_of(words.begin(), dashes, asks_for_help)) return "";
  if (words.end() - dashes < 2) {
    throw Error("{0} needs a program after --, as in:\n  opscope {0} -o logs -- python train.py",
                command.name);
  }
  std::string program = join({dashes + 1, words.end()}, {"\0", 1});
  words.erase(dashes, words.end());
  return program;
}

}  // namespace

Invocation parse_arguments(std::vector<std::string> words) {
  supply_command(words);
  shield_comments(words);
  Invocation invocation{.command = command_named(words.front())};
  if (invocation.command == nullptr) {
    return {.text = words.front() == "--version" ? fmt::format("opscope {}\n", version())
                                                 : help_of_program()};
  }
  const Command& command = *invocation.command;
  words.erase(words.begin());
  CLI::App app;
  const Declared declared = declare(app, command);
  const std::string program = command.takes_program ? take_program(command, words) : "";
  std::ranges::reverse(words);
  try {
    app.parse(words);
  } catch (const CLI::CallForHelp&) {
    return {.text = help_of(command)};
  } catch (const CLI::ParseError& error) {
    throw Error("{}.\nSee `opscope {} --help`.", error.what(), command.name);
  }
  invocation.given = collect(declared);
  if (command.takes_program) invocation.given["--"] = program;
  return invocation;
}

}  // namespace opscope
