#include "app/cli/completion_command.h"

#include <algorithm>

#include "app/cli/console.h"
#include "base/error.h"
#include "base/text/text.h"

namespace opscope {
namespace {

// `opscope complete` prints "files" or "words", and then a word on each line.
constexpr std::string_view kBashScript = R"sh(_opscope() {
  local lines word=${COMP_WORDS[COMP_CWORD]}
  mapfile -t lines < <("$1" complete -- "${COMP_WORDS[@]:1:COMP_CWORD}" 2>/dev/null)
  COMPREPLY=("${lines[@]:1}")
  if [[ ${lines[0]} == files ]]; then
    [[ $word == = ]] && word=
    compopt -o filenames -o default 2>/dev/null
    ((${#COMPREPLY[@]})) && mapfile -t -O ${#COMPREPLY[@]} COMPREPLY < <(compgen -f -- "$word")
  fi
  return 0
}
complete -F _opscope opscope
)sh";

constexpr std::string_view kZshScript = R"sh(#compdef opscope
_opscope() {
  local -a lines
  lines=("${(@f)$(${words[1]} complete -- "${(@)words[2,CURRENT]}" 2>/dev/null)}")
  (( $#lines > 1 )) && compadd -- "${(@)lines[2,-1]}"
  if [[ $lines[1] == files ]]; then
    compset -P '--*='
    _files
  fi
  return 0
}
if [[ $funcstack[1] == _opscope ]]; then _opscope "$@"; else compdef _opscope opscope; fi
)sh";

constexpr std::string_view kFishScript = R"sh(function __opscope_complete
    set -l words (commandline -opc)
    set -l word (commandline -ct)
    set -l lines ($words[1] complete -- $words[2..-1] "$word" 2>/dev/null)
    string join \n -- $lines[2..-1]
    if test "$lines[1]" = files
        set -l flag (string match -r -- '^--[^=]*=' "$word")
        for path in (__fish_complete_path (string replace -r -- '^--[^=]*=' '' "$word"))
            echo "$flag$path"
        end
    end
end
complete -c opscope -f -a '(__opscope_complete)'
)sh";

Completions values_for(const OptionSpec& spec) {
  const bool names_a_file = equals_any(spec.placeholder, {"PATH", "FILE", "DIR", "OUT", "EXE"});
  return {spec.choices, names_a_file};
}

const Flag* flag_with_value(const Command& command, std::string_view word) {
  for (const Flag& flag : command.flags) {
    const bool has_value = !flag.spec.placeholder.empty() || !flag.spec.choices.empty();
    const bool is_named = word == "--" + flag.spec.name || (!word.empty() && word == flag.alias);
    if (has_value && is_named) return &flag;
  }
  return nullptr;
}

Completions first_words(std::string_view typed) {
  if (typed.starts_with('-')) return {{"--help", "--version"}};
  Completions all{.files = !typed.empty()};
  for (const Command& command : commands()) {
    if (!command.is_internal) all.words.push_back(command.name);
  }
  return all;
}

Completions later_words(const std::vector<std::string>& before, std::string_view typed) {
  auto command = std::ranges::find(commands(), before.front(), &Command::name);
  if (command == commands().end())
    command = std::ranges::find(commands(), "report", &Command::name);
  if (std::ranges::count(before, "--") > 0) return {.files = true};
  if (const Flag* flag = flag_with_value(*command, before.back())) return values_for(flag->spec);
  if (const size_t equals = typed.find('='); equals != std::string_view::npos) {
    const Flag* flag = flag_with_value(*command, typed.substr(0, equals));
    if (flag == nullptr) return {};
    Completions values = values_for(flag->spec);
    for (std::string& value : values.words) value.insert(0, typed.substr(0, equals + 1));
    return values;
  }
  if (!typed.starts_with('-') && !command->positionals.empty()) {
    const std::vector<std::string>& choices = command->positionals.front().spec.choices;
    return {choices, choices.empty()};
  }
  Completions flags{{"--help"}};
  for (const Flag& flag : command->flags) flags.words.push_back("--" + flag.spec.name);
  return flags;
}

ExitStatus print_for_shell(std::string_view text) {
  print_text(text);
  return ExitStatus::kDone;
}

}  // namespace

Completions complete(std::vector<std::string> words) {
  // Bash cuts "--by=type" into three words.
  if (words.back() == "=") words.back().clear();
  std::erase(words, "=");
  const std::string typed = words.back();
  words.pop_back();
  Completions all = words.empty() ? first_words(typed) : later_words(words, typed);
  std::erase_if(all.words, [&](const std::string& word) { return !word.starts_with(typed); });
  return all;
}

Command completion_command() {
  return {.name = "completion",
          .summary = "A script that makes Tab complete commands and flags",
          .positionals = {{.spec = {"shell", "SHELL", "bash, zsh or fish", {"bash", "zsh", "fish"}},
                           .required = true}},
          .footer =
              "In ~/.bashrc:  eval \"$(opscope completion bash)\"\n"
              "In ~/.zshrc, after compinit:  eval \"$(opscope completion zsh)\"\n"
              "In ~/.config/fish/config.fish:  opscope completion fish | source",
          .run = [](const Options& given) {
            const std::string& shell = given.at("shell");
            if (shell == "bash") return print_for_shell(kBashScript);
            return print_for_shell(shell == "zsh" ? kZshScript : kFishScript);
          }};
}

Command complete_command() {
  return {.name = "complete",
          .summary = "What may follow these words",
          .run =
              [](const Options& given) {
                Completions all = complete(program_in(given));
                all.words.insert(all.words.begin(), all.files ? "files" : "words");
                return print_for_shell(join(all.words, "\n") + "\n");
              },
          .takes_program = true,
          .is_internal = true};
}

}  // namespace opscope
