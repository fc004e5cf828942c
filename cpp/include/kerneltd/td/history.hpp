// What a learner knows of its past, besides its sums.
#pragma once

#include "reservoir.hpp"

namespace kerneltd {

struct History {
  Reservoir sample;
  std::int64_t steps = 0;
  std::int64_t next_search = 0;  ///< see Learner
  std::int64_t unsampled = 0;    ///< the steps whose sample was left out of a file

  void record(const Transition& transition) { sample.offer(transition, steps++); }

  void record(const TransitionsView& data) {
    sample.offer(data, steps);
    steps += data.rows;
  }

  void merge(const History& other) {
    sample.merge(other.sample, steps);
    steps += other.steps;
    unsampled += other.unsampled;
  }

  /// The learner's sums lie between the counts and the sample.
  template <class Sums>
  void serialize(Archive& archive, const Sums& serialize_sums) {
    archive.step(steps, 0);
    archive.step(next_search, 0);
    if (archive.drops_data() && next_search > 0) {
      refuse(
          "this stream is still searching for settings, for which it needs its rows: save it with "
          "keep_data, or freeze() it first");
    }
    std::int64_t all = steps;
    if (archive.version() > 1) archive.integer(archive.drops_data() ? all : unsampled, 0, steps);
    serialize_sums();
    sample.serialize(archive);
  }
};

}  // namespace kerneltd
