#include "session/cluster/task.h"

#include <algorithm>
#include <array>
#include <bit>

#include "base/io/checksum.h"
#include "base/version.h"
#include "features/diff/diff.h"
#include "session/analyse.h"

namespace opscope {

// A worker finds the content itself.
template <>
struct FieldsOf<Source> {
  static auto of(Source& source) { return std::tie(source.path, source.status); }
};

namespace {

struct Task {
  std::string analysis;
  Request request;
  FileSequence numbers;
  std::vector<RunFile> files;
};

using Checksum = std::array<char, sizeof(std::uint32_t)>;

Checksum checksum_of_packed(std::string_view bytes) {
  return std::bit_cast<Checksum>(crc32c(bytes));
}

void check_same_build(Packer& packer) {
  std::string ours = fmt::format("{} ({})", version(), source_digest());
  std::string theirs = ours;
  packer.carry(theirs);
  if (theirs != ours) {
    throw Error("it is for opscope {}, and this is {}. Install the same build everywhere.", theirs,
                ours);
  }
}

Task read_task(std::string_view packed) {
  try {
    Packer packer(packed);
    // First, as another build may seal it in another way.
    check_same_build(packer);
    unsealed(packed);
    Task task;
    packer.carry(task);
    return task;
  } catch (const Error& error) {
    throw Error("cannot take the task: {}", error.what());
  }
}

void carry_summary(Packer& packer, const Needs& needs, Summary& summary) {
  packer.carry(summary.outcome);
  if (std::ranges::any_of(summary.outcome.files, &FileOutcome::visited)) {
    summary.facts.carry(packer, needs);
  }
}

}  // namespace

Needs needs_named(std::string_view question, const Options& options) {
  if (const Analysis* analysis = find_analysis(question)) return analysis->needs(options);
  if (question != "diff") throw Error("cannot take the task: it does not go with these files.");
  Needs needs = diff_needs();
  needs.push_back(fact_type<Inventory>());
  return needs;
}

std::string make_task(std::string_view question, const Request& request, const Run& run,
                      const FileSequence& files) {
  Task task{std::string(question), request, files};
  for (const std::uint32_t number : files) task.files.push_back(run.files[number]);
  Packer packer;
  check_same_build(packer);
  packer.carry(task);
  return sealed(std::move(packer).take());
}

std::string summarise(std::string_view packed_task, const std::vector<std::string>& places) {
  Task task = read_task(packed_task);
  if (places.size() != task.files.size() || places.size() != task.numbers.size()) {
    throw Error("cannot take the task: it does not go with these files.");
  }
  const Needs needs = needs_named(task.analysis, task.request.options);
  const ReadOptions options = read_options_for(needs);
  const auto read = [&](std::uint32_t number) {
    const auto at =
        static_cast<size_t>(std::ranges::find(task.numbers, number) - task.numbers.begin());
    RunFile file = task.files[at];
    try {
      file.source.status = file_status(places[at]);
    } catch (const Error& error) {
      throw Error("a worker cannot open {}: {}\nEvery worker must find it at the same path.",
                  places[at], error.what());
    }
    file.source.place = places[at];
    return read_profile(file, options);
  };
  Summary summary;
  summary.outcome =
      read_sequence(task.numbers, task.request.filter, read, [&](const Profile& profile) {
        summary.facts.merge(Facts::of(Selection(profile, task.request), needs));
      });
  Packer packer;
  carry_summary(packer, needs, summary);
  return sealed(std::move(packer).take());
}

Summary read_summary(std::string_view packed, const Needs& needs) {
  Packer packer(unsealed(packed));
  Summary summary;
  carry_summary(packer, needs, summary);
  if (!packer.is_at_end()) throw Error("it is too long.");
  return summary;
}

std::string sealed(std::string packed) {
  const Checksum checksum = checksum_of_packed(packed);
  packed.append(checksum.data(), checksum.size());
  return packed;
}

std::string_view unsealed(std::string_view packed) {
  const std::string_view content =
      packed.substr(0, packed.size() - std::min(packed.size(), sizeof(Checksum)));
  if (!std::ranges::equal(packed.substr(content.size()), checksum_of_packed(content))) {
    throw Error("it is cut short, or was changed on its way.");
  }
  return content;
}

}  // namespace opscope
