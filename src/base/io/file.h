#pragma once

#include <cstdint>
#include <memory>
#include <optional>
#include <string>
#include <vector>

#include "base/io/bytes.h"
#include "base/io/stream.h"

// Errors thrown here give the cause alone; the caller knows what to call the file.
// Given a folder `within`, they reach only regular files that really lie in it, wherever links
// lead.
namespace opscope {

struct FileStatus {
  enum class Type : std::uint8_t { kFile, kFolder, kPipe };
  Type type = Type::kFile;
  std::uint64_t size = 0;
  std::int64_t modified_ns = 0;

  bool operator==(const FileStatus&) const = default;
};

FileStatus file_status(const std::string& path);

// "-" is standard input.
std::unique_ptr<Stream> open_file(const std::string& path, std::string_view within = {});

// Reading a mapped file that has since shrunk raises SIGBUS: see exit_cleanly_if_mapping_breaks.
Bytes map_file(const std::string& path, std::string_view within = {});

// Turns that SIGBUS into a message and exit status 2.
void exit_cleanly_if_mapping_breaks();

// For a process that must live on: the part that has gone then reads as zeros.
void read_zeros_if_mapping_breaks();

// Replaces a leading "~" or "~user", which a shell leaves alone after "--flag=".
std::string expand_home(const std::string& path);

bool is_same_file(const std::string& left, const std::string& right);

struct FolderEntry {
  std::string path;
  FileStatus status;
  std::string problem;  // Why it cannot be read, if so.
};

// Links are followed, so a network file system can make a loop that its inodes do not show.
constexpr int kDeepestFolders = 256;

struct WalkLimits {
  int depth = kDeepestFolders;
  std::size_t entries = SIZE_MAX;
  std::string_view within;
};

// Every file under `folder`, by name. Links are followed, and what two lead to is listed once.
std::vector<FolderEntry> walk_folder(const std::string& folder, WalkLimits limits = {});

}  // namespace opscope
