#pragma once

#include <filesystem>
#include <string>
#include <vector>

#include "model/profile.h"

namespace opscope {

// A fresh folder that is removed with this object.
class TestFolder {
 public:
  TestFolder();
  TestFolder(const TestFolder&) = delete;
  TestFolder& operator=(const TestFolder&) = delete;
  ~TestFolder();

  std::string path() const { return root_.string(); }
  // Makes the folders above it too, and returns its whole path.
  std::string write(const std::string& name, std::string_view content) const;

 private:
  std::filesystem::path root_;
};

// The derived profile that a file with this content gives, details and all.
Profile open_content(std::string_view content);
// The message with which it is refused; empty if it opens.
std::string refusal_of(std::string_view content);

// Zero when there is no such warning.
std::int64_t count_of_warning(const std::vector<Warning>& warnings, std::string_view id);

// Protobuf fields, to build messages from.
std::string number_field(int field, std::uint64_t value);
std::string message_field(int field, std::string_view content);

}  // namespace opscope
