#pragma once

// What goes to a worker, and what comes back. Both are bytes that only this same build reads.

#include <string>
#include <vector>

#include "session/load.h"
#include "session/registry.h"

namespace opscope {

// The facts that an analysis of that name needs, or else "diff". Throws for any other name.
Needs needs_named(std::string_view question, const Options& options);

// One question about the files of one host or rank.
std::string make_task(std::string_view question, const Request& request, const Run& run,
                      const FileSequence& files);

// `places` says where each of the task's files is on this machine. A file that cannot be read is
// part of the summary, and no error.
std::string summarise(std::string_view packed_task, const std::vector<std::string>& places);

struct Summary {
  SequenceOutcome outcome;
  Facts facts;  // Empty if no file was both readable and let through.
};

// Throws if it is damaged.
Summary read_summary(std::string_view packed, const Needs& needs);

// Both end in a checksum, since a changed byte would mostly still unpack, as another number.
std::string sealed(std::string packed);
// Throws unless it is as it was sealed.
std::string_view unsealed(std::string_view packed);

}  // namespace opscope
