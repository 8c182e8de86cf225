#include "support/test_files.h"

#include <cstdlib>
#include <fstream>
#include <protozero/pbf_writer.hpp>

#include "base/error.h"
#include "session/chosen_run.h"
#include "session/load.h"

namespace opscope {

TestFolder::TestFolder() {
  std::string pattern = (std::filesystem::temp_directory_path() / "opscope-XXXXXX").string();
  if (mkdtemp(pattern.data()) == nullptr) throw std::runtime_error("no temporary folder");
  root_ = pattern;
}

TestFolder::~TestFolder() {
  std::error_code ignored;
  std::filesystem::remove_all(root_, ignored);
}

std::string TestFolder::write(const std::string& name, std::string_view content) const {
  const std::filesystem::path file = root_ / name;
  std::filesystem::create_directories(file.parent_path());
  std::ofstream(file, std::ios::binary) << content;
  return file.string();
}

Profile open_content(std::string_view content) {
  const TestFolder folder;
  const ChosenRun chosen = choose_run(folder.write("profile", content));
  return std::move(
      load_profiles(chosen.run, {}, {.details = true, .must_own = true}).profiles.front());
}

std::string refusal_of(std::string_view content) {
  try {
    open_content(content);
    return "";
  } catch (const Error& error) {
    return error.what();
  }
}

std::int64_t count_of_warning(const std::vector<Warning>& warnings, std::string_view id) {
  std::int64_t count = 0;
  for (const Warning& warning : warnings) count += warning.id == id ? warning.count : 0;
  return count;
}

std::string number_field(int field, std::uint64_t value) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_uint64(field, value);
  return bytes;
}

std::string message_field(int field, std::string_view content) {
  std::string bytes;
  protozero::pbf_writer(bytes).add_bytes(field, content.data(), content.size());
  return bytes;
}

}  // namespace opscope
