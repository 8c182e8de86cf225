#include "names.h"

#include <array>
#include <cstdlib>
#include <new>

#include "spool.h"

namespace opscope::tracer {
namespace {

// A large model has a few thousand kernels. The lists only ever grow at their heads.
std::array<std::atomic<Name*>, 8192> buckets;
std::atomic<std::uint32_t> last_id;

Name* find(Name* first, std::string_view text) {
  while (first != nullptr && first->text != text) first = first->next;
  return first;
}

}  // namespace

Name* intern(std::string_view text) {
  std::atomic<Name*>& bucket = buckets[std::hash<std::string_view>{}(text) % buckets.size()];
  Name* first = bucket.load(std::memory_order_acquire);
  if (Name* const known = find(first, text)) return known;

  const KeptErrno kept;
  auto* const memory = static_cast<char*>(std::malloc(sizeof(Name) + text.size()));
  if (memory == nullptr) return nullptr;
  text.copy(memory + sizeof(Name), text.size());
  Name* const name = new (memory) Name{{memory + sizeof(Name), text.size()}, ++last_id, first};
  while (!bucket.compare_exchange_weak(name->next, name)) {
    if (Name* const known = find(name->next, text)) {
      std::free(memory);
      return known;
    }
  }
  return name;
}

std::uint32_t id_in_spool(Name* name) {
  if (name == nullptr) return 0;
  const std::uint32_t generation = spool_generation();
  if (name->written_in.load(std::memory_order_relaxed) != generation &&
      write(spool::Head{.type = spool::Type::kName, .name = name->id}, name->text)) {
    name->written_in.store(generation, std::memory_order_relaxed);
  }
  return name->id;
}

}  // namespace opscope::tracer
