#pragma once

#include <compare>
#include <span>
#include <string>
#include <string_view>
#include <vector>

namespace opscope {

// Dotted numbers, where a missing one counts as 0. It may be unknown, and is then the least.
class Version {
 public:
  Version() = default;
  // Reads the leading numbers: "2.10.0rc1+cu118" is 2.10.0.
  Version(std::string_view text);                                 // NOLINT(*-explicit-constructor)
  Version(const char* text) : Version(std::string_view(text)) {}  // NOLINT(*-explicit-constructor)

  bool known() const { return !parts_.empty(); }
  bool has_minor() const { return parts_.size() > 1; }
  int part(std::size_t index) const { return index < parts_.size() ? parts_[index] : 0; }
  int major() const { return part(0); }
  int minor() const { return part(1); }
  Version series() const;  // Major and minor alone.
  const std::string& text() const { return text_; }

  std::strong_ordering operator<=>(const Version& other) const;
  bool operator==(const Version& other) const { return std::is_eq(*this <=> other); }

 private:
  std::vector<int> parts_;
  std::string text_;
};

// Each row of such a table holds from its key until the next row's.
struct VersionRow {
  const char* key;
  const char* value;
};

// Unknown before the first row.
Version row_in_force(std::span<const VersionRow> rows, const Version& version);

}  // namespace opscope
