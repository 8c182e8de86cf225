#pragma once

#include <cstdint>

#include "import/names/fields.h"
#include "model/track.h"

namespace opscope {

// What all events of one name and one set of descriptive fields mean.
struct alignas(8) Meaning {
  // What the event's `id` field stands for.
  enum class IdUse : std::uint8_t { kNothing, kStartsExecutor, kRunsExecutor };

  LabelId label = kNone;
  IdUse id_use = IdUse::kNothing;
  bool is_op = false;
  bool is_allocation = false;
};

// Turns the link fields of one of `track`'s events into its causes and effects.
inline void add_links(Track& track, EventIndex event, const Meaning& meaning,
                      const LinkFields& fields) {
  const auto link = [&](std::uint32_t space, Field field) {
    return Link{.id = fields[field], .space = space, .event = event};
  };
  const auto context = [&](Field type) {
    return Link::kContext + static_cast<std::uint16_t>(fields[type]);
  };
  std::vector<Link>& own_side = track.on_host() ? track.causes : track.effects;
  if (fields.has(Field::kCorrelation)) {
    own_side.push_back(link(Link::kCorrelation, Field::kCorrelation));
  }
  if (fields.has(Field::kEventRecord) && track.on_device()) {
    own_side.push_back(link(Link::kEventRecord, Field::kEventRecord));
  }
  // Some PyTorch versions fill in the correlation id where they know of no op.
  if (fields[Field::kExternalId] != 0 && (meaning.is_op || !track.on_host()) &&
      fields[Field::kExternalId] != fields[Field::kCorrelation]) {
    own_side.push_back(link(Link::kOpInstance, Field::kExternalId));
  }
  if (fields.has(Field::kSequence)) {
    (fields[Field::kForwardThread] == 0 ? track.causes : track.effects)
        .push_back(link(Link::kGradient, Field::kSequence));
  }
  // Every eager op runs under the id -1.
  const bool names_executor = meaning.id_use != Meaning::IdUse::kNothing &&
                              fields.has(Field::kId) && fields[Field::kId] != UINT64_MAX;
  if (names_executor) {
    (meaning.id_use == Meaning::IdUse::kStartsExecutor ? track.causes : track.effects)
        .push_back(link(Link::kExecutor, Field::kId));
  }
  // TensorFlow brackets every task of a thread pool with instants, which no event lies within.
  constexpr std::uint64_t kThreadPoolContext = 15;
  if (fields.has(Field::kProducer) && fields[Field::kProducerType] != kThreadPoolContext &&
      meaning.id_use == Meaning::IdUse::kNothing) {
    track.causes.push_back(link(context(Field::kProducerType), Field::kProducer));
  }
  if (fields.has(Field::kConsumer) && fields[Field::kConsumerType] != kThreadPoolContext &&
      meaning.id_use == Meaning::IdUse::kNothing) {
    track.effects.push_back(link(context(Field::kConsumerType), Field::kConsumer));
  }
}

}  // namespace opscope
