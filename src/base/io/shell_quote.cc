// Apart from text.cc, which the helper programs compile with no library.

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {

std::string shell_quote(std::string_view text) {
  const auto is_plain = [](char c) { return is_word(c) || contains("./-:,=+@%", {&c, 1}); };
  // zsh replaces "=name" with that program's path.
  if (!text.empty() && text.front() != '=' && std::ranges::all_of(text, is_plain)) {
    return std::string(text);
  }
  if (printable(text) == text) return "'" + replace_all(text, "'", R"('\'')") + "'";
  // What cannot be shown as it is must still mean the same when it is pasted.
  std::string word = "$'";
  for (const char c : text) {
    word +=
        is_plain(c) ? std::string(1, c) : fmt::format("\\{:03o}", static_cast<unsigned char>(c));
  }
  return word + "'";
}

}  // namespace opscope
