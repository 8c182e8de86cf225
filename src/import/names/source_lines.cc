#include "import/names/source_lines.h"

#include <fmt/format.h>
#include <re2/re2.h>

#include "base/text/text.h"

namespace opscope {

bool is_users_file(std::string_view path) {
  if (starts_with_any(path, {"<ipython-input", "<stdin>"})) return true;
  if (path.empty() || path.starts_with('<') ||
      contains_any(path, {"site-packages", "dist-packages", "/lib/python", "\\Lib\\"})) {
    return false;
  }
  // PyTorch cuts the folders of sys.path from its paths, so only the first name is left to go by.
  static const RE2 kLibrary(
      R"((torch\w*|functorch|triton|numpy|scipy|pandas|PIL|tqdm|einops|timm|transformers|)"
      R"(diffusers|accelerate|deepspeed|vllm|aiter|(pytorch_)?lightning\w*|jax\w*|flax|optax|)"
      R"(tensorflow|keras|sympy|IPython|ipykernel|asyncio|collections|concurrent|importlib|json|)"
      R"(logging|multiprocessing|re|unittest)[/\\].*|)"
      // Many projects have a `datasets` of their own, so Hugging Face's goes by its modules.
      R"(datasets/((arrow_|iterable_)\w+|dataset_dict|table|fingerprint|load|builder)\.py|)"
      R"(datasets/(formatting|features|packaged_modules|utils)/.*|)"
      R"((_\w+[a-z]|abc|codecs|contextlib|copy|dataclasses|enum|functools|inspect|os|pathlib|)"
      R"(pickle|posixpath|queue|random|runpy|selectors|socket|threading|traceback|typing|)"
      R"(warnings|weakref)\.py)");
  return !RE2::FullMatch(path, kLibrary);
}

std::string user_line_in_stack(std::string_view frames) {
  if (frames.empty()) return "";
  for (const std::string_view frame : split(frames, ";")) {
    const std::string_view place = before_first(frame, "): ");
    const size_t open = place.rfind('(');
    if (place.size() == frame.size() || open == std::string_view::npos) continue;
    const std::optional<int> line = parse_number<int>(place.substr(open + 1));
    // A project may have a types.py too, and Python's own runs little but this.
    if (place.starts_with("types.py(") && frame.ends_with(": __get__")) continue;
    if (line && is_users_file(place.substr(0, open))) {
      return fmt::format("{}:{}", place.substr(0, open), *line);
    }
  }
  return "";
}

}  // namespace opscope
