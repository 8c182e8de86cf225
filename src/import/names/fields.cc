#include "import/names/fields.h"

#include <utility>

namespace opscope {
namespace {

using Entry = std::pair<std::string_view, Field>;

constexpr auto kFields = std::to_array<Entry>({
    // TensorFlow and XLA
    {"_a", Field::kAsync},
    {"_c", Field::kConsumer},
    {"_ct", Field::kConsumerType},
    {"_p", Field::kProducer},
    {"_pt", Field::kProducerType},
    {"addr", Field::kAddress},
    {"allocation_bytes", Field::kAllocationBytes},
    {"allocator_name", Field::kAllocatorName},
    {"annotation", Field::kAnnotation},
    {"autotune", Field::kAutotune},
    {"bytes_accessed", Field::kBytesAccessed},
    {"bytes_allocated", Field::kInUseBytes},
    {"bytes_available", Field::kAvailableBytes},
    {"bytes_reserved", Field::kReservedBytes},
    {"correlation_id", Field::kCorrelation},
    {"cuda_graph_id", Field::kGraphId},
    {"data_type", Field::kDataType},
    {"device_ordinal", Field::kDeviceOrdinal},
    {"flops", Field::kFlops},
    {"fragmentation", Field::kFragmentation},
    {"hlo_category", Field::kHloCategory},
    {"hlo_module", Field::kHloModule},
    {"hlo_op", Field::kHloOp},
    {"id", Field::kId},
    {"index_on_host", Field::kDeviceOrdinal},
    {"is_func", Field::kIsFunction},
    {"kernel_details", Field::kKernelDetails},
    {"level 0", Field::kTfOp},
    {"long_name", Field::kLongName},
    {"memalloc_details", Field::kMemoryCallDetails},
    {"memcpy_details", Field::kMemcpyDetails},
    {"MemFree_details", Field::kMemoryCallDetails},
    {"memory_residency_details", Field::kMemoryCallDetails},
    {"Memset_details", Field::kMemsetDetails},
    {"model_flops", Field::kModelFlops},
    {"name", Field::kName},
    {"op", Field::kOp},
    {"parallelism", Field::kParallelism},
    {"peak_bytes_in_use", Field::kPeakBytes},
    {"program_id", Field::kProgramId},
    {"requested_bytes", Field::kRequestedBytes},
    {"shape", Field::kShape},
    {"source", Field::kSource},
    {"step_num", Field::kStepNumber},
    {"tf_function_call", Field::kFunctionCall},
    {"tf_op", Field::kTfOp},
    // `record --cuda`, which also writes op_name and op
    {"traced_by", Field::kEventCategory},
    // PyTorch
    {"Addr", Field::kAddress},
    {"block", Field::kBlock},
    {"bytes", Field::kBytes},
    {"Bytes", Field::kSignedBytes},
    {"Call stack", Field::kCallStack},
    {"Collective name", Field::kCollectiveName},
    {"Concrete Inputs", Field::kConcreteInputs},
    {"copy kind", Field::kCopyKind},
    {"correlation", Field::kCorrelation},
    {"device", Field::kDevice},
    {"Device Id", Field::kDeviceId},
    {"Device Type", Field::kDeviceType},
    {"dst kind", Field::kTargetMemory},
    {"dtype", Field::kMessageType},
    {"est. achieved occupancy %", Field::kOccupancy},
    {"External id", Field::kExternalId},
    {"external id", Field::kExternalId},
    {"Fwd thread id", Field::kForwardThread},
    {"graph id", Field::kGraphId},
    {"grid", Field::kGrid},
    {"Input Dims", Field::kInputDims},
    {"Input dims", Field::kInputDims},
    {"Input type", Field::kInputTypes},
    {"labels", Field::kLabels},
    {"Group size", Field::kGroupSize},
    {"In msg nelems", Field::kElementsIn},
    {"Out msg nelems", Field::kElementsOut},
    {"Process Group Name", Field::kGroupName},
    {"Process Group Ranks", Field::kGroupRanks},
    {"registers per thread", Field::kRegisters},
    {"Sequence number", Field::kSequence},
    {"shared memory", Field::kSharedMemory},
    {"src kind", Field::kSourceMemory},
    {"Total Allocated", Field::kInUseBytes},
    {"Total Reserved", Field::kReservedBytes},
    {"wait_on_cuda_event_record_corr_id", Field::kEventRecord},
    {"wait_on_stream", Field::kAwaitedStream},
    // ONNX Runtime
    {"input_type_shape", Field::kInputTypeShapes},
    {"op_name", Field::kOpName},
    {"output_type_shape", Field::kOutputTypeShapes},
    {"parent_name", Field::kParentName},
});

// Every argument of every JSON event is looked up, so this is a constant table with a cheap hash.
constexpr size_t kSlots = 512;

constexpr size_t slot_of(std::string_view key) {
  const auto byte = [&](size_t at) { return size_t{static_cast<std::uint8_t>(key[at])}; };
  return (key.size() * 37 + byte(0) * 11 + byte(key.size() - 1)) % kSlots;
}

constexpr auto kTable = [] {
  std::array<Entry, kSlots> table{};
  for (const Entry& entry : kFields) {
    size_t slot = slot_of(entry.first);
    while (table[slot].second != Field::kIgnored) slot = (slot + 1) % kSlots;
    table[slot] = entry;
  }
  return table;
}();

}  // namespace

Field field_named(std::string_view key) {
  if (key.empty()) return Field::kIgnored;
  size_t slot = slot_of(key);
  while (kTable[slot].second != Field::kIgnored && kTable[slot].first != key) {
    slot = (slot + 1) % kSlots;
  }
  return kTable[slot].second;
}

}  // namespace opscope
