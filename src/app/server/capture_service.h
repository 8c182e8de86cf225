#pragma once

#include <chrono>
#include <mutex>
#include <stop_token>
#include <string>
#include <vector>

#include "app/record/capture.h"

namespace opscope::server {

// Takes the captures that requests ask for, one at a time, into the served folder. Whoever can use
// the server must not reach other machines through it. Safe to share between threads.
class CaptureService {
 public:
  // `named` are allowed beside loopback.
  CaptureService(std::string folder, std::vector<CaptureTarget> named)
      : folder_(std::move(folder)), named_(std::move(named)) {}

  const std::vector<CaptureTarget>& named() const { return named_; }
  // Why no capture can be kept, or else empty.
  std::string obstacle() const;

  // Throws a 403 before it connects to anything, unless every target is allowed.
  Capture take(std::vector<CaptureTarget> targets, std::chrono::milliseconds duration);

  // Before the process ends: gives up the capture under way, so that it leaves nothing behind.
  void close();

 private:
  void check(const std::vector<CaptureTarget>& targets) const;

  std::string folder_;
  std::vector<CaptureTarget> named_;
  std::timed_mutex under_way_;
  std::stop_source closed_;
};

}  // namespace opscope::server
