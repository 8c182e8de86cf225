#include "app/doctor/version.h"

#include <fmt/format.h>

#include <algorithm>

#include "base/text/text.h"

namespace opscope {

Version::Version(std::string_view text) {
  for (const std::string_view piece : split(text, ".")) {
    const std::string_view digits = piece.substr(0, piece.find_first_not_of("0123456789"));
    const std::optional<int> number = parse_number<int>(digits);
    if (!number) break;
    parts_.push_back(*number);
    text_.append(text_.empty() ? "" : ".").append(digits);
    if (digits.size() < piece.size()) break;
  }
}

Version Version::series() const {
  return {has_minor() ? fmt::format("{}.{}", major(), minor()) : text_};
}

std::strong_ordering Version::operator<=>(const Version& other) const {
  for (std::size_t i = 0; i < std::max(parts_.size(), other.parts_.size()); ++i) {
    if (part(i) != other.part(i)) return part(i) <=> other.part(i);
  }
  return std::strong_ordering::equal;
}

Version row_in_force(std::span<const VersionRow> rows, const Version& version) {
  Version found;
  for (const auto& [from, value] : rows) {
    if (version >= from) found = value;
  }
  return found;
}

}  // namespace opscope
