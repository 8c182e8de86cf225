#include "app/record/remote_call.h"

#include <sysexits.h>

#include <csignal>

#include "base/error.h"

namespace opscope {

std::string find_grpc_program() {
  if (std::string path = find_helper("opscope-grpc"); !path.empty()) return path;
  throw Error(
      "capture needs the program opscope-grpc, which is not beside opscope in {}.\n"
      "Run `make`, which builds it. `make demo` leaves it out.",
      own_folder());
}

RemoteCall::RemoteCall(const std::string& target, std::string_view method, std::string_view request,
                       std::chrono::milliseconds timeout)
    : process_({.words = {find_grpc_program(), target,
                          fmt::format("/tensorflow.ProfilerService/{}", method),
                          std::to_string(timeout.count())},
                .input = files_.write("request", request),
                .output = files_.path("reply"),
                .errors = files_.path("message"),
                // Dropping a call discards its profile, so Ctrl-C must not reach it.
                .own_group = true}) {}

std::optional<CallResult> RemoteCall::result() {
  const std::optional<ProcessEnd> end = process_.wait_for();
  if (!end) return std::nullopt;
  // Its own message would not fit either.
  if (end->status == EX_IOERR || end->signal == SIGXFSZ) {
    return CallResult{CallStatus::kUnknown,
                      "cannot write the profile to the temporary folder. Make room, or set TMPDIR "
                      "to another disk."};
  }
  if (end->signal != 0) {
    return CallResult{CallStatus::kUnknown,
                      fmt::format("opscope-grpc was ended by signal {}", end->signal)};
  }
  CallResult result{static_cast<CallStatus>(end->status), files_.read("message"),
                    Bytes(files_.read("reply"))};
  // Some versions of gRPC give a lost connection no status of its own.
  if (result.status == CallStatus::kUnknown && result.message == "Stream removed")
    result.status = CallStatus::kUnavailable;
  return result;
}

}  // namespace opscope
