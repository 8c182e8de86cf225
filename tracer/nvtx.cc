// NVTX's calls, which each library of the program hands over when it makes its first.

#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <pthread.h>
#include <sys/syscall.h>
#include <unistd.h>

#include <array>
#include <bit>
#include <span>

#include "names.h"
#include "spool.h"

namespace opscope::tracer {
namespace {

using spool::Head;
using spool::Type;
using Attributes = nvtxEventAttributes_t;

// The handles of domains and of registered strings are Names. The default domain is null.
using Domain = Name*;

// A text in any of NVTX's forms, as UTF-8.
class Message {
 public:
  explicit Message(const char* text) { set(text); }
  explicit Message(const wchar_t* text) { set(text); }
  explicit Message(const Attributes* attributes) {
    if (attributes == nullptr || attributes->size < sizeof(Attributes)) return;
    const nvtxMessageValue_t& value = attributes->message;
    if (attributes->messageType == NVTX_MESSAGE_TYPE_ASCII) set(value.ascii);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_UNICODE) set(value.unicode);
    if (attributes->messageType == NVTX_MESSAGE_TYPE_REGISTERED && value.registered != nullptr) {
      text_ = reinterpret_cast<const Name*>(value.registered)->text;
    }
  }
  Message(const Message&) = delete;
  Message& operator=(const Message&) = delete;
  ~Message() = default;

  std::string_view text() const { return text_; }

 private:
  void set(const char* text) {
    if (text != nullptr) text_ = text;
  }

  // By hand, because the C library's conversion depends on the program's locale.
  void set(const wchar_t* text) {
    std::size_t size = 0;
    const auto put = [&](std::uint32_t byte) { converted_[size++] = static_cast<char>(byte); };
    for (; text != nullptr && *text != 0 && size + 4 <= converted_.size(); ++text) {
      auto point = std::bit_cast<std::uint32_t>(*text);
      if (point > 0x10ffff || (point >= 0xd800 && point < 0xe000)) point = 0xfffd;
      const int more = point < 0x80 ? 0 : point < 0x800 ? 1 : point < 0x10000 ? 2 : 3;
      put(more == 0 ? point : (0xff80U >> more) | point >> (6 * more));
      for (int left = more - 1; left >= 0; --left) put(0x80 | (point >> (6 * left) & 0x3f));
    }
    text_ = {converted_.data(), size};
  }

