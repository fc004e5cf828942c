// The L1 half of OSKRLSTD-L1: weights by subiteration, and pruning of the centres that they drop.
#pragma once

#include <optional>

#include "../td/kernel_engine.hpp"
#include "pruning.hpp"
#include "subiteration.hpp"

namespace kerneltd {

class PrunedWeights {
 public:
  PrunedWeights(Subiteration subiteration, std::optional<Pruning> pruning, Index signals)
      : subiteration_(std::move(subiteration)), pruning_(pruning), alpha_(0, signals) {}

  MatrixView weights(Index size) const { return alpha_.topRows(size); }
  /// The rounds that the latest step's subiteration ran.
  Index rounds() const { return rounds_; }

  void reserve(Index capacity) {
    enlarge(alpha_, capacity, alpha_.cols());
    subiteration_.reserve(capacity);
  }

  /// Line 17 of Algorithm 3 discards line 15's pruning, so one pass after admission is the same.
  void follow_step(KernelEngine& engine) {
    TdEngine& td = engine.td;
    if (td.size() > alpha_.rows()) reserve(next_capacity(td.size()));
    const DeferredMatrix& inverse = td.inverse();
    rounds_ = 0;
    for (Index s = 0; s < alpha_.cols(); ++s) {
      auto alpha = alpha_.col(s).head(td.size());
      rounds_ = std::max(rounds_, subiteration_.run(inverse, td.weights().col(s), alpha));
    }
    for (Index center = td.size() - 1; pruning_ && center >= 0; --center) {
      if (!pruning_->removes(weights(td.size()), center)) continue;
      erase_row(alpha_, center, td.size());
      engine.remove_center(center);
    }
  }

  void serialize(Archive& archive, Index size) {
    reserve(size);
    archive.entries(alpha_.topRows(size));
    archive.size(rounds_);
  }

 private:
  Subiteration subiteration_;
  std::optional<Pruning> pruning_;
  Matrix alpha_;
  Index rounds_ = 0;
};

}  // namespace kerneltd
