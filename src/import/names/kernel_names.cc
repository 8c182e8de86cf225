#include "import/names/kernel_names.h"

#include <fmt/format.h>
#include <re2/re2.h>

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
         equals_any(word, {"TensorShufflingOp", "TensorPaddingOp", "TensorSlicingOp",
                           "TensorConversionOp"});
}

// A function's name with its namespaces, and what follows that.
struct Signature {
  std::vector<std::string> path;
  std::vector<std::string> words;
  bool is_template = false;
};

// Takes the identifiers out of "_ZN7cutlass13device_kernelIN4gemm...". The system's demangler gives
// up on today's kernels, whose names hold bfloat16 and are thousands of characters long.
Signature read_mangled(std::string_view text) {
  // Literals, references to earlier parts, and types that are spelled with a number.
  static const RE2 kNoName(R"(L[a-z]n?\d+E|[ST][0-9A-Z]?[0-9A-Z]?_|DF\d+[b_]|Dv\d+_|A\d+_)");
  static const RE2 kLength(R"((\d{1,4}))");
  Signature found;
  bool is_in_path = true;
  for (re2::StringPiece rest(text.data() + 2, text.size() - 2); !rest.empty();) {
    if (size_t length = 0; RE2::Consume(&rest, kLength, &length)) {
      const std::string word(rest.substr(0, length));
      rest.remove_prefix(word.size());
      if (word.empty() || word.starts_with("_GLOBAL__N")) continue;
      (is_in_path ? found.path : found.words).push_back(word);
      continue;
    }
    if (is_in_path && !found.path.empty()) {
      found.is_template = rest[0] == 'I';
      is_in_path = false;
    }
    if (!RE2::Consume(&rest, kNoName)) rest.remove_prefix(1);
  }
  return found;
}

// The name is what stands last before the parameters: a return type can be a template too.
Signature read_declaration(std::string_view full) {
  const std::string plain =
      replace_all(replace_all(full, "(anonymous namespace)::", ""), "<unnamed>::", "");
  size_t start = 0;
  int depth = 0;
  for (size_t at = 0; at < plain.size() && (depth > 0 || plain[at] != '('); ++at) {
    depth += static_cast<int>(plain[at] == '<') - static_cast<int>(plain[at] == '>');
    if (depth == 0 && plain[at] == ' ') start = at + 1;
  }
  const std::string_view rest = std::string_view(plain).substr(start);
  const size_t end = std::min(rest.find_first_of("<("), rest.size());
  Signature found{.words = words_in(rest.substr(end)),
                  .is_template = rest.substr(end).starts_with('<')};
  for (const std::string_view part : split(rest.substr(0, end), "::"))
    found.path.emplace_back(part);
  return found;
}

// Libraries start all their kernels through one of these.
bool is_entry_point(std::string_view base) {
  return equals_any(base, {"device_kernel", "kentry", "Kernel", "Kernel2"});
}

ParsedName parse(const std::string& full) {
  ParsedName name{.full = &full, .base = full};
  const bool is_mangled = full.starts_with("_Z");
  if (!is_mangled && !full.starts_with("void ") && !contains(full, "::") && !full.ends_with(')')) {
    return name;
  }
  auto [path, words, is_template] = is_mangled ? read_mangled(full) : read_declaration(full);
  if (path.empty() || path.back().empty() || !std::ranges::all_of(path.back(), is_word))
    return name;
  name.base = path.back();
  // These say little without their namespace.
  if (path.size() > 1 && equals_any(name.base, {"kernel", "dispatch", "combine", "transpose"}))
    name.base.insert(0, path[path.size() - 2] + "::");
  name.words = std::move(words);
  if (!is_template) return name;
  const bool only_starts = is_entry_point(name.base);
  for (const std::string& word : name.words) {
    const bool tells = only_starts ? is_upper(word.front()) || word.starts_with("cutlass_")
                                   : names_the_computation(word);
    if (tells && name.shown.size() < (only_starts ? 1 : kMostFunctors) &&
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
