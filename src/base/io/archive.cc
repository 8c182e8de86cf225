#include "base/io/archive.h"

#include <archive.h>
#include <archive_entry.h>

#include <algorithm>
#include <cerrno>
#include <clocale>
#include <exception>
#include <memory>
#include <new>

#include "base/error.h"
#include "base/text/text.h"
#include "base/text/units.h"

namespace opscope {
namespace {

using Reader = std::unique_ptr<archive, decltype(&archive_read_free)>;

Reader new_reader(int (*support_format)(archive*)) {
  Reader reader(archive_read_new(), archive_read_free);
  support_format(reader.get());
  return reader;
}

std::string error_of(archive* reader) {
  const char* const given = archive_error_string(reader);
  return "the archive is damaged (" + std::string(trim(given != nullptr ? given : "unreadable")) +
         ")";
}

// libarchive converts entry names to the thread's locale, and drops those that do not fit it.
class Utf8Locale {
 public:
  Utf8Locale() = default;
  Utf8Locale(const Utf8Locale&) = delete;
  Utf8Locale& operator=(const Utf8Locale&) = delete;
  ~Utf8Locale() {
    uselocale(previous_);
    if (utf8_ != nullptr) freelocale(utf8_);
  }

 private:
  locale_t utf8_ = newlocale(LC_CTYPE_MASK, "C.UTF-8", nullptr);
  locale_t previous_ = uselocale(utf8_);
};

// How far reading has come in the packed bytes.
using PackedPosition = std::function<std::uint64_t()>;

class EntryStream final : public Stream {
 public:
  EntryStream(archive* reader, const PackedPosition& position)
      : reader_(reader), position_(position), start_(position()) {}

  std::string damage() const override { return damage_; }
  std::uint64_t packed_bytes() const override { return std::max(position_(), start_) - start_; }

 private:
  size_t read_some(std::span<char> buffer) override {
    // A failing read loses all that it had, so small ones save more of a cut archive.
    constexpr size_t kLargestRead = 1 << 14;
    const la_ssize_t size =
        archive_read_data(reader_, buffer.data(), std::min(buffer.size(), kLargestRead));
    if (size >= 0) return static_cast<size_t>(size);
    damage_ = error_of(reader_);
    return 0;
  }

  archive* reader_;
  const PackedPosition& position_;
  std::uint64_t start_;
  std::string damage_;
};

std::string visit_entries(archive* reader, const PackedPosition& position,
                          const ArchiveVisitor& visit) {
  constexpr std::int64_t kLastSecond = INT64_MAX / 1'000'000'000;
  std::string damage;
  for (std::int64_t entries = 1;; ++entries) {
    archive_entry* entry = nullptr;
    const int status = archive_read_next_header(reader, &entry);
    if (status == ARCHIVE_EOF) return damage;
    if (status != ARCHIVE_OK && status != ARCHIVE_WARN) {
      return damage.empty() ? error_of(reader) : damage;
    }
    check_archive_entries(entries);
    if (archive_entry_filetype(entry) != AE_IFREG) continue;
    const char* const name = archive_entry_pathname(entry);
    const FileStatus file{
        .size = static_cast<std::uint64_t>(archive_entry_size(entry)),
        .modified_ns =
            std::clamp<std::int64_t>(archive_entry_mtime(entry), 0, kLastSecond) * 1'000'000'000};
    EntryStream content(reader, position);
    visit(name != nullptr ? name : "(unnamed)", file, content);
    if (damage.empty()) damage = content.damage();
  }
}

struct TarInput {
  Stream& stream;
  std::string block = std::string(1 << 16, '\0');
  std::exception_ptr failure;  // Exceptions must not cross libarchive's C frames.
};

la_ssize_t read_tar_block(archive* /*reader*/, void* client, const void** block) {
  auto& input = *static_cast<TarInput*>(client);
  try {
    *block = input.block.data();
    return static_cast<la_ssize_t>(input.stream.read(input.block));
  } catch (...) {
    input.failure = std::current_exception();
    return ARCHIVE_FATAL;
  }
}

}  // namespace

void check_archive_entries(std::int64_t entries) {
  if (entries <= kMostArchiveEntries) return;
  throw Error("it has more than the limit of {} entries. Unpack it and open the profile's folder.",
              format_count(kMostArchiveEntries));
}

bool is_zip(std::string_view head) {
  return head.starts_with("PK\x03\x04") || head.starts_with("PK\x05\x06");
}

bool is_tar(std::string_view head) {
  constexpr size_t kMagicOffset = 257;
  return head.size() >= 512 && head.substr(kMagicOffset).starts_with("ustar");
}

std::string visit_zip(const Bytes& archive, const ArchiveVisitor& visit) {
  const Utf8Locale locale;
  const Reader reader = new_reader(archive_read_support_format_zip);
  // In blocks, or the position would stand still while a member that is not compressed is read.
  constexpr size_t kBlockBytes = 1 << 16;
  if (archive_read_open_memory2(reader.get(), archive.view().data(), archive.size(), kBlockBytes) !=
      ARCHIVE_OK) {
    return error_of(reader.get());
  }
  const auto position = [&] {
    return static_cast<std::uint64_t>(archive_filter_bytes(reader.get(), -1));
  };
  return visit_entries(reader.get(), position, visit);
}

std::string visit_tar(Stream& archive, const ArchiveVisitor& visit) {
  const Utf8Locale locale;
  // A checkpoint beside the profile can be all zeros, and is passed over quickly.
  constexpr std::uint64_t kBlankBytes = std::uint64_t{2} << 30;
  archive.allow_blank(kBlankBytes);
  TarInput input{.stream = archive};
  const Reader reader = new_reader(archive_read_support_format_tar);
  const bool opened =
      archive_read_open(reader.get(), &input, nullptr, read_tar_block, nullptr) == ARCHIVE_OK;
  const auto position = [&] { return archive.packed_bytes(); };
  const std::string damage =
      opened ? visit_entries(reader.get(), position, visit) : error_of(reader.get());
  if (input.failure) std::rethrow_exception(input.failure);
  return archive.damage().empty() ? damage : archive.damage();
}

}  // namespace opscope