  std::string_view text_;
  std::array<char, 1024> converted_;
};

// Each domain has a stack of its own on each thread. A slot is free while its depth is zero.
struct Stack {
  Domain domain;
  int depth;
};
thread_local constinit std::array<Stack, 32> stacks{};

Stack* open_stack(Domain domain) {
  Stack* free = nullptr;
  for (Stack& stack : stacks) {
    if (stack.domain == domain) return &stack;
    if (stack.depth == 0 && free == nullptr) free = &stack;
  }
  if (free != nullptr) free->domain = domain;
  return free;
}

void set_payload(const Attributes& attributes, spool::Details& details) {
  const auto set = [&](spool::Payload type, auto value) {
    details.payload_type = type;
    details.payload = std::bit_cast<std::uint64_t>(value);
  };
  const auto& payload = attributes.payload;
  using enum spool::Payload;
  const std::int32_t type = attributes.payloadType;
  if (type == NVTX_PAYLOAD_TYPE_UNSIGNED_INT64) set(kUnsigned, payload.ullValue);
  if (type == NVTX_PAYLOAD_TYPE_UNSIGNED_INT32) set(kUnsigned, std::uint64_t{payload.uiValue});
  if (type == NVTX_PAYLOAD_TYPE_INT64) set(kSigned, payload.llValue);
  if (type == NVTX_PAYLOAD_TYPE_INT32) set(kSigned, std::int64_t{payload.iValue});
  if (type == NVTX_PAYLOAD_TYPE_DOUBLE) set(kDouble, payload.dValue);
  if (type == NVTX_PAYLOAD_TYPE_FLOAT) set(kDouble, double{payload.fValue});
}

// `Source` is a text, a wide text or Attributes.
template <class Source>
void write_details(const Source* source, std::int64_t time_ns) {
  if constexpr (std::is_same_v<Source, Attributes>) {
    if (source == nullptr || source->size < sizeof(Attributes)) return;
    if (source->category == 0 && source->payloadType == NVTX_PAYLOAD_UNKNOWN) return;
    spool::Details details{.head = {.type = Type::kDetails, .time_ns = time_ns},
                           .category = source->category};
    set_payload(*source, details);
    write(details);
  }
}

template <class Source>
void write_event(Type type, int depth, Domain domain, const Source* source) {
  const std::int64_t now = now_in_window();
  if (now == 0) return;
  const Head head{.type = type,
                  .depth = static_cast<std::uint8_t>(depth),
                  .name = id_in_spool(domain),
                  .time_ns = now};
  write_details(source, now);
  write(head, Message(source).text());
}

template <class Source>
void mark(Domain domain, const Source* source) {
  write_event(Type::kMark, 0, domain, source);
}

template <class Source>
int push(Domain domain, const Source* source) {
  Stack* const stack = open_stack(domain);
  if (stack == nullptr) {
    if (now_in_window() != 0) count_lost(spool::Loss::kTooManyDomains);
    return NVTX_NO_PUSH_POP_TRACKING;
  }
  const int depth = stack->depth++;
  write_event(Type::kPush, depth, domain, source);
  return depth;
}

int pop(Domain domain) {
  Stack* const stack = open_stack(domain);
  if (stack == nullptr) return NVTX_NO_PUSH_POP_TRACKING;
  if (stack->depth == 0) return -1;
  const int depth = --stack->depth;
  write_event<char>(Type::kPop, depth, domain, nullptr);
  return depth;
}

template <class Source>
nvtxRangeId_t start(Domain domain, const Source* source) {
  static std::atomic<nvtxRangeId_t> last_id;
  const nvtxRangeId_t id = last_id.fetch_add(1, std::memory_order_relaxed) + 1;
  const std::int64_t now = now_in_window();
  if (now == 0) return id;
  const Head head{.type = Type::kRangeStart, .name = id_in_spool(domain), .time_ns = now};
  write_details(source, now);
  write(spool::Numbered{head, id}, Message(source).text());
  return id;
}

void end(Domain /*domain*/, nvtxRangeId_t id) {
  const std::int64_t now = now_in_window();
  if (now != 0) write(spool::Numbered{{.type = Type::kRangeEnd, .time_ns = now}, id});
}

// Names are given at start-up, so they are kept even before the window opens.
template <class Char>
void name_category(Domain domain, std::uint32_t category, const Char* name) {
  if (has_stopped()) return;
  write(spool::Numbered{{.type = Type::kCategoryName, .name = id_in_spool(domain)}, category},
        Message(name).text());
}

template <class Char>
void name_thread(std::uint32_t thread, const Char* name) {
  if (has_stopped()) return;
  // NVTX asks for the system's id, and many programs give pthread_self().
  if (thread == static_cast<std::uint32_t>(::pthread_self())) {
    thread = static_cast<std::uint32_t>(::syscall(SYS_gettid));
  }
  write(Head{.type = Type::kThreadName, .name = thread}, Message(name).text());
}

template <class Char>
Name* keep(const Char* text) {
  return intern(Message(text).text());
}

// One of NVTX's tables of calls. An older NVTX has shorter ones, or lacks some.
class Table {
 public:
  Table(const NvtxExportTableCallbacks& callbacks, NvtxCallbackModule module) {
    NvtxFunctionTable slots = nullptr;
    unsigned int size = 0;
    if (callbacks.GetModuleFunctionTable(module, &slots, &size) != 0) slots_ = {slots, size};
  }

  // `Function` is NVTX's own type for the slot, so that the compiler checks each signature.
  template <class Function>
  void set(std::size_t id, std::type_identity_t<Function> function) const {
    if (id < slots_.size() && slots_[id] != nullptr) {
      *slots_[id] = reinterpret_cast<NvtxFunctionPointer>(function);
    }
  }

