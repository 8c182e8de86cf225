#pragma once

#include <array>
#include <cstdint>
#include <ctime>
#include <limits>

// What the injected library (tracer/) and `record --cuda` agree on. They come from one build.
//
// Each traced process maps a file, its spool: a Header, then chunks. A chunk belongs to one thread,
// which appends records to it and then publishes their length. So a record is the kernel's to keep
// as soon as it is written, and the spool can be read at any moment, however its writer ends.
namespace opscope::spool {

constexpr const char* kFolderVariable = "OPSCOPE_TRACE_FOLDER";
// "START STOP BYTES": the window in nanoseconds, and the size at which a recording ends.
constexpr const char* kLimitsVariable = "OPSCOPE_TRACE_LIMITS";
// Copies of CUPTI to try in turn, separated by colons.
constexpr const char* kCuptiVariable = "OPSCOPE_TRACE_CUPTI";

constexpr std::uint64_t kMagic = 0x316c6f6f'7073706f;
// The header takes one block, and a chunk several. A block that starts no chunk starts with zeros.
constexpr std::uint32_t kBlockBytes = 4096;
constexpr std::int64_t kNever = std::numeric_limits<std::int64_t>::max();

// The clock of every time in a spool.
inline std::int64_t now_ns() {
  timespec time{};
  ::clock_gettime(CLOCK_MONOTONIC, &time);
  return std::int64_t{time.tv_sec} * 1'000'000'000 + time.tv_nsec;
}

enum class Loss : std::uint8_t { kNoSpace, kInSignalHandler, kTooManyDomains, kInCupti, kCount };

enum class GpuState : std::uint32_t {
  kUnused,
  kTracing,
  kFinished,  // CUPTI has handed over all that it had.
  kNoCupti,
  kCuptiInUse,
  kCuptiFailed,
};

// Fields that change are read and written atomically.
struct Header {
  std::uint64_t magic;
  std::int64_t created_ns;
  std::int64_t start_ns;
  std::int64_t stop_ns;  // Either side may bring it forward.
  std::int32_t process;
  std::int32_t rank;  // Negative when it has none.
  std::array<char, 32> program;
  std::uint32_t reached_size;
  std::int32_t growth_error;  // The errno with which the file last refused to grow.
  GpuState gpu_state;
  std::uint32_t is_loading_cupti;
  std::uint32_t cupti_is_newer;  // Than the headers that the tracer was built with.
  std::int64_t gpu_flushed_ns;   // When CUPTI was last seen to hold nothing back.
  std::array<std::uint64_t, static_cast<std::size_t>(Loss::kCount)> lost;
  std::array<char, 1024> cupti_failure;
};
static_assert(sizeof(Header) <= kBlockBytes);

struct Chunk {
  std::uint32_t bytes;  // With this header. Written last.
  std::uint32_t used;   // By whole records after it.
  std::uint64_t thread;
  std::array<char, 16> thread_name;
};

enum class Type : std::uint8_t {
  // A Head and a text.
  kName,        // Gives `name` its text.
  kThreadName,  // `name` is the thread.
  kThreadExit,  // The text is the name that the system had for it.
  kPush,        // In this and all NVTX records, `name` is the domain, or 0.
  kPop,
  kMark,
  // The struct of that name, and for some a text.
  kRangeStart,
  kRangeEnd,
  kCategoryName,
  kDetails,
  kCall,
  kKernel,
  kTransfer,
  kDevice,
};

struct Head {
  std::uint16_t bytes;  // Of the whole record, a multiple of 8. NULs pad its text.
  Type type;
  std::uint8_t depth;  // Pairs a pop with its push, though records between them be missing.
  std::uint32_t name;
  std::int64_t time_ns;
};

// Both ends of a range that any thread may end, and a category's name.
struct Numbered {
  Head head;
  std::uint64_t number;
};

enum class Payload : std::uint32_t { kNone, kUnsigned, kSigned, kDouble };

// Belongs to its thread's next record, which has the same time.
struct Details {
  Head head;
  std::uint64_t payload;
  Payload payload_type;
  std::uint32_t category;
};

// Into the CUDA runtime or driver.
struct Call {
  Head head;
  std::int64_t end_ns;
  std::uint32_t thread;
  std::uint32_t correlation;
};

// Zero times are unknown.
struct Work {
  std::int64_t end_ns;
  std::uint32_t device;
  std::uint32_t stream;
  std::uint32_t correlation;
  std::uint32_t runtime_correlation;  // Where a copy's runtime call has an id of its own.
};

struct Kernel {
  Head head;
  Work work;
  std::array<std::int32_t, 3> grid;
  std::array<std::int32_t, 3> block;
  std::int32_t static_shared_bytes;
  std::int32_t dynamic_shared_bytes;
  std::uint64_t registers;
};

enum class Memory : std::uint8_t { kUnknown, kPageable, kPinned, kDevice, kArray, kManaged };

// A copy or a memset.
struct Transfer {
  Head head;
  Work work;
  std::uint64_t bytes;
  Memory source;
  Memory destination;
  std::uint8_t is_memset;
  std::uint8_t is_async;
};

// `name` is its number, and the text its model.
struct Device {
  Head head;
  std::uint64_t memory_bytes;
  std::uint64_t memory_bytes_per_second;
  std::uint32_t clock_khz;
  std::uint32_t cores;
  std::uint32_t compute_major;
  std::uint32_t compute_minor;
};

}  // namespace opscope::spool
