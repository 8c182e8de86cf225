#include "tune/measure/shared_library.h"

#include <dlfcn.h>

#include "base/text/text.h"
#include "tune/measure/backend.h"

namespace opscope::tune {

SharedLibrary::SharedLibrary(const std::vector<std::string>& paths, const char* symbol) {
  std::vector<std::string> problems;
  for (const std::string& path : paths) {
    handle_ = ::dlopen(path.c_str(), RTLD_NOW | RTLD_LOCAL);
    if (handle_ == nullptr) {
      const std::string problem = ::dlerror();
      if (!problem.starts_with(path + ": cannot open") || contains(path, "/"))
        problems.push_back(problem.starts_with(path) ? problem : path + " needs " + problem);
    } else if (Dl_info where{}; ::dladdr(find(symbol), &where) != 0) {
      path_ = where.dli_fname;
      return;
    } else {
      problems.push_back(path + " has no " + symbol);
    }
  }
  throw Unavailable(Obstacle::kNoLibrary, join(problems, "; "));
}

void* SharedLibrary::find(const char* name) const { return ::dlsym(handle_, name); }

SharedLibrary::Function SharedLibrary::operator[](const char* name) const {
  if (void* address = find(name)) return {address};
  throw Unavailable(Obstacle::kNoLibrary, path_ + " has no " + name);
}

}  // namespace opscope::tune
