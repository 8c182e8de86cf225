#pragma once

#include <cstdint>
#include <functional>
#include <string>
#include <string_view>

#include "base/io/bytes.h"
#include "base/io/file.h"
#include "base/io/stream.h"

namespace opscope {

// A log folder has thousands at most. An archive with more is a data set, or a bomb.
constexpr std::int64_t kMostArchiveEntries = 100'000;

// Throws past that limit.
void check_archive_entries(std::int64_t entries);

// `head` is the first 512 bytes or more, already decompressed.
bool is_zip(std::string_view head);
bool is_tar(std::string_view head);

using ArchiveVisitor =
    std::function<void(const std::string& name, const FileStatus& status, Stream& content)>;

// Both visit each regular file in stored order and write nothing to disk.
// They return why the archive ended early, or nothing when it was whole.
std::string visit_zip(const Bytes& archive, const ArchiveVisitor& visit);
std::string visit_tar(Stream& archive, const ArchiveVisitor& visit);

}  // namespace opscope
