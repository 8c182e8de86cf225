#include "read/source.h"

#include "base/decode.h"

namespace opscope {
namespace {

// Binary formats are decoded in memory; this stops a decompression bomb.
constexpr size_t kLargestUnpacked = size_t{16} << 30;

class CountedStream final : public Stream {
 public:
  CountedStream(std::unique_ptr<Stream> source, Progress& progress)
      : source_(std::move(source)), progress_(progress) {}

 private:
  size_t read_some(std::span<char> buffer) override {
    const size_t size = source_->read(buffer);
    progress_.advance(size);
    return size;
  }

  std::unique_ptr<Stream> source_;
  Progress& progress_;
};

const std::string& place_of(const Source& source) {
  return source.place.empty() ? source.path : source.place;
}

}  // namespace

std::unique_ptr<Stream> Source::open(Progress* progress) const {
  std::unique_ptr<Stream> raw = held ? open_bytes(*held) : open_file(place_of(*this));
  if (progress != nullptr) raw = std::make_unique<CountedStream>(std::move(raw), *progress);
  return decode(std::move(raw));
}

Source::Content Source::load(bool must_own) const {
  if (held || !must_own) {
    Bytes bytes = held ? *held : map_file(place_of(*this));
    if (!is_encoded(bytes.view())) return {.bytes = std::move(bytes)};
  }
  const std::unique_ptr<Stream> stream = open();
  Bytes bytes(stream->read_all(kLargestUnpacked));
  return {std::move(bytes), stream->damage()};
}

}  // namespace opscope