 private:
  std::span<NvtxFunctionPointer*> slots_;
};

#define OPSCOPE_HANDLE(module, call, ...) \
  table.set<nvtx##call##_impl_fntype>(NVTX_CBID_##module##_##call, __VA_ARGS__)

void fill_core(const Table& table) {
  const auto on_mark = [](const auto* source) { mark(nullptr, source); };
  const auto on_push = [](const auto* source) { return push(nullptr, source); };
  const auto on_start = [](const auto* source) { return start(nullptr, source); };
  const auto on_category = [](std::uint32_t id, const auto* name) {
    name_category(nullptr, id, name);
  };
  OPSCOPE_HANDLE(CORE, MarkEx, on_mark);
  OPSCOPE_HANDLE(CORE, MarkA, on_mark);
  OPSCOPE_HANDLE(CORE, MarkW, on_mark);
  OPSCOPE_HANDLE(CORE, RangePushEx, on_push);
  OPSCOPE_HANDLE(CORE, RangePushA, on_push);
  OPSCOPE_HANDLE(CORE, RangePushW, on_push);
  OPSCOPE_HANDLE(CORE, RangePop, [] { return pop(nullptr); });
  OPSCOPE_HANDLE(CORE, RangeStartEx, on_start);
  OPSCOPE_HANDLE(CORE, RangeStartA, on_start);
  OPSCOPE_HANDLE(CORE, RangeStartW, on_start);
  OPSCOPE_HANDLE(CORE, RangeEnd, [](nvtxRangeId_t id) { end(nullptr, id); });
  OPSCOPE_HANDLE(CORE, NameCategoryA, on_category);
  OPSCOPE_HANDLE(CORE, NameCategoryW, on_category);
  OPSCOPE_HANDLE(CORE, NameOsThreadA, name_thread<char>);
  OPSCOPE_HANDLE(CORE, NameOsThreadW, name_thread<wchar_t>);
}

// `Call`, with NVTX's handle in place of its Domain.
template <auto Call>
constexpr auto kInDomain = [](nvtxDomainHandle_t domain, auto... arguments) {
  return Call(reinterpret_cast<Domain>(domain), arguments...);
};

void fill_domains(const Table& table) {
  const auto on_create = [](const auto* name) {
    return reinterpret_cast<nvtxDomainHandle_t>(keep(name));
  };
  const auto on_register = [](nvtxDomainHandle_t /*domain*/, const auto* text) {
    return reinterpret_cast<nvtxStringHandle_t>(keep(text));
  };
  OPSCOPE_HANDLE(CORE2, DomainCreateA, on_create);
  OPSCOPE_HANDLE(CORE2, DomainCreateW, on_create);
  OPSCOPE_HANDLE(CORE2, DomainRegisterStringA, on_register);
  OPSCOPE_HANDLE(CORE2, DomainRegisterStringW, on_register);
  OPSCOPE_HANDLE(CORE2, DomainMarkEx, kInDomain<mark<Attributes>>);
  OPSCOPE_HANDLE(CORE2, DomainRangePushEx, kInDomain<push<Attributes>>);
  OPSCOPE_HANDLE(CORE2, DomainRangePop, kInDomain<pop>);
  OPSCOPE_HANDLE(CORE2, DomainRangeStartEx, kInDomain<start<Attributes>>);
  OPSCOPE_HANDLE(CORE2, DomainRangeEnd, kInDomain<end>);
  OPSCOPE_HANDLE(CORE2, DomainNameCategoryA, kInDomain<name_category<char>>);
  OPSCOPE_HANDLE(CORE2, DomainNameCategoryW, kInDomain<name_category<wchar_t>>);
}

}  // namespace
}  // namespace opscope::tracer

// NOLINTNEXTLINE(readability-identifier-naming): NVTX looks for this name.
extern "C" [[gnu::visibility("default")]] int InitializeInjectionNvtx2(
    NvtxGetExportTableFunc_t export_table) {
  using namespace opscope::tracer;
  const KeptErrno kept;
  const auto* const callbacks =
      static_cast<const NvtxExportTableCallbacks*>(export_table(NVTX_ETID_CALLBACKS));
  // With 0, NVTX makes every call do nothing.
  if (callbacks == nullptr || !configure() || has_stopped()) return 0;
  fill_core(Table(*callbacks, NVTX_CB_MODULE_CORE));
  fill_domains(Table(*callbacks, NVTX_CB_MODULE_CORE2));
  return 1;
}
