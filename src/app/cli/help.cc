#include "app/cli/help.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace opscope {
namespace {

std::string help_row(std::string_view term, std::string_view meaning) {
  constexpr size_t kTermWidth = 28;
  if (term.size() < kTermWidth) return fmt::format("  {:<{}}{}\n", term, kTermWidth, meaning);
  return fmt::format("  {}\n{}", term, help_row("", meaning));
}

std::string help_row(const Flag& flag) {
  const OptionSpec& spec = flag.spec;
  std::string term = (flag.alias.empty() ? "--" : flag.alias + ",--") + spec.name;
  if (!spec.is_switch())
    term += " " + (spec.choices.empty() ? spec.placeholder : join(spec.choices, "|"));
  return help_row(term,
                  spec.help + (spec.fallback.empty() ? "" : " (default: " + spec.fallback + ")"));
}

std::string start_of_options() { return "\nOptions:\n" + help_row("-h,--help", "Print this help"); }

}  // namespace

std::string help_of_program() {
  std::string text =
      "Says where the time and memory of a TensorFlow, JAX or PyTorch run go.\n"
      "Usage: opscope [OPTIONS] COMMAND\n" +
      start_of_options() + help_row("--version", "Print the version") + "\nCommands:\n";
  for (const Command& command : commands()) {
    if (!command.is_internal) text += help_row(command.name, command.summary);
  }
  return text +
         "\n`opscope PATH` is short for `opscope report PATH`. Each command has its own --help.\n";
}

std::string help_of(const Command& command) {
  std::string text = fmt::format("{}\nUsage: opscope {} [OPTIONS]", command.summary, command.name);
  std::string positionals;
  for (const Flag& flag : command.positionals) {
    text += flag.required ? " " + flag.spec.placeholder : " [" + flag.spec.placeholder + "]";
    positionals += help_row(flag.spec.placeholder, flag.spec.help);
  }
  text += command.takes_program ? " -- PROGRAM...\n" : "\n";
  if (!positionals.empty()) text += "\nPositionals:\n" + positionals;
  std::vector<std::string> groups{"Options"};
  for (const Flag& flag : command.flags) {
    if (!flag.group.empty() && std::ranges::count(groups, flag.group) == 0)
      groups.push_back(flag.group);
  }
  for (const std::string& group : groups) {
    text += group == groups.front() ? start_of_options() : "\n" + group + ":\n";
    for (const Flag& flag : command.flags) {
      if (flag.group == group) text += help_row(flag);
    }
  }
  return command.footer.empty() ? text : text + "\n" + command.footer + "\n";
}

}  // namespace opscope
