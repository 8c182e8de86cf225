#pragma once

#include <chrono>
#include <optional>
#include <string>
#include <string_view>

#include "base/io/bytes.h"
#include "base/io/child_process.h"
#include "base/io/scratch_folder.h"

namespace opscope {

// The gRPC status codes that a capture tells apart.
enum class CallStatus : std::uint8_t {
  kOk = 0,
  kUnknown = 2,
  kDeadlineExceeded = 4,
  kAlreadyExists = 6,
  kUnimplemented = 12,
  kUnavailable = 14,
};

struct CallResult {
  CallStatus status = CallStatus::kOk;
  std::string message;
  Bytes reply;
};

// Where opscope-grpc is. Throws, saying how to get it, if it was not built.
std::string find_grpc_program();

// A call to tensorflow.ProfilerService, under way in that program. Cancelled with this object.
class RemoteCall {
 public:
  RemoteCall(const std::string& target, std::string_view method, std::string_view request,
             std::chrono::milliseconds timeout);

  // Nothing while it is under way.
  std::optional<CallResult> result();

 private:
  ScratchFolder files_;
  ChildProcess process_;
};

}  // namespace opscope
