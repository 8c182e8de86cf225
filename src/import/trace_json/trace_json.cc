#include "import/trace_json/trace_json.h"

#include "base/parallel/parallel.h"
#include "base/text/text.h"
#include "import/trace_json/collector.h"
#include "import/trace_json/framer.h"
#include "import/trace_json/interpret.h"

// The text is cut where one event seems to end and the next to begin, and the pieces are parsed in
// parallel. A wrong guess or a damaged event fails its piece, which the Framer then takes in order.
namespace opscope {
namespace trace_json {
namespace {

struct Piece {
  std::string text;
  std::uint64_t offset = 0;
  bool is_last = false;
  bool parsed = false;
  RecordParser parser;
  RecordBatch batch;
};

// The last place that looks like `}, {"`: the brace's index, or 0.
size_t last_event_start(std::string_view text) {
  const auto previous = [&](size_t at) {
    while (at > 0 && is_space(text[--at])) {
    }
    return at;
  };
  for (size_t at = text.rfind('{'); at != std::string_view::npos && at > 0;
       at = text.rfind('{', at - 1)) {
    const size_t comma = previous(at);
    if (text[comma] == ',' && text[previous(comma)] == '}' &&
        trim(text.substr(at + 1, 256)).starts_with('"')) {
      return at;
    }
  }
  return 0;
}

class Cutter {
 public:
  Cutter(Stream& stream, size_t piece_bytes) : stream_(stream), piece_bytes_(piece_bytes) {}

  bool next(Piece& piece) {
    if (finished_) return false;
    piece.offset = offset_;
    piece.is_last = finished_ = drained_;
    // The head always takes the slow path, so it is kept short.
    constexpr size_t kHeadBytes = 1 << 15;
    const size_t wanted = offset_ == 0 ? std::min(kHeadBytes, piece_bytes_) : piece_bytes_;
    piece.text.resize(rest_.size() + wanted);
    rest_.copy(piece.text.data(), rest_.size());
    const size_t got = stream_.read(std::span(piece.text).subspan(rest_.size()));
    drained_ = got < wanted;
    piece.text.resize(rest_.size() + got);
    const size_t cut = piece.is_last ? 0 : last_event_start(piece.text);
    rest_.assign(piece.text, cut == 0 ? piece.text.size() : cut);
    piece.text.resize(piece.text.size() - rest_.size());
    offset_ += piece.text.size();
    return true;
  }

 private:
  Stream& stream_;
  size_t piece_bytes_;
  std::string rest_;
  std::uint64_t offset_ = 0;
  bool drained_ = false;
  bool finished_ = false;
};

void collect_slowly(Piece& piece, Framer& framer, Collector& collector, Reading& reading) {
  const Framer::Batch framed = framer.feed(piece.text, piece.offset, piece.is_last);
  if (framed.offsets.empty()) return;
  if (piece.parser.parse(framed.events, reading.details, piece.batch)) {
    collector.add(piece.batch, [&](size_t record) { return framed.offsets[record]; });
  } else {
    reading.faults.damaged.merge({std::ssize(framed.offsets), framed.offsets.front()});
  }
}

RawTrace read_raw(Stream& text, Reading& reading, size_t piece_bytes) {
  Cutter cutter(text, piece_bytes);
  Framer framer(reading.faults);
  Collector collector(reading);
  ordered_pipeline<Piece>(
      [&](Piece& piece) { return cutter.next(piece); },
      [&](Piece& piece) {
        piece.parsed = piece.parser.parse(piece.text, reading.details, piece.batch);
      },
      [&](Piece& piece) {
        if (piece.parsed && !piece.is_last && framer.is_between_events()) {
          collector.add(piece.batch,
                        [&](size_t i) { return piece.offset + piece.batch.records[i].position; });
        } else {
          collect_slowly(piece, framer, collector, reading);
        }
      });
  RawTrace trace = std::move(collector).finish();
  trace.metadata = std::move(framer.metadata());
  return trace;
}

}  // namespace
}  // namespace trace_json

void read_trace_json(Stream& text, Reading& reading, size_t piece_bytes) {
  trace_json::interpret(trace_json::read_raw(text, reading, piece_bytes), reading);
}

}  // namespace opscope
