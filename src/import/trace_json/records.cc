#include "import/trace_json/records.h"

#include <simdjson.h>

#include <cstring>

#include "base/text/text.h"
#include "import/trace_json/timestamp.h"

namespace opscope::trace_json {
namespace {

namespace ondemand = simdjson::ondemand;

constexpr char kThreadSeparator = '\x1f';
// Each thread has its own copy of them.
constexpr size_t kMostSignaturesKept = 1 << 14;

// A signature is a run of fields, each as its Field, its length and its text.
void append_field(std::string& signature, Field field, std::string_view text) {
  std::array<char, 1 + sizeof(std::uint32_t)> header{static_cast<char>(field)};
  const auto size = static_cast<std::uint32_t>(text.size());
  std::memcpy(&header[1], &size, sizeof(size));
  signature.append(header.data(), header.size()).append(text);
}

// Keys that matter have no escapes, so none are undone.
std::string_view key_of(ondemand::field& field) {
  const char* const start = field.key().raw();
  const char* end = start;
  while (*end != '"') ++end;
  return {start, end};
}

// A string's content, an array's JSON or a number's digits; empty for an object.
std::string_view text_in(ondemand::value value, bool may_be_escaped) {
  const std::string_view token = trim(value.raw_json_token());
  switch (token.front()) {
    case '"':
      return may_be_escaped ? value.get_string().value() : token.substr(1, token.size() - 2);
    case '[':
      return trim(ondemand::array(value.get_array()).raw_json().value());
    case '{':
      return "";
    default:
      // pandas writes whole numbers with a point.
      return token.ends_with(".0") ? token.substr(0, token.size() - 2) : token;
  }
}

}  // namespace

class RecordParser::State {
 public:
  [[gnu::flatten]] bool parse(std::string_view events, bool details, RecordBatch& batch) {
    batch.records.clear();
    batch.links.assign(1, {});
    batch.strings = {};
    if (batch.signatures.size() > kMostSignaturesKept) {
      batch.signatures = {};
      batch.collected.clear();
    }
    while (!events.empty() && is_space(events.back())) events.remove_suffix(1);
    if (!events.starts_with('{') || !events.ends_with(',')) return false;
    text_.reserve(events.size() + 1 + simdjson::SIMDJSON_PADDING);
    text_.assign(1, '[').append(events).back() = ']';
    details_ = details;
    has_escapes_ = events.find('\\') != std::string_view::npos;
    try {
      ondemand::document document = parser_.iterate(text_.data(), text_.size(), text_.capacity());
      for (ondemand::value event : document.get_array()) {
        Record& record = batch.records.emplace_back();
        record.position = static_cast<std::uint32_t>(event.raw_json_token().data() - &text_[1]);
        parse_event(document, event.get_object(), record, batch);
      }
      // A piece that holds the end of the events parses without error, but not to its own end.
      return document.current_location().error() != simdjson::SUCCESS;
    } catch (const simdjson::simdjson_error& error) {
      // It must not pass for damage.
      if (error.error() == simdjson::MEMALLOC) throw std::bad_alloc();
      return false;
    }
  }

 private:
  std::string_view text_of(ondemand::value value) const { return text_in(value, has_escapes_); }

  void parse_event(ondemand::document& document, ondemand::object event, Record& record,
                   RecordBatch& batch) {
    signature_.clear();
    links_.clear();
    std::string_view process;
    std::string_view thread;
    for (ondemand::field field : event) {
      record.is_empty = false;
      const std::string_view key = key_of(field);
      ondemand::value value = field.value();
      if (key == "ph") {
        const std::string_view phase = text_of(value);
        record.phase = phase.size() == 1 ? phase.front() : '\0';
      } else if (key == "name") {
        append_field(signature_, Field::kEventName, text_of(value));
      } else if (key == "cat") {
        append_field(signature_, Field::kEventCategory, text_of(value));
      } else if (key == "pid") {
        process = text_of(value);
      } else if (key == "tid") {
        thread = text_of(value);
      } else if (key == "args") {
        parse_arguments(document, value, record);
      } else {
        parse_other(key, value, record, batch);
      }
    }
    // PyTorch once spelled one thread both 7 and "stream 7".
    if (thread.starts_with("stream ")) thread.remove_prefix(std::string_view("stream ").size());
    thread_.assign(process).append(1, kThreadSeparator).append(thread);
    record.thread = batch.strings.intern(thread_);
    record.signature = batch.signatures.intern(signature_);
    if (!links_.empty()) {
      record.links = static_cast<std::uint32_t>(batch.links.size());
      batch.links.push_back(links_);
    }
  }

  void parse_other(std::string_view key, ondemand::value value, Record& record,
                   RecordBatch& batch) const {
    if (key == "ts") {
      const std::optional<WideDuration> time = parse_microseconds(text_of(value));
      record.has_time = time.has_value();
      record.time = time.value_or(WideDuration{});
    } else if (key == "dur") {
      const std::optional<WideDuration> duration = parse_microseconds(text_of(value));
      record.has_bad_duration = !duration;
      record.duration = duration.value_or(WideDuration{});
    } else if (key == "bp") {
      record.binds_to_enclosing = text_of(value) == "e";
    } else if (key == "id") {
      // Flows are a third of a PyTorch trace, and only a drawing needs them.
      const bool is_flow = record.phase == 's' || record.phase == 'f';
      if (details_ || !is_flow) record.id = batch.strings.intern(text_of(value));
    } else if (key == "scope") {
      record.id_scope = batch.strings.intern(text_of(value));
    } else if (key == "id2" && value.raw_json_token().starts_with('{')) {
      for (ondemand::field scope : value.get_object()) {
        record.has_local_id = key_of(scope) == "local";
        record.id = batch.strings.intern(text_of(scope.value()));
      }
    }
  }

  void parse_arguments(ondemand::document& document, ondemand::value arguments, Record& record) {
    const char* const start = arguments.raw_json_token().data();
    if (*start != '{') return;
    for (ondemand::field argument : arguments.get_object()) {
      const Field field = field_named(key_of(argument));
      if (field == Field::kIgnored) continue;
      const std::string_view text = text_of(argument.value());
      if (!is_link(field)) {
        append_field(signature_, field, text);
      } else if (const std::optional<std::uint64_t> id = parse_id(text)) {
        links_.set(field, *id);
        // Having one makes a host event a launch.
        if (field == Field::kCorrelation) append_field(signature_, field, "");
      }
    }
    if (details_) {
      const char* const end = document.current_location();
      record.arguments = trim({start, end});
    }
  }

  ondemand::parser parser_;
  std::string text_;
  bool details_ = false;
  bool has_escapes_ = false;
  std::string signature_;
  std::string thread_;
  LinkFields links_;
};

RecordParser::RecordParser() : state_(std::make_unique<State>()) {}
RecordParser::~RecordParser() = default;

bool RecordParser::parse(std::string_view events, bool details, RecordBatch& batch) {
  return state_->parse(events, details, batch);
}

Fields decode_signature(std::string_view signature) {
  constexpr size_t kHeaderBytes = 1 + sizeof(std::uint32_t);
  Fields fields;
  while (!signature.empty()) {
    std::uint32_t size = 0;
    std::memcpy(&size, &signature[1], sizeof(size));
    fields.set(static_cast<Field>(signature.front()), signature.substr(kHeaderBytes, size));
    signature.remove_prefix(kHeaderBytes + size);
  }
  return fields;
}

ThreadKey decode_thread(std::string_view key) {
  const size_t separator = key.find(kThreadSeparator);
  return {key.substr(0, separator), key.substr(separator + 1)};
}

}  // namespace opscope::trace_json
