#pragma once

#include "import/format.h"
#include "import/reading.h"
#include "import/runs/provenance.h"
#include "import/source.h"

namespace opscope {

// How a format is written, which decides where to look for it and how to tell that a file is whole.
enum class Syntax : std::uint8_t {
  kBinary,
  kRecords,  // It grows for as long as its job runs, by whole records with checksums.
  kBraces,   // Text, perhaps after log lines.
  kLines,
};

// One format of profile. Its folder defines it, and format.cc lists it.
struct Reader {
  Format format;
  std::string_view name;
  Syntax syntax;
  // From a file's first bytes. It may add what else they tell.
  bool (*recognise)(std::string_view head, Detection& detection);
  // One of the two, as it needs the whole file in memory or not. Both throw the cause alone.
  void (*read)(const Bytes& file, Reading& reading) = nullptr;
  void (*read_stream)(Stream& file, Reading& reading) = nullptr;
  // What a file states of its capture, as far as that is found without reading its events.
  Provenance (*provenance)(const Source& source) = nullptr;
  bool holds_session_runs = false;  // And so the files of a folder can be steps of one program.
};

extern const Reader kXSpaceReader;
extern const Reader kTraceJsonReader;
extern const Reader kNsightReader;
extern const Reader kRunMetadataReader;
extern const Reader kStepStatsReader;
extern const Reader kEventFileReader;
extern const Reader kPrintedStepStatsReader;
extern const Reader kLocalTraceReader;
extern const Reader kSnapshotReader;
extern const Reader kMemoryLogReader;

// Null for an archive, and for what is no profile.
const Reader* reader_of(Format format);

}  // namespace opscope
