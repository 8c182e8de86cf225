#include "app/server/whole_file.h"

#include <string>

#include "base/error.h"
#include "import/reader.h"
#include "import/wire.h"

namespace opscope::server {
namespace {

bool brackets_close(Stream& text) {
  std::string chunk(size_t{1} << 18, '\0');
  std::int64_t depth = 0;
  bool in_string = false;
  bool escaped = false;
  for (size_t size = text.read(chunk); size > 0; size = text.read(chunk)) {
    for (const char c : std::string_view(chunk).substr(0, size)) {
      if (in_string) {
        in_string = escaped || c != '"';
        escaped = !escaped && c == '\\';
      } else if (c == '"') {
        in_string = true;
      } else if (c == '{' || c == '[') {
        ++depth;
      } else if (c == '}' || c == ']') {
        --depth;
      }
    }
  }
  return depth <= 0 && !in_string && text.damage().empty();
}

bool fields_end(const Source::Content& content) {
  WireReader reader(content.bytes.view());
  while (reader.next()) {
  }
  return !reader.damaged() && content.damage.empty();
}

}  // namespace

bool looks_whole(const Candidate& file) {
  try {
    if (reader_of(file.detection.format)->syntax == Syntax::kBraces) {
      return brackets_close(*file.source.open());
    }
    return fields_end(file.source.load());
  } catch (const Error&) {
    return false;
  }
}

}  // namespace opscope::server
