#include "base/io/decode.h"

#include <isa-l/igzip_lib.h>
#include <zstd.h>
#include <zstd_errors.h>

#include <algorithm>
#include <array>
#include <new>
#include <utility>

#include "base/error.h"
#include "base/text/unicode.h"

namespace opscope {
namespace {

using namespace std::string_view_literals;

constexpr std::string_view kGzipMagic = "\x1f\x8b\x08";
constexpr std::string_view kZstdMagic = "\x28\xb5\x2f\xfd";
constexpr std::string_view kZstdSkippableMagic = "\x50\x2a\x4d\x18";
constexpr std::string_view kUtf8Mark = "\xef\xbb\xbf";
constexpr std::string_view kUtf16LittleMark = "\xff\xfe";
constexpr std::string_view kUtf16BigMark = "\xfe\xff";
constexpr size_t kMagicBytes = 4;

// Downloads get compressed twice; a file that unpacks to itself must still end.
constexpr int kMostLayers = 4;

// A stream that transforms another.
class Decoder : public Stream {
 public:
  explicit Decoder(std::unique_ptr<Stream> source) : source_(std::move(source)) {}

  std::string damage() const final {
    std::string inner = source_->damage();
    return inner.empty() ? damage_ : inner;
  }
  std::uint64_t packed_bytes() const final { return source_->packed_bytes(); }

 protected:
  // The unconsumed input, topped up when under `wanted` bytes are left.
  std::string_view input(size_t wanted = 1) {
    constexpr size_t kReadBytes = 1 << 16;
    if (input_.size() - consumed_ < wanted) {
      input_.erase(0, std::exchange(consumed_, 0));
      const size_t held = input_.size();
      input_.resize(held + kReadBytes);
      input_.resize(held + source_->read(std::span(input_).subspan(held)));
    }
    return std::string_view(input_).substr(consumed_);
  }

  void consume(size_t size) { consumed_ += size; }
  void fail(std::string why) { damage_ = std::move(why); }
  bool failed() const { return !damage_.empty(); }

 private:
  std::unique_ptr<Stream> source_;
  std::string input_;
  size_t consumed_ = 0;
  std::string damage_;
};

class GzipStream final : public Decoder {
 public:
  using Decoder::Decoder;

 private:
  size_t read_some(std::span<char> buffer) override {
    constexpr size_t kLargestOutput = 1 << 30;
    const auto room = static_cast<std::uint32_t>(std::min(buffer.size(), kLargestOutput));
    while (!failed() && (in_member_ || start_member())) {
      const std::string_view packed = input();
      state_.next_in = reinterpret_cast<std::uint8_t*>(const_cast<char*>(packed.data()));
      state_.avail_in = static_cast<std::uint32_t>(packed.size());
      state_.next_out = reinterpret_cast<std::uint8_t*>(buffer.data());
      state_.avail_out = room;
      const int status = isal_inflate(&state_);
      consume(packed.size() - state_.avail_in);
      const size_t produced = room - state_.avail_out;
      if (status == ISAL_INCORRECT_CHECKSUM) {
        fail("its gzip checksum is wrong");
      } else if (status != ISAL_DECOMP_OK) {
        fail("its gzip data is corrupt");
      } else if (state_.block_state == ISAL_BLOCK_FINISH) {
        in_member_ = false;
      } else if (packed.empty() && produced == 0) {
        fail("its gzip data is cut short");
      }
      if (produced > 0) return produced;
    }
    return 0;
  }

  // `cat a.gz b.gz` and parallel compressors write several members.
  bool start_member() {
    const std::string_view next = input(kMagicBytes);
    if (!next.starts_with(kGzipMagic)) {
      const bool is_padding = next.find_first_not_of("\0\r\n"sv) == std::string_view::npos;
      if (!is_padding) fail("other bytes follow its gzip data");
      return false;
    }
    isal_inflate_init(&state_);
    state_.crc_flag = ISAL_GZIP;
    in_member_ = true;
    return true;
  }

