#include "sql/functions.h"

#include <re2/re2.h>

#include <algorithm>
#include <cmath>
#include <memory>
#include <span>

#include "base/error.h"

namespace opscope::sql {
namespace {

re2::StringPiece pattern_text_in(sqlite3_value* value) {
  const std::string_view text = bytes_in(value);
  return {text.data(), text.size()};
}

void match_pattern(sqlite3_context* context, sqlite3_value* source, sqlite3_value* text) {
  std::unique_ptr<RE2> fresh;
  const auto* pattern = static_cast<const RE2*>(sqlite3_get_auxdata(context, 0));
  if (pattern == nullptr) {
    fresh = std::make_unique<RE2>(bytes_in(source), RE2::Quiet);
    pattern = fresh.get();
  }
  if (!pattern->ok()) {
    sqlite3_result_error(context, ("bad pattern for REGEXP: " + pattern->error()).c_str(), -1);
    return;
  }
  sqlite3_result_int(context, static_cast<int>(RE2::PartialMatch(pattern_text_in(text), *pattern)));
  if (!fresh) return;
  sqlite3_set_auxdata(context, 0, fresh.release(),
                      [](void* kept) { delete static_cast<RE2*>(kept); });
}

void regexp(sqlite3_context* context, int /*count*/, sqlite3_value** values) {
  if (sqlite3_value_type(values[0]) == SQLITE_NULL ||
      sqlite3_value_type(values[1]) == SQLITE_NULL) {
    return;
  }
  try {
    match_pattern(context, values[0], values[1]);
  } catch (const std::bad_alloc&) {
    sqlite3_result_error_nomem(context);
  }
}

// SQLite zeroes this for each group. The values are in its memory too, so that its limit holds.
struct Sample {
  double* values;
  size_t size;
  size_t capacity;
  double percent;
};

bool is_number(sqlite3_value* value) {
  const int type = sqlite3_value_numeric_type(value);
  return type == SQLITE_INTEGER || type == SQLITE_FLOAT;
}

bool make_room(Sample& sample) {
  if (sample.size < sample.capacity) return true;
  const size_t capacity = std::max<size_t>(2 * sample.capacity, 16);
  void* grown = sqlite3_realloc64(sample.values, capacity * sizeof(double));
  if (grown == nullptr) return false;
  sample.values = static_cast<double*>(grown);
  sample.capacity = capacity;
  return true;
}

void add_to_sample(sqlite3_context* context, int count, sqlite3_value** values) {
  const double percent = count == 1 ? 50 : sqlite3_value_double(values[1]);
  if ((count > 1 && !is_number(values[1])) || percent < 0 || percent > 100) {
    sqlite3_result_error(context, "percentile(x, p) takes a p from 0 to 100", -1);
    return;
  }
  if (sqlite3_value_type(values[0]) == SQLITE_NULL) return;
  if (!is_number(values[0])) {
    sqlite3_result_error(context, "median and percentile take numbers", -1);
    return;
  }
  auto* sample = static_cast<Sample*>(sqlite3_aggregate_context(context, sizeof(Sample)));
  if (sample == nullptr || !make_room(*sample)) {
    sqlite3_result_error_nomem(context);
    return;
  }
  if (sample->size > 0 && percent != sample->percent) {
    sqlite3_result_error(context, "percentile(x, p) takes one p for all the rows of a group", -1);
    return;
  }
  sample->percent = percent;
  sample->values[sample->size++] = sqlite3_value_double(values[0]);
}

void finish_sample(sqlite3_context* context) {
  const auto* sample = static_cast<const Sample*>(sqlite3_aggregate_context(context, 0));
  if (sample == nullptr || sample->size == 0) return;
  const std::span values(sample->values, sample->size);
  const double place = sample->percent / 100 * static_cast<double>(values.size() - 1);
  const auto below = values.begin() + static_cast<std::ptrdiff_t>(place);
  std::ranges::nth_element(values, below);
  const double above =
      below + 1 == values.end() ? *below : *std::min_element(below + 1, values.end());
  sqlite3_result_double(context, std::lerp(*below, above, place - std::floor(place)));
  sqlite3_free(sample->values);
}

}  // namespace

std::string_view bytes_in(sqlite3_value* value) {
  const int type = sqlite3_value_type(value);
  if (type == SQLITE_NULL) return "";
  const void* first = type == SQLITE_BLOB ? sqlite3_value_blob(value) : sqlite3_value_text(value);
  const auto size = static_cast<size_t>(sqlite3_value_bytes(value));
  if (first != nullptr) return {static_cast<const char*>(first), size};
  if (type == SQLITE_BLOB && size == 0) return "";
  throw std::bad_alloc();
}

void add_functions(sqlite3* database) {
  constexpr int kFlags = SQLITE_UTF8 | SQLITE_DETERMINISTIC;
  const auto add = [&](const char* name, int arguments, auto... callbacks) {
    if (sqlite3_create_function(database, name, arguments, kFlags, nullptr, callbacks...) !=
        SQLITE_OK) {
      throw Error(sqlite3_errmsg(database));
    }
  };
  add("regexp", 2, regexp, nullptr, nullptr);
  add("median", 1, nullptr, add_to_sample, finish_sample);
  add("percentile", 2, nullptr, add_to_sample, finish_sample);
}

}  // namespace opscope::sql
