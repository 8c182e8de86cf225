#pragma once

#include <functional>
#include <memory>
#include <optional>
#include <string>

#include "tune/convolution.h"
#include "tune/measurement.h"

struct sqlite3;

namespace opscope::tune {

// Raise it whenever a measurement would come out differently, or its text changes.
constexpr int kCacheVersion = 1;

// In the user's cache folder. Each version has a file of its own.
std::string default_cache_path();

// The measurements of one device, library and way of measuring, in an SQLite file. Each is one
// transaction, so any number of processes may write, and be killed, at any time.
// Throws an Error that gives the cause alone.
class Cache {
 public:
  Cache(const std::string& path, const Identity& identity, const Settings& settings);

  // Nothing for a row that is damaged, too.
  std::optional<Measurement> find(const Convolution& convolution) const;
  void store(const Convolution& convolution, const Measurement& measurement) const;

 private:
  // The first value of the first row, if there is one.
  std::optional<std::string> execute(const std::string& sql,
                                     const std::vector<std::string>& values = {}) const;
  // Whether it has yet to be made a cache.
  bool is_blank() const;

  std::shared_ptr<sqlite3> database_;
  std::string device_, library_, settings_;
};

// Two tuners on one device would spoil each other's timings, so those that share a cache take
// turns. The system ends the turn of one that is killed. Without file locks, no one waits.
class DeviceTurn {
 public:
  DeviceTurn(const std::string& cache_path, const std::string& device,
             const std::function<void()>& on_wait);
  DeviceTurn(const DeviceTurn&) = delete;
  DeviceTurn& operator=(const DeviceTurn&) = delete;
  ~DeviceTurn();

 private:
  int file_;
};

}  // namespace opscope::tune
