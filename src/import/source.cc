#include "import/source.h"

#include "base/io/decode.h"

namespace opscope {
namespace {

class CountedStream final : public Stream {
 public:
  CountedStream(std::unique_ptr<Stream> source, Progress& progress)
      : source_(std::move(source)), progress_(progress) {}

  std::uint64_t packed_bytes() const override { return source_->packed_bytes(); }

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

Bytes Source::raw() const { return held ? *held : map_file(place_of(*this), within); }

std::unique_ptr<Stream> Source::open(Progress* progress) const {
  std::unique_ptr<Stream> stored =
      held ? open_bytes(*held, packed_bytes) : open_file(place_of(*this), within);
  if (progress != nullptr) stored = std::make_unique<CountedStream>(std::move(stored), *progress);
  return decode(std::move(stored));
}

Source::Content Source::load(bool must_own) const {
  if (held || !must_own) {
    Bytes bytes = raw();
    if (!is_encoded(bytes.view())) return {.bytes = std::move(bytes)};
  }
  const std::unique_ptr<Stream> stream = open();
  Bytes bytes(stream->read_all());
  return {std::move(bytes), stream->damage()};
}

}  // namespace opscope
