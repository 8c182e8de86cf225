// libFuzzer's entry points. docs/fuzzing.md describes the variables.

#include <cstdlib>
#include <fstream>
#include <iostream>

#include "base/parallel/parallel.h"
#include "fuzz/programs/mutator.h"
#include "fuzz/target.h"

namespace {

using namespace opscope::fuzz;

const Target* target = nullptr;
bool is_thorough = false;
std::vector<std::string> words;

std::string setting(const char* name) {
  const char* const value = std::getenv(name);
  return value == nullptr ? "" : value;
}

}  // namespace

// NOLINTBEGIN(readability-identifier-naming, bugprone-reserved-identifier): the names are LLVM's.
extern "C" {

size_t LLVMFuzzerMutate(std::uint8_t* data, size_t size, size_t most);

const char* __ubsan_default_options() { return "halt_on_error=1:print_stacktrace=1"; }

// The libraries that we link are not instrumented, and share containers with our code.
const char* __asan_default_options() { return "detect_container_overflow=0"; }

int LLVMFuzzerInitialize(int* /*count*/, char*** /*arguments*/) {
  target = find_target(setting("OPSCOPE_FUZZ_TARGET"));
  if (target == nullptr) {
    std::cerr << "Set OPSCOPE_FUZZ_TARGET to one of the targets in docs/fuzzing.md.\n";
    std::exit(2);
  }
  is_thorough = !setting("OPSCOPE_FUZZ_THOROUGH").empty();
  opscope::set_thread_limit(1);
  std::ifstream list(setting("OPSCOPE_FUZZ_WORDS"));
  for (std::string word; std::getline(list, word);) words.push_back(word);
  return 0;
}

int LLVMFuzzerTestOneInput(const std::uint8_t* data, size_t size) {
  const std::string_view input(reinterpret_cast<const char*>(data), size);
  Choices choices(input, is_thorough);
  target->run(input, choices);
  return 0;
}

size_t LLVMFuzzerCustomMutator(std::uint8_t* data, size_t size, size_t most, unsigned seed) {
  if (seed % 4 == 0) return LLVMFuzzerMutate(data, size, most);
  const std::string changed = Mutator(words, seed).mutate({reinterpret_cast<char*>(data), size});
  if (changed.empty() || changed.size() > most) return LLVMFuzzerMutate(data, size, most);
  return changed.copy(reinterpret_cast<char*>(data), most);
}

}  // extern "C"
// NOLINTEND(readability-identifier-naming, bugprone-reserved-identifier)
