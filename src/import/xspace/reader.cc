#include "import/reader.h"

#include "base/io/decode.h"
#include "base/text/text.h"
#include "import/wire.h"
#include "import/xspace/xspace.h"

namespace opscope {
namespace {

// An XSpace says it all at its end. A larger one is not worth unpacking for a listing.
constexpr size_t kMostPackedBytes = 1 << 24;

bool is_plane(std::string_view message) {
  WireReader reader(message);
  if (reader.next() && reader.key() == varint_field(1)) reader.next();
  if (reader.key() != bytes_field(2) || !is_name(reader.bytes())) return false;
  if (!starts_with_any(reader.bytes(),
                       {"/host:", "/device:", "Task Environment", "#Chip", "Host "})) {
    return reader.next() && reader.key() == bytes_field(3) && !bytes_in(reader.bytes(), 4).empty();
  }
  return true;
}

bool is_xspace(std::string_view head, Detection& /*detection*/) {
  WireReader reader(head);
  if (!reader.next()) return false;
  if (reader.key() == bytes_field(1)) return is_plane(reader.bytes());
  // It can be nothing but the error that explains why.
  const bool is_note = reader.key() == bytes_field(2) || reader.key() == bytes_field(3);
  return is_note && is_name(reader.bytes()) && is_name(bytes_in(head, 4));
}

Provenance provenance_of_xspace(const Source& source) {
  const Bytes raw = source.raw();
  const bool is_packed = is_encoded(raw.view());
  if (is_packed && raw.size() > kMostPackedBytes) return {};
  const std::string unpacked = is_packed ? source.open()->read_all() : "";
  const std::string_view content = is_packed ? unpacked : raw.view();
  Provenance stated{.host = xspace_host(content), .merged_hosts = count_joined_xspaces(content)};
  const auto [start, stop] = xspace_start_and_stop(tail_of(content));
  if (static_cast<double>(start) >= kEarliestDateNs && start <= stop &&
      static_cast<double>(stop) <= kLatestDateNs) {
    stated.time = {start, stop};
  }
  return stated;
}

}  // namespace

const Reader kXSpaceReader{.format = Format::kXSpace,
                           .name = "xspace",
                           .syntax = Syntax::kBinary,
                           .recognise = is_xspace,
                           .read = read_xspace,
                           .provenance = provenance_of_xspace};

}  // namespace opscope
