#pragma once

#include <string>
#include <vector>

namespace opscope::tune {

// Stays loaded for the life of the process.
class SharedLibrary {
 public:
  // The first of `paths` that loads and has `symbol`. A bare name is left to the system's loader.
  // Throws Unavailable, with what was wrong with those that exist.
  SharedLibrary(const std::vector<std::string>& paths, const char* symbol);

  const std::string& path() const { return path_; }

  // Null if neither it nor anything that it needs has the name.
  void* find(const char* name) const;

  // Converts to a pointer to any function.
  struct Function {
    void* address;

    template <class Type>
    operator Type*() const {  // NOLINT(*-explicit-constructor)
      return reinterpret_cast<Type*>(address);
    }
  };
  // Throws Unavailable.
  Function operator[](const char* name) const;

 private:
  void* handle_ = nullptr;
  std::string path_;
};

}  // namespace opscope::tune
