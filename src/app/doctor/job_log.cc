#include "app/doctor/job_log.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include <algorithm>
#include <deque>
#include <map>

#include "app/doctor/log_rules.h"
#include "base/text/text.h"
#include "base/text/unicode.h"
#include "base/text/units.h"

namespace opscope {
namespace {

struct Sighting {
  const LogRule* rule = nullptr;
  std::int64_t line = 0;
  std::string text;
  std::string group;
};

struct TopicLines {
  std::map<LogRule::Role, Sighting> first;
  std::int64_t count = 0;
};

// Without the time and the source file, which come before the message.
std::string message_in(std::string_view line) {
  static const RE2 kPrefix(R"(^.{0,200}?\.(?:cc|cpp|py):\d+\] *)", RE2::Latin1);
  constexpr int kWidest = 300;
  std::string message(trim(line));
  RE2::Replace(&message, kPrefix, "");
  return elide(printable(to_valid_utf8(message)), kWidest);
}

class LogReader {
 public:
  LogReader() : any_rule_(all_patterns(), RE2::Latin1) {
    for (const LogRule& rule : log_rules()) patterns_.emplace_back(rule.pattern, RE2::Latin1);
  }

  void read(std::string_view line) {
    ++lines_;
    if (!RE2::PartialMatch(line, any_rule_)) return;
    for (std::size_t i = 0; i < patterns_.size(); ++i) {
      std::string group;
      const bool matches = patterns_[i].NumberOfCapturingGroups() > 0
                               ? RE2::PartialMatch(line, patterns_[i], &group)
                               : RE2::PartialMatch(line, patterns_[i]);
      if (!matches) continue;
      const LogRule& rule = log_rules()[i];
      TopicLines& topic = topics_[rule.topic];
      if (!rule.id.empty()) ++topic.count;
      if (!topic.first.contains(rule.role)) {
        topic.first[rule.role] = {&rule, lines_, message_in(line), to_valid_utf8(group)};
      }
      return;
    }
  }

  LogDiagnosis diagnosis() const {
    std::map<std::int64_t, Finding> by_line;
    for (const auto& [topic, lines] : topics_) {
      if (const Sighting* sighting = decisive(lines)) {
        by_line[sighting->line] = finding_for(*sighting, lines);
      }
    }
    LogDiagnosis diagnosis{.lines = lines_};
    for (const auto& [line, finding] : by_line) diagnosis.findings.push_back(finding);
    return diagnosis;
  }

 private:
  static std::string all_patterns() {
    std::vector<std::string> patterns;
    for (const LogRule& rule : log_rules()) patterns.emplace_back(rule.pattern);
    return join(patterns, "|");
  }

  static const Sighting* decisive(const TopicLines& lines) {
    using enum LogRule::Role;
    for (const LogRule::Role role : {kCause, kEcho, kDoubt}) {
      if (role != kCause && lines.first.contains(kAllClear) && !fails_after_all(lines)) break;
      if (const auto found = lines.first.find(role); found != lines.first.end()) {
        return &found->second;
      }
    }
    return nullptr;
  }

  // A library that was opened can still fail, which an echo after that shows.
  static bool fails_after_all(const TopicLines& lines) {
    const auto echo = lines.first.find(LogRule::Role::kEcho);
    return echo != lines.first.end() &&
           echo->second.line > lines.first.at(LogRule::Role::kAllClear).line;
  }

  static Finding finding_for(const Sighting& sighting, const TopicLines& lines) {
    const LogRule& rule = *sighting.rule;
    Finding finding{
        .id = std::string(rule.id),
        .severity = rule.role == LogRule::Role::kDoubt ? Severity::kLow : Severity::kHigh,
        .subject = sighting.group.empty() ? fmt::format("line {}", sighting.line) : sighting.group,
        .title = replace_all(rule.title, "{}", sighting.group),
        .fix = std::string(rule.fix)};
    // The line before a failed fallback has the name that was really wanted.
    std::int64_t shown = 1;
    for (const auto& [role, earlier] : lines.first) {
      if (earlier.line < sighting.line && earlier.rule->id.starts_with("cupti") &&
          !earlier.group.empty() && rule.id == "cupti-not-found") {
        finding.subject = earlier.group;
        finding.evidence.push_back({fmt::format("Line {}: {}", earlier.line, earlier.text)});
        ++shown;
      }
    }
    finding.evidence.push_back({fmt::format("Line {}: {}", sighting.line, sighting.text)});
    if (lines.count > shown) {
      finding.evidence.push_back({fmt::format("Left out as its repeats and echoes: {}.",
                                              count_of(lines.count - shown, "line"))});
    }
    return finding;
  }

  RE2 any_rule_;
  std::deque<RE2> patterns_;
  std::map<LogRule::Topic, TopicLines> topics_;
  std::int64_t lines_ = 0;
};

}  // namespace

LogDiagnosis explain_log(Stream& log) {
  // A progress bar makes one line of a whole epoch, and an error then stands at its end.
  constexpr std::size_t kBlockBytes = 1 << 16;
  LogReader reader;
  std::string block(kBlockBytes, '\0');
  std::string rest;
  while (const std::size_t size = log.read(block)) {
    rest.append(block, 0, size);
    std::size_t start = 0;
    for (std::size_t end = 0; (end = rest.find('\n', start)) != std::string::npos;
         start = end + 1) {
      reader.read(std::string_view(rest).substr(start, end - start));
    }
    rest.erase(0, std::max(start, rest.size() - std::min(rest.size(), kBlockBytes)));
  }
  if (!rest.empty()) reader.read(rest);
  return reader.diagnosis();
}

}  // namespace opscope
