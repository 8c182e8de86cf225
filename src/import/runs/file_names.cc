#include "import/runs/file_names.h"

#include <re2/re2.h>

#include <algorithm>
#include <ctime>

#include "base/text/text.h"
#include "base/text/unicode.h"

namespace opscope {

std::string_view name_in(std::string_view path) { return after_last(path, "/"); }

std::string_view folder_of(std::string_view path) {
  return path.substr(0, path.size() - std::min(name_in(path).size() + 1, path.size()));
}

bool is_capture_folder(std::string_view folder) {
  return folder_of(folder).ends_with("plugins/profile");
}

std::string host_in_name(std::string_view path) {
  static const RE2 kName(
      R"((.+?)(?:\.xplane\.pb|\.\d{10,}\.pt\.trace\.json|\.trace\.json)(?:\.gz|\.zst)?)");
  std::string host;
  const bool found = RE2::FullMatch(name_in(path), kName, &host) && !host.ends_with(".pt");
  return found ? to_valid_utf8(host) : "";
}

std::optional<std::int64_t> rank_in_name(std::string_view name) {
  static const RE2 kRank(R"((?i)(?:^|[^a-z])rank[-_=]?(\d{1,9})(?:$|\D))");
  static const RE2 kWorker(R"((?i)(?:^|[^a-z])worker[-_=]?(\d{1,9})(?:$|\D))");
  std::int64_t rank = 0;
  // A host is often called worker-0.
  const bool found =
      RE2::PartialMatch(name, kRank, &rank) || RE2::PartialMatch(name, kWorker, &rank);
  return found ? std::optional(rank) : std::nullopt;
}

std::optional<std::int64_t> date_in_name(std::string_view path) {
  constexpr std::int64_t kNanosPerSecond = 1'000'000'000;
  static const RE2 kDate(R"((2[01]\d\d)[-_](\d\d)[-_](\d\d)_(\d\d)[-_](\d\d)[-_](\d\d))");
  static const RE2 kEpoch(
      R"((?:tfevents\.([12]\d{9})\.|\.([12]\d{9,18})\.(?:pt\.trace|snapshot)))");
  if (std::string events, torch; RE2::PartialMatch(name_in(path), kEpoch, &events, &torch)) {
    constexpr size_t kDigitsInNanos = 19;
    std::string digits = events + torch;
    digits.resize(kDigitsInNanos, '0');
    return parse_number<std::int64_t>(digits);
  }
  for (const std::string_view part : {name_in(path), name_in(folder_of(path))}) {
    std::tm date{.tm_isdst = -1};
    if (RE2::PartialMatch(part, kDate, &date.tm_year, &date.tm_mon, &date.tm_mday, &date.tm_hour,
                          &date.tm_min, &date.tm_sec)) {
      date.tm_year -= 1900;
      date.tm_mon -= 1;
      return std::int64_t{std::mktime(&date)} * kNanosPerSecond;
    }
  }
  return std::nullopt;
}

}  // namespace opscope
