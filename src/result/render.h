#pragma once

#include <cstddef>
#include <optional>
#include <string_view>

#include "base/io/output.h"
#include "base/text/json_writer.h"
#include "result/result.h"

namespace opscope {

constexpr std::size_t kDefaultTextRows = 20;

struct TextOptions {
  int width = 120;
  bool colour = false;
  std::optional<std::size_t> top;  // Rows per table, where the user chose.
};

void write_text(const Result& result, const TextOptions& options, Output& output);
void write_markdown(const Result& result, std::optional<std::size_t> top, Output& output);
void write_csv(const Table& table, Output& output);

void write_cell(const Cell& cell, JsonWriter& json);
// One object: schema, tables, findings and warnings.
void write_json(const Result& result, JsonWriter& json);

// `format` is "text", "markdown", "json" or "csv", which holds the first table. Throws for another.
void write_result(Result result, std::string_view format, const TextOptions& options,
                  Output& output);

}  // namespace opscope
