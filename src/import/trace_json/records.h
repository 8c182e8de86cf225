#pragma once

#include <cstdint>
#include <memory>
#include <string>
#include <string_view>
#include <vector>

#include "base/text/string_pool.h"
#include "base/time.h"
#include "import/names/fields.h"

// Events as the JSON has them, before anything is known of who wrote it.
namespace opscope::trace_json {

struct Record {
  WideDuration time{};
  WideDuration duration{};
  std::string_view arguments;  // Only with details, and only until the next parse.
  std::uint32_t position = 0;  // In the parsed text.
  StringId signature = 0;      // Its name, category and descriptive fields, among `signatures`.
  StringId thread = 0;         // Its pid and tid.
  StringId id = 0;
  StringId id_scope = 0;
  std::uint32_t links = 0;  // Index into the batch's links; 0 is none.
  char phase = 0;
  bool has_time = false;
  bool has_bad_duration = false;
  bool has_local_id = false;  // It holds only within its process.
  bool binds_to_enclosing = false;
  bool is_empty = true;
};

struct RecordBatch {
  std::vector<Record> records;
  std::vector<LinkFields> links;
  StringPool strings;
  // These two outlast a parse, since the next piece of a file holds mostly the same events.
  SequencePool signatures;
  std::vector<StringId> collected;  // By signature: its number in the whole trace, or kNone.
};

// The fields point into `signature`.
Fields decode_signature(std::string_view signature);

struct ThreadKey {
  std::string_view process;
  std::string_view thread;
};

ThreadKey decode_thread(std::string_view key);

// The fast path: simdjson over a run of whole events.
class RecordParser {
 public:
  RecordParser();
  RecordParser(const RecordParser&) = delete;
  RecordParser& operator=(const RecordParser&) = delete;
  ~RecordParser();

  // `events` is objects, each followed by a comma. False if it is anything else.
  bool parse(std::string_view events, bool details, RecordBatch& batch);

 private:
  class State;
  std::unique_ptr<State> state_;
};

}  // namespace opscope::trace_json
