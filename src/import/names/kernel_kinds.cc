#include "import/names/kernel_kinds.h"

#include <re2/re2.h>
#include <re2/set.h>

#include <algorithm>
#include <span>

#include "base/text/text.h"
#include "import/names/messages.h"

namespace opscope {
namespace {

template <class Value>
struct KernelRule {
  const char* pattern;  // Matches anywhere in the name, which is in lower case.
  Value value;
};

using enum KernelKind;

// The first that matches applies.
constexpr KernelRule<KernelKind> kKindRules[] = {
    {"^(nccl|rccl|msccl)|(nccl|msccl)(dev)?kernel|nvshmem|^oneccl", kCommunication},
    // Inductor's names list the ops around a kernel as well, so only the prefix counts.
    {"^triton_poi_|^triton_for_", kElementwise},
    {"^triton_(red|per)_.*(norm|softmax)", kNormalization},
    {"^triton_(red|per|spl)_", kReduction},
    {"^triton_tem_.*(attention|flex)", kAttention},
    {"^triton_tem_.*convolution", kConvolution},
    {"^triton_tem_", kMatmul},
    {R"(cross_device_reduce|internode(_ll)?(::|\d)|intranode(::|\d)|deep_ep(::|\d))",
     kCommunication},
    // Only the function's own name: cub has an AllReduce for a block's threads.
    {"^[^<(]*(all_?to_?all|all_?reduce|all_?gather|reduce_?scatter)", kCommunication},
    // These serve attention or a matmul, and are neither.
    {"reshape_and_cache|store_kvcache|rotary|rope_|prepare_grouped_gemm|::transpose<",
     kElementwise},
    {"splitkreduce|_finalize_matmul|^reduce_segments", kReduction},
    {"flash_?(attn|fwd|bwd)|fmha|attention|attn|sdpa|flashinfer.*(prefill|decode)|mla_",
     kAttention},
    {"(nchw|nhwc)to(nhwc|nchw)|swapdimension|tensortransform", kElementwise},
    {"(^|[^a-z])(bn|ln)_(fw|bw)|batch_?norm|layer_?norm|rms_?norm|(group|instance)_?norm|softmax|"
     "rowwisemoments|gammabeta",
     kNormalization},
    {"elementwise_kernel|multi_tensor_apply|catarraybatchedcopy", kElementwise},
    {"conv(olution|olve|\\d|_|fwd|bwd)|fprop|[wd]grad|winograd|[shi](\\d+)?cudnn|fft2d|^igemm_(fwd|"
     "bwd|wrw)|"
     "implicit_gemm|direct_group|depthwise",
     kConvolution},
    {"gemm|gemv|matmul|nvjet|^cijk_|xmma|wvsplitk|marlin|fused_moe_kernel|_mm_kernel", kMatmul},
    {"reduc|argmax|argmin", kReduction},
    {"^(loop|wrapped|input)_|^fusion|eigenmetakernel|pointwise|act_and_mul|silu|gelu|swiglu|relu|"
     "dropout|transpose|cast|quant|bias|copy|fill|_gpu_dt_|adam",
     kElementwise},
};

constexpr KernelRule<bool> kTensorCoreRules[] = {
    // cuBLAS names its plain FP32 kernels "xmma" too, and then says which instruction they use.
    {"ffma|simt|flash\\w*(preprocess|postprocess|combine|convert_dq|dot_do_o)", false},
    {"[hsi](884|1688|8816|16816|16832)|16816|c1688|[himwgu]mma|_mma_|tensorop|nvjet|mfma|xdl|"
     "xmma_(gemm|implicit|sparse|warp_specialized|fprop|dgrad|wgrad)|conv1x1|conv2d_c1_k1|"
     "dgrad_1x1_stride_2x2|direct_group|first_layer_wgrad_kernel|_mi\\d+x\\d+|"
     "flash_(fwd|bwd)|flashattn|fmha|attn_(fwd|bwd)|sdpa|gemmuniversal|marlin|deep_gemm|"
     "(fp8|sm(90|100|120)).*gemm",
     true},
    {"[sdchz]gemm|gemm_f32|gemv|[sh]cudnn|[wd]grad\\w*_engine|convolve_|winograd|fft2d|depthwise|"
     "^cijk_",
     false},
};

// For ops that run on the CPU, which have no kernels.
constexpr KernelRule<KernelKind> kOpRules[] = {
    {"^(gloo|c10d):|^collective|^all-|horovod", kCommunication},
    {"attention", kAttention},
    {"conv(olution|\\d|$)", kConvolution},
    {"matmul|(::|_)(add|b|badd?b)?mm$|linear|^dot|einsum|gemm", kMatmul},
    {"norm|softmax", kNormalization},
    {"reduce|sum$|mean$|argm|pool", kReduction},
    {"(^|::|_)(add|sub|mul|div|pow|neg|exp|log|r?sqrt|tanh|sigmoid|[rg]elu|silu|copy|fill|cast|"
     "select|where|lerp|clamp)|"
     "addc|dropout|threshold|bias|transpose|broadcast|fusion|^(max|min)(imum)?$",
     kElementwise},
};

// Finds the first rule that matches, in one pass over the name.
template <class Value>
class RuleSet {
 public:
  explicit RuleSet(std::span<const KernelRule<Value>> rules) : rules_(rules) {
    for (const KernelRule<Value>& rule : rules) set_.Add(rule.pattern, nullptr);
    set_.Compile();
  }

