#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>

#include "base/io/bytes.h"
#include "base/io/file.h"
#include "base/io/stream.h"
#include "base/parallel/progress.h"

namespace opscope {

// A file on disk, a member of an archive, or what came down a pipe.
struct Source {
  std::string path;  // For a member, the archive's path and then its own.
  FileStatus status;
  std::optional<Bytes> held;                  // The content, unless it is on disk.
  std::string place;                          // Where on disk, if not at `path`.
  std::optional<std::uint64_t> packed_bytes;  // What a member took in the outermost archive.
  std::string within;  // The served folder, which no link may lead it out of.

  // As it is stored.
  Bytes raw() const;

  // Both undo any compression and text encoding.
  std::unique_ptr<Stream> open(Progress* progress = nullptr) const;

  struct Content {
    Bytes bytes;
    std::string damage;
  };
  // `must_own` rules out a mapping, for content that outlives one command.
  Content load(bool must_own = false) const;
};

}  // namespace opscope
