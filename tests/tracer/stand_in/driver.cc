// Stands in for libcuda.so.1, as far as injection goes.

#include <cuda.h>
#include <dlfcn.h>

#include <cstdlib>
#include <string>

// NOLINTBEGIN(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)

CUresult cuDriverGetVersion(int* version) {
  const char* const major = std::getenv("STAND_IN_DRIVER_CUDA");
  *version = major == nullptr ? CUDA_VERSION : std::stoi(major) * 1000;
  return CUDA_SUCCESS;
}

CUresult cuInit(unsigned int /*flags*/) {
  const char* const path = std::getenv("CUDA_INJECTION64_PATH");
  void* const library = path == nullptr ? nullptr : ::dlopen(path, RTLD_NOW);
  if (library == nullptr) return CUDA_SUCCESS;
  const int result = reinterpret_cast<int (*)()>(::dlsym(library, "InitializeInjection"))();
  ::dlclose(library);
  return result == 1 ? CUDA_SUCCESS : CUDA_ERROR_UNKNOWN;
}

// NOLINTEND(readability-identifier-naming, readability-inconsistent-declaration-parameter-name)
