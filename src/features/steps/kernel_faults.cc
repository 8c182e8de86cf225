#include "features/steps/kernel_faults.h"

#include "derive/activity/episodes.h"
#include "derive/activity/model_map.h"
#include "import/names/device_peaks.h"
#include "import/names/op_types.h"

namespace opscope {
namespace {

// Scaling, masks, casts, dropout and copies can lie between a softmax and its matmuls.
constexpr EventIndex kFurthestMatmul = 8;

void mark_attention(const Profile& profile, const Track& track,
                    std::vector<std::optional<KernelFault>>& faults) {
  const std::vector<bool> is_matmul = names::ops_among(profile, names::kBatchedMatmulOps);
  const std::vector<bool> is_softmax = names::ops_among(profile, names::kSoftmaxOps);
  const auto is = [&](const std::vector<bool>& ops, EventIndex event) {
    return track.origin[event].op != kNone && ops[track.origin[event].op];
  };
  EventIndex scores = kNone;
  EventIndex softmax = kNone;
  for (EventIndex event = 0; event < track.size(); ++event) {
    if (is(is_softmax, event) && scores != kNone && event - scores <= kFurthestMatmul)
      softmax = event;
    if (!is(is_matmul, event) || profile.label_of(track, event).work.kind != KernelKind::kMatmul)
      continue;
    if (softmax != kNone && event - softmax <= kFurthestMatmul) {
      std::fill(faults.begin() + scores, faults.begin() + event + 1,
                KernelFault::kUnfusedAttention);
    }
    scores = event;
    softmax = kNone;
  }
}

}  // namespace

KernelFaults find_kernel_faults(const Selection& selection) {
  const Profile& profile = selection.profile();
  const auto& tuning = selection.shared<Tuning>();
  KernelFaults all(profile.tracks.size());
  for (TrackId id = 0; id < profile.tracks.size(); ++id) {
    const Track& track = profile.tracks[id];
    if (!track.on_device() || !profile.devices[track.device].is_gpu()) continue;
    const auto& model = selection.shared<ModelMap>();
    const bool is_capable = has_tensor_cores(profile.devices[track.device]);
    all[id].resize(track.size());
    mark_attention(profile, track, all[id]);
    for (EventIndex event = 0; event < track.size(); ++event) {
      const WorkDetails& work = profile.label_of(track, event).work;
      std::optional<KernelFault>& fault = all[id][event];
      const bool is_pointwise =
          work.kind == KernelKind::kElementwise || work.kind == KernelKind::kNormalization;
      if (profile.label_of(track, event).kind != Kind::kKernel ||
          tuning.covers(track.start[event])) {
        fault.reset();
      } else if (fault) {
        continue;
      } else if (work.is_unaligned) {
        fault = KernelFault::kUnaligned;
      } else if (work.misses_tensor_cores && is_capable) {
        fault = KernelFault::kFloat32;
      } else if (is_pointwise && work.is_generic &&
                 model.spot_of({id, event}).phase != Phase::kOptimizer) {
        fault = KernelFault::kUnfusedElementwise;
      }
    }
  }
  return all;
}

}  // namespace opscope
