#include "import/trace_json/repair.h"

#include <fmt/format.h>

#include <algorithm>
#include <charconv>

#include "base/text/text.h"
#include "base/text/unicode.h"
#include "import/json_parser.h"

namespace opscope::trace_json {
namespace {

using Outcome = Repairer::Outcome;

constexpr int kDeepestNesting = 200;

// How far past a stray quote to look for the real end of a string.
constexpr size_t kLongestBrokenString = 1 << 16;
constexpr size_t kLongestKey = 1 << 10;

bool is_number(std::string_view text) {
  const auto take = [&](std::string_view any_of) {
    if (text.empty() || any_of.find(text.front()) == std::string_view::npos) return false;
    text.remove_prefix(1);
    return true;
  };
  const auto take_digits = [&] {
    const size_t before = text.size();
    while (!text.empty() && is_digit(text.front())) text.remove_prefix(1);
    return text.size() < before;
  };
  take("-");
  if (!take("0") && !take_digits()) return false;
  if (take(".") && !take_digits()) return false;
  if (take("eE")) {
    take("+-");
    if (!take_digits()) return false;
  }
  return text.empty();
}

// The UTF-16 unit of a leading "\uXXXX", or -1.
int escaped_unit(std::string_view text) {
  if (text.size() < 6 || !text.starts_with("\\u")) return -1;
  unsigned unit = 0;
  const char* const last = &text[5] + 1;
  return std::from_chars(&text[2], last, unit, 16).ptr == last ? static_cast<int>(unit) : -1;
}

// The length of the valid escape that `text` starts with, or 0.
size_t escape_length(std::string_view text) {
  if (text.size() >= 2 && std::string_view("\"\\/bfnrt").find(text[1]) != std::string_view::npos) {
    return 2;
  }
  const int unit = escaped_unit(text);
  if (unit < 0 || (unit & 0xFC00) == 0xDC00) return 0;
  if ((unit & 0xFC00) != 0xD800) return 6;
  const int second = escaped_unit(text.substr(6));
  return second >= 0 && (second & 0xFC00) == 0xDC00 ? 12 : 0;
}

bool has_only_valid_escapes(std::string_view text) {
  for (size_t at = text.find('\\'); at != std::string_view::npos; at = text.find('\\', at)) {
    const size_t length = escape_length(text.substr(at));
    if (length == 0) return false;
    at += length;
  }
  return true;
}

constexpr bool needs_care(char c) {
  return c == '"' || c == '\\' || static_cast<std::uint8_t>(c) < 0x20 ||
         static_cast<std::uint8_t>(c) > 0x7F;
}

}  // namespace

Outcome Repairer::copy_value(size_t& at, std::string& out) {
  at_ = at;
  repaired_ = false;
  const Outcome outcome = value(out, Place::kTop, 0);
  if (outcome == Outcome::kDone) at = at_;
  return outcome;
}

Outcome Repairer::copy_key(size_t& at, std::string& out) {
  at_ = at;
  repaired_ = false;
  if (text_[at_] != '"') return Outcome::kHopeless;
  const Outcome outcome = string(out, Place::kKey);
  if (outcome != Outcome::kDone) return outcome;
  if (skip_space(at_) == text_.size()) return Outcome::kNeedsMore;
  at = skip_space(at_) + 1;
  return outcome;
}

size_t Repairer::skip_space(size_t at) const {
  while (at < text_.size() && is_space(text_[at])) ++at;
  return at;
}

Outcome Repairer::value(std::string& out, Place place, int depth) {
  at_ = skip_space(at_);
  if (at_ == text_.size()) return Outcome::kNeedsMore;
  if (text_[at_] == '{' || text_[at_] == '[') return container(out, depth + 1);
  return text_[at_] == '"' ? string(out, place) : word(out);
}

Outcome Repairer::container(std::string& out, int depth) {
  if (depth > kDeepestNesting) return Outcome::kHopeless;
  const bool is_object = text_[at_] == '{';
  const char close = is_object ? '}' : ']';
  out += text_[at_++];
  for (bool is_first = true;; is_first = false) {
    int commas = 0;
    for (; (at_ = skip_space(at_)) < text_.size() && text_[at_] == ','; ++at_) ++commas;
    if (at_ == text_.size()) return Outcome::kNeedsMore;
    const bool closes = text_[at_] == close;
    const int commas_due = is_first || closes ? 0 : 1;
    if (commas < commas_due) return Outcome::kHopeless;
    if (commas > commas_due) repaired_ = true;
    if (closes) break;
    if (!is_first) out += ',';
    const Outcome outcome = is_object ? member(out, depth) : value(out, Place::kElement, depth);
    if (outcome != Outcome::kDone) return outcome;
  }
  out += text_[at_++];
  return Outcome::kDone;
}

Outcome Repairer::member(std::string& out, int depth) {
  if (text_[at_] != '"') return Outcome::kHopeless;
  if (const Outcome key = string(out, Place::kKey); key != Outcome::kDone) return key;
  at_ = skip_space(at_);
  if (at_ == text_.size()) return Outcome::kNeedsMore;
  out += text_[at_++];
  return value(out, Place::kMember, depth);
}

Outcome Repairer::string(std::string& out, Place place) {
  const size_t start = at_ + 1;
  size_t give_up = text_.size();
  for (size_t at = start; at < give_up; ++at) {
    if (text_[at] != '"' && text_[at] != '\\') continue;
    if (text_[at] == '\\') {
      ++at;
      continue;
    }
    const Outcome closes = closes_string(at + 1, place);
    if (closes == Outcome::kDone) {
      append_string(text_.substr(start, at - start), out);
      at_ = at + 1;
    }
    if (closes != Outcome::kHopeless || place == Place::kKey) return closes;
    give_up = std::min(give_up, at + kLongestBrokenString);
  }
  at_ = give_up;
  return give_up == text_.size() ? Outcome::kNeedsMore : Outcome::kHopeless;
}

// A quote ends its string only if what follows could follow a string.
Outcome Repairer::closes_string(size_t after_quote, Place place) const {
  const auto verdict = [](bool closes) { return closes ? Outcome::kDone : Outcome::kHopeless; };
  const Outcome at_end = is_whole_ ? Outcome::kDone : Outcome::kNeedsMore;
  const size_t next = skip_space(after_quote);
  if (next == text_.size()) return at_end;
  const char c = text_[next];
  if (place == Place::kKey) return verdict(c == ':');
  if (place == Place::kElement) return verdict(c == ',' || c == ']');
  if (c == ',') {
    const Outcome follows = starts_member(skip_space(next + 1));
    return follows == Outcome::kNeedsMore ? at_end : follows;
  }
  if (c != '}' || place == Place::kTop) return verdict(c == '}');
  const size_t beyond = skip_space(next + 1);
  if (beyond == text_.size()) return at_end;
  return verdict(contains(",}]{", text_.substr(beyond, 1)) ||
                 contains(text_.substr(next, beyond - next), "\n"));
}

Outcome Repairer::starts_member(size_t at) const {
  if (at == text_.size()) return Outcome::kNeedsMore;
  if (text_[at] == '}') return Outcome::kDone;
  if (text_[at] != '"') return Outcome::kHopeless;
  for (size_t end = at + 1; end < text_.size(); end += text_[end] == '\\' ? 2 : 1) {
    if (end > at + kLongestKey) return Outcome::kDone;
    if (text_[end] != '"') continue;
    const size_t colon = skip_space(end + 1);
    if (colon == text_.size()) break;
    return text_[colon] == ':' ? Outcome::kDone : Outcome::kHopeless;
  }
  return Outcome::kNeedsMore;
}

void Repairer::append_string(std::string_view content, std::string& out) {
  out += '"';
  if (std::ranges::none_of(content, needs_care)) {
    out.append(content) += '"';
    return;
  }
  const size_t start = out.size();
  const std::string text = to_valid_utf8(content);
  // One invalid escape means a Windows path, whose "\t" and "\n" are no escapes either.
  const bool has_escapes = has_only_valid_escapes(text);
  for (size_t at = 0; at < text.size(); ++at) {
    const char c = text[at];
    if (c == '\\' && has_escapes) {
      out.append(text, at++, 2);
    } else if (c == '\\' || c == '"') {
      out.append(1, '\\') += c;
    } else if (static_cast<std::uint8_t>(c) < 0x20) {
      out += fmt::format("\\u{:04x}", static_cast<int>(c));
    } else {
      out += c;
    }
  }
  if (std::string_view(out).substr(start) != content) repaired_ = true;
  out += '"';
}

Outcome Repairer::word(std::string& out) {
  size_t end = at_;
  while (end < text_.size() && !contains(",}]\n", text_.substr(end, 1))) {
    if (contains("\"{[:", text_.substr(end++, 1))) return Outcome::kHopeless;
  }
  if (end == text_.size()) return Outcome::kNeedsMore;
  const std::string_view text = trim(text_.substr(at_, end - at_));
  at_ = end;
  if (is_number(text) || equals_any(text, {"true", "false", "null"})) {
    out += text;
  } else {
    append_string(text, out);
    repaired_ = true;
  }
  return Outcome::kDone;
}

std::string unquote(std::string_view json) {
  if (!json.starts_with('"')) return "";
  if (!contains(json, "\\")) return std::string(json.substr(1, json.size() - 2));
  JsonParser parser;
  std::string_view text;
  const bool parsed = parser.parse(json).get(text) == simdjson::SUCCESS;
  return std::string(parsed ? text : "");
}

}  // namespace opscope::trace_json
