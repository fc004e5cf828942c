// What a learner knows of its past, besides its sums.
#pragma once

#include "reservoir.hpp"

namespace kerneltd {

struct History {
  Reservoir sample;
  std::int64_t steps = 0;
  std::int64_t next_search = 0;  ///< see Learner

  void record(const Transition& transition) { sample.offer(transition, steps++); }

  void record(const TransitionsView& data) {
    sample.offer(data, steps);
    steps += data.rows;
  }

  void merge(const History& other) {
    sample.merge(other.sample, steps);
    steps += other.steps;
  }

  /// The learner's sums lie between the counts and the sample.
  template <class Sums>
  void serialize(Archive& archive, const Sums& serialize_sums) {
    archive.step(steps, 0);
    archive.step(next_search, 0);
    serialize_sums();
    sample.serialize(archive);
  }
};

}  // namespace kerneltd
