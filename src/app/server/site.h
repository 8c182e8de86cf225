#pragma once

#include <string>

#include "app/server/access.h"
#include "app/server/capture_service.h"
#include "app/server/catalog.h"
#include "app/server/listener.h"
#include "app/server/run_cache.h"

namespace opscope::server {

struct SiteOptions {
  std::string path;         // What to serve; empty for uploads alone.
  std::string path_prefix;  // Such as "/profiler", or empty.
  std::uint64_t cache_bytes = 0;
  Access access;
  std::vector<CaptureTarget> capture_targets;  // Allowed beside loopback.
};

// Everything that the server does, short of the network.
class Site final : public Responder {
 public:
  explicit Site(SiteOptions options);

  std::variant<HttpResponse, std::uint64_t> admit(const HttpRequest& head) override;
  HttpResponse respond(HttpRequest request) override;

  Catalog& catalog() { return catalog_; }
  CaptureService& captures() { return captures_; }

  // An empty name is the newest run's. With a version it is that one, while it is in memory or on
  // disk, so that a page's event ids hold while a job writes on.
  std::shared_ptr<const Loading> load(const std::string& name, const std::string& version = "");
  // Waits for the run that the request's `run` and `version` name.
  std::shared_ptr<const OpenRun> open(const HttpRequest& request);

 private:
  SiteOptions options_;
  Catalog catalog_;
  RunCache cache_;
  CaptureService captures_;
};

}  // namespace opscope::server