  std::optional<Value> find(std::string_view name) const {
    std::vector<int> matches;
    if (!set_.Match(name, &matches)) return std::nullopt;
    return rules_[std::ranges::min(matches)].value;
  }

 private:
  std::span<const KernelRule<Value>> rules_;
  RE2::Set set_{RE2::Latin1, RE2::UNANCHORED};
};

// Doubles are left out, as most tensor cores cannot take them. So is a matrix times a vector, which
// waits for memory.
bool is_float32_matrix_math(std::string_view name) {
  return !contains_any(name, {"double", "dgemm", "zgemm", "gemv", "half", "bf16", "bfloat", "fp16",
                              "hgemm", "hcudnn", "f16", "flash"});
}

}  // namespace

void classify_kernel(LabelSpec& spec) {
  static const RuleSet<KernelKind> kKinds(kKindRules);
  static const RuleSet<bool> kTensorCores(kTensorCoreRules);
  const std::string name = to_lower(spec.name);
  WorkDetails& work = spec.work;
  spec.kind = Kind::kKernel;
  work.kind = kKinds.find(name).value_or(kOther);
  work.is_generic = contains_any(name, {"at::native::", "eigen::", "tensorflow::"}) &&
                    !contains(name, "multi_tensor");
  work.is_unaligned =
      work.kind == kMatmul && contains(name, "cutlass") &&
      (contains_any(name, {"_align1>", "_align1:", "_align2"}) || name.ends_with("_align1"));
  if (work.kind == kCommunication) {
    mark_collective(name, spec);
  } else if (work.kind <= kConvolution) {
    // Triton's kernels hide their data type.
    if (!name.starts_with("triton_")) work.tensor_core = kTensorCores.find(name);
    work.misses_tensor_cores =
        work.kind != kOther && work.tensor_core == false && is_float32_matrix_math(name);
  } else {
    work.tensor_core = false;
  }
}

KernelKind kind_of_op_type(std::string_view type) {
  static const RuleSet<KernelKind> kKinds(kOpRules);
  return kKinds.find(to_lower(type)).value_or(kOther);
}

void mark_collective(std::string_view text, LabelSpec& spec) {
  spec.kind = Kind::kCollective;
  spec.work.kind = kCommunication;
  spec.work.collective = collective_kind_in(text);
  spec.work.tensor_core = false;
  spec.work.misses_tensor_cores = false;
  spec.message_type = message_type_in(text);
}

bool is_collective_instruction(std::string_view name) {
  return starts_with_any(name, {"all-reduce", "all-gather", "all-to-all", "ragged-all-to-all",
                                "reduce-scatter", "collective-"});
}

bool only_starts_transfer(std::string_view name) {
  if (name.starts_with('%')) name.remove_prefix(1);
  return is_collective_instruction(name) && contains(before_first(name, " "), "-start");
}

CollectiveKind collective_kind_in(std::string_view text) {
  using enum CollectiveKind;
  constexpr KernelRule<CollectiveKind> kSpellings[] = {{"reducescatter", kReduceScatter},
                                                       {"allreduce", kAllReduce},
                                                       {"crossdevicereduce", kAllReduce},
                                                       {"allgather", kAllGather},
                                                       {"alltoall", kAllToAll},
                                                       {"internode", kAllToAll},
                                                       {"intranode", kAllToAll},
                                                       {"broadcast", kBroadcast},
                                                       {"bcast", kBroadcast},
                                                       {"barrier", kBarrier},
                                                       {"send", kSendRecv},
                                                       {"recv", kSendRecv},
                                                       {"permute", kSendRecv}};
  std::string plain = to_lower(before_first(text, "("));
  std::erase_if(plain, [](char c) { return c == '_' || c == '-'; });
  for (const auto& [spelling, kind] : kSpellings) {
    if (contains(plain, spelling)) return kind;
  }
  return CollectiveKind::kOther;
}

}  // namespace opscope