  inflate_state state_{};
  bool in_member_ = false;
};

class ZstdStream final : public Decoder {
 public:
  explicit ZstdStream(std::unique_ptr<Stream> source) : Decoder(std::move(source)) {
    // Accepts what `zstd --long=31` writes.
    ZSTD_DCtx_setParameter(context_.get(), ZSTD_d_windowLogMax, 31);
  }

 private:
  size_t read_some(std::span<char> buffer) override {
    ZSTD_outBuffer out{buffer.data(), buffer.size(), 0};
    while (!failed() && out.pos == 0) {
      const std::string_view packed = input();
      if (packed.empty() && !in_frame_) break;
      ZSTD_inBuffer in{packed.data(), packed.size(), 0};
      const size_t status = ZSTD_decompressStream(context_.get(), &out, &in);
      consume(in.pos);
      in_frame_ = status != 0;
      if (ZSTD_getErrorCode(status) == ZSTD_error_memory_allocation) throw std::bad_alloc();
      if (ZSTD_isError(status) != 0) {
        fail("its zstd data is corrupt");
      } else if (packed.empty() && in_frame_ && out.pos == 0) {
        fail("its zstd data is cut short");
      }
    }
    return out.pos;
  }

  std::unique_ptr<ZSTD_DCtx, decltype(&ZSTD_freeDCtx)> context_{ZSTD_createDCtx(), ZSTD_freeDCtx};
  bool in_frame_ = false;
};

// PowerShell's `>` writes UTF-16.
class Utf16Stream final : public Decoder {
 public:
  Utf16Stream(std::unique_ptr<Stream> source, bool big_endian)
      : Decoder(std::move(source)), high_byte_(big_endian ? 0 : 1) {}

 private:
  size_t read_some(std::span<char> buffer) override {
    while (text_.size() < buffer.size() && convert_character()) {
    }
    const size_t size = text_.copy(buffer.data(), buffer.size());
    text_.erase(0, size);
    return size;
  }

  bool convert_character() {
    const std::string_view bytes = input(4);
    if (bytes.size() < 2) return false;
    const auto unit = [&](size_t at) {
      return static_cast<std::uint8_t>(bytes[at + high_byte_]) << 8 |
             static_cast<std::uint8_t>(bytes[at + 1 - high_byte_]);
    };
    const bool is_pair =
        bytes.size() >= 4 && (unit(0) & 0xFC00) == 0xD800 && (unit(2) & 0xFC00) == 0xDC00;
    append_utf8(text_, is_pair ? 0x10000 + ((unit(0) & 0x3FF) << 10) + (unit(2) & 0x3FF) : unit(0));
    consume(is_pair ? 4 : 2);
    return true;
  }

  size_t high_byte_;
  std::string text_;
};

bool is_zstd(std::string_view head) {
  return head.starts_with(kZstdMagic) || head.starts_with(kZstdSkippableMagic);
}

void discard(Stream& stream, std::string_view mark) {
  std::array<char, kMagicBytes> ignored{};
  stream.read(std::span(ignored).first(mark.size()));
}

}  // namespace

bool is_encoded(std::string_view head) {
  return head.starts_with(kGzipMagic) || is_zstd(head) || head.starts_with(kUtf8Mark) ||
         head.starts_with(kUtf16LittleMark) || head.starts_with(kUtf16BigMark);
}

std::unique_ptr<Stream> decode(std::unique_ptr<Stream> stream) {
  for (int layers = 0;; ++layers) {
    const std::string head(stream->peek(kMagicBytes));
    if (!is_encoded(head)) return stream;
    if (layers == kMostLayers) {
      throw Error("it is packed in more than the limit of {} layers. Unpack it first.",
                  kMostLayers);
    }
    if (head.starts_with(kGzipMagic)) {
      stream = std::make_unique<GzipStream>(std::move(stream));
    } else if (is_zstd(head)) {
      stream = std::make_unique<ZstdStream>(std::move(stream));
    } else if (head.starts_with(kUtf8Mark)) {
      discard(*stream, kUtf8Mark);
    } else {
      discard(*stream, kUtf16BigMark);
      stream = std::make_unique<Utf16Stream>(std::move(stream), head.starts_with(kUtf16BigMark));
    }
  }
}

}  // namespace opscope
