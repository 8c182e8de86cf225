#include "app/cli/python/methods.h"

#include <fmt/format.h>

#include "app/cli/analysis_command.h"
#include "base/text/text.h"
#include "session/registry.h"

namespace opscope {
namespace {

constexpr std::string_view kModuleHead =
    R"py("""A method for each analysis. `make reference` writes this file from their declarations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from ._options import Options, PathLike, yes_or_no
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Analyses(ABC):
    @abstractmethod
    def _ask(self, command: str, options: Mapping[str, Any]) -> Result: ...
)py";

// `Options` has the flags of every analysis, and load() the cluster. A switch changes what is
// printed.
bool is_own_keyword(const OptionSpec& spec) {
  static const Command kPlain = analysis_command({});
  const auto is_it = [&](const Flag& flag) { return flag.spec.name == spec.name; };
  return std::ranges::none_of(kPlain.flags, is_it) && spec.name != "cluster" && !spec.is_switch();
}

std::string python_method(const Command& command) {
  std::string parameters;
  std::string arguments;
  std::string help;
  for (const Flag& flag : command.flags) {
    const OptionSpec& spec = flag.spec;
    if (!is_own_keyword(spec)) continue;
    const std::string name = replace_all(spec.name, "-", "_");
    const bool is_yes_no = spec.python_type == YesNoValue::kPython;
    const std::string type = spec.choices.empty() || is_yes_no
                                 ? spec.python_type
                                 : "Literal['" + join(spec.choices, "', '") + "']";
    parameters += fmt::format("{}: {} | None = None, ", name, type);
    arguments += fmt::format(", {}={}", name, is_yes_no ? "yes_or_no(" + name + ")" : name);
    help += fmt::format("\n        {}: {}.", name, spec.help);
  }
  return fmt::format(R"py(
    def {0}(self, {1}**options: Unpack[Options]) -> Result:
        """{2}{3}"""
        return self._ask("{0}", dict(options{4}))
)py",
                     command.name, parameters.empty() ? "" : "*, " + parameters, command.summary,
                     help.empty() ? "" : "\n" + help + "\n", arguments);
}

}  // namespace

std::string python_methods() {
  std::string text(kModuleHead);
  for (const Command& command : commands()) {
    if (find_analysis(command.name) != nullptr) text += python_method(command);
  }
  return text;
}

}  // namespace opscope
