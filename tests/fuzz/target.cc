#include "fuzz/target.h"

#include <rapidjson/memorystream.h>
#include <rapidjson/reader.h>

#include <algorithm>
#include <stdexcept>

#include "base/io/output.h"
#include "base/text/json_writer.h"
#include "base/text/unicode.h"
#include "result/html.h"
#include "result/render.h"

namespace opscope::fuzz {

const Target* find_target(std::string_view name) {
  for (const auto targets :
       {profile_targets(), graph_targets(), text_targets(), machine_targets()}) {
    const auto found = std::ranges::find(targets, name, &Target::name);
    if (found != targets.end()) return &*found;
  }
  return nullptr;
}

void require(bool holds, std::string_view rule) {
  if (!holds) throw std::logic_error("broken rule: " + std::string(rule));
}

void require_json(std::string_view text) {
  constexpr unsigned kFlags =
      rapidjson::kParseIterativeFlag | rapidjson::kParseNumbersAsStringsFlag;
  rapidjson::MemoryStream stream(text.data(), text.size());
  rapidjson::BaseReaderHandler<> handler;
  const rapidjson::ParseErrorCode fault = rapidjson::Reader().Parse<kFlags>(stream, handler).Code();
  // JSON's grammar allows both of these, and an event's arguments are passed on as they came.
  const bool is_legal = fault == rapidjson::kParseErrorNumberTooBig ||
                        fault == rapidjson::kParseErrorStringUnicodeSurrogateInvalid;
  require(fault == rapidjson::kParseErrorNone || is_legal, "JSON output is valid");
  require(is_valid_utf8(text), "JSON output is UTF-8");
}

Source source_of(std::string_view input) {
  return {.path = std::string(kInputName),
          .status = {.size = input.size()},
          .held = Bytes(input, nullptr)};
}

void render(const Result& result, Choices& choices) {
  if (choices.one_in(3)) {
    StringOutput output;
    write_text(result, {.width = choices.among(std::array{20, 80, 200})}, output);
    require(output.text().find('\x1b') == std::string::npos, "a name cannot drive a terminal");
  }
  if (choices.one_in(4)) {
    StringOutput output;
    JsonWriter json(output);
    write_json(result, json);
    json.flush();
    require_json(output.text());
  }
  if (choices.one_in(8)) {
    StringOutput output;
    write_markdown(result, std::nullopt, output);
    for (const Table& table : result.tables) write_csv(table, output);
    require(html_fragment(result, std::nullopt).find("<script") == std::string::npos,
            "a name cannot add markup");
  }
}

}  // namespace opscope::fuzz
