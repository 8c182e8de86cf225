// The files of a machine that doctor looks at, and its profiler servers' replies.

#include <algorithm>
#include <filesystem>
#include <fstream>

#include "app/doctor/doctor.h"
#include "app/doctor/shared_object.h"
#include "app/record/profiler_service.h"
#include "base/io/scratch_folder.h"
#include "base/text/text.h"
#include "fuzz/target.h"

namespace opscope::fuzz {
namespace {

bool stays_below(std::string_view path) {
  return !path.starts_with('/') && !contains(path, "..") && !contains(path, {"\0", 1});
}

// Each line is PATH=CONTENT, or PATH=>TARGET for a link. What cannot be made is left out.
void lay_out_machine(std::string_view input, const std::filesystem::path& root) {
  std::vector<std::pair<std::filesystem::path, std::string_view>> links;
  std::error_code left_out;
  for (const std::string_view line : split(input, "\n")) {
    const std::string_view name = before_first(line, "=");
    if (!stays_below(name)) continue;
    const std::filesystem::path path = root / name;
    std::filesystem::create_directories(path.parent_path(), left_out);
    if (left_out) continue;
    const std::string_view content = line.substr(std::min(name.size() + 1, line.size()));
    if (content.starts_with('>')) {
      links.emplace_back(path, content.substr(1));
    } else {
      std::ofstream(path, std::ios::binary) << content;
    }
  }
  // Last, and each in a real folder, so that nothing is written through one.
  for (const auto& [path, target] : links) std::filesystem::create_symlink(target, path, left_out);
}

void fuzz_machine(std::string_view input, Choices& choices) {
  const ScratchFolder root;
  lay_out_machine(input, root.path());
  const SurveyOptions survey{
      .python = choices.among(std::array{"", "", "", "/opt/v/bin/python"}),
      .root = root.path(),
      .search_path = choices.among(std::array{"", "/usr/local/cuda/lib64", R"(C:\v\Library\bin)"})};
  attempt([&] { render(run_doctor({.machine = survey}), choices); });
}

// The two short binary formats that come from other programs.
void fuzz_replies_and_libraries(std::string_view input, Choices& /*choices*/) {
  attempt([&] { has_events(decode_profile_reply(input).xspace); });
  read_shared_object(input, "/usr/lib");
}

}  // namespace

std::span<const Target> machine_targets() {
  static constexpr Target kTargets[] = {{"machine", fuzz_machine},
                                        {"replies_and_libraries", fuzz_replies_and_libraries}};
  return kTargets;
}

}  // namespace opscope::fuzz
