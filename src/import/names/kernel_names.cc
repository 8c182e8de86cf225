#include "import/names/kernel_names.h"

#include <fmt/format.h>

#include <algorithm>
#include <string_view>
#include <vector>

#include "base/text/text.h"

namespace opscope {
namespace {

// More than this no longer reads as a name.
constexpr size_t kMostFunctors = 2;
constexpr int kMostDifferences = 4;

struct ParsedName {
  const std::string* full = nullptr;
  std::string base;
  std::vector<std::string> words;  // Of its template arguments and parameters, without namespaces.
  std::vector<std::string> shown;
  int duplicate = 0;

  std::string text() const {
    return base + (shown.empty() ? "" : "<" + join(shown, ", ") + ">") +
           (duplicate > 0 ? fmt::format(" #{}", duplicate) : "");
  }
};

std::vector<std::string> words_in(std::string_view text) {
  std::vector<std::string> words;
  while (!text.empty()) {
    const auto length = static_cast<size_t>(std::ranges::find_if_not(text, is_word) - text.begin());
    const std::string_view word = text.substr(0, length);
    text.remove_prefix(std::max<size_t>(length, 1));
    // A lambda's enclosing function is written as a namespace would be, but ends in ")".
    if (!word.empty() && !text.starts_with("::") && word != "const") words.emplace_back(word);
  }
  return words;
}

// What a generic kernel really computes: Eigen's scalar_sum_op, ATen's AddFunctor or gelu_kernel.
bool names_the_computation(std::string_view word) {
  if (starts_with_any(word, {"gpu_kernel", "gpu_index_kernel", "func_wrapper", "scalar_constant",
                             "scalar_left", "scalar_right"}) ||
      equals_any(word, {"BinaryFunctor", "AUnaryFunctor", "BUnaryFunctor", "TensorAssignOp",
                        "ReduceOp"})) {
    return false;
  }
  return (word.starts_with("scalar_") && word.ends_with("_op")) || word.ends_with("Reducer") ||
         word.ends_with("Ops") ||
         contains_any(word, {"Functor", "_functor", "_kernel", "KernelImpl"}) ||
         word.starts_with("cutlass_") ||
         equals_any(word, {"TensorShufflingOp", "TensorPaddingOp", "TensorSlicingOp",
                           "TensorConversionOp"});
}

ParsedName parse(const std::string& full) {
  ParsedName name{.full = &full, .base = full};
  if (!full.starts_with("void ") && !contains(full, "::") && !full.ends_with(')')) return name;
  std::string plain = replace_all(full, "(anonymous namespace)::", "");
  plain = replace_all(plain, "<unnamed>::", "");
  const size_t end = std::min(plain.find_first_of("<("), plain.size());
  const std::string_view base =
      after_last(after_last(std::string_view(plain).substr(0, end), " "), "::");
  if (base.empty() || !std::ranges::all_of(base, is_word)) return name;
  name.base = base;
  name.words = words_in(std::string_view(plain).substr(end));
  if (end == plain.size() || plain[end] != '<') return name;
  for (const std::string& word : name.words) {
    if (name.shown.size() < kMostFunctors && names_the_computation(word) &&
        std::ranges::find(name.shown, word) == name.shown.end()) {
      name.shown.push_back(word);
    }
  }
  return name;
}

void tell_apart(const std::vector<ParsedName*>& names, int differences);

// Adds the first word in which they differ.
void tell_twins_apart(const std::vector<ParsedName*>& twins, int differences) {
  const std::vector<std::string>& first = twins.front()->words;
  size_t common = first.size();
  bool all_same = true;
  for (const ParsedName* twin : twins) {
    const auto ours = std::ranges::mismatch(first, twin->words).in1;
    common = std::min(common, static_cast<size_t>(ours - first.begin()));
    all_same = all_same && twin->words == first;
  }
  if (all_same || differences == kMostDifferences) {
    for (int number = 0; ParsedName* twin : twins) twin->duplicate = ++number;
    return;
  }
  for (ParsedName* twin : twins) {
    if (common < twin->words.size()) twin->shown.push_back(twin->words[common]);
  }
  tell_apart(twins, differences + 1);
}

void tell_apart(const std::vector<ParsedName*>& names, int differences) {
  std::map<std::string, std::vector<ParsedName*>> by_text;
  for (ParsedName* name : names) by_text[name->text()].push_back(name);
  for (const auto& [text, twins] : by_text) {
    if (twins.size() > 1) tell_twins_apart(twins, differences);
  }
}

}  // namespace

std::map<std::string, std::string> shorten_kernel_names(const std::set<std::string>& names) {
  std::vector<ParsedName> parsed;
  parsed.reserve(names.size());
  std::vector<ParsedName*> all;
  all.reserve(names.size());
  for (const std::string& name : names) all.push_back(&parsed.emplace_back(parse(name)));
  tell_apart(all, 0);
  // Added words can make a name equal to one of another group; numbers then settle it.
  tell_apart(all, kMostDifferences);
  std::map<std::string, std::string> shortened;
  for (const ParsedName& name : parsed) shortened[*name.full] = name.text();
  return shortened;
}

}  // namespace opscope
