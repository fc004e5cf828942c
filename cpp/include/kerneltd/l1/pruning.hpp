// The online pruning rule of Zhang, Zhu and Niu (equation 37).
#pragma once

#include "../base/checks.hpp"

namespace kerneltd {

class Pruning {
 public:
  explicit Pruning(double threshold) : threshold_(threshold) {
    require_nonnegative("prune_threshold", threshold);
  }

  /// Whether a centre's weights (a row of `weights`) are all within the threshold. The newest
  /// centre is spared, as it has had no time to earn a weight.
  bool removes(const MatrixView& weights, Index center) const {
    return center + 1 < weights.rows() && weights.row(center).cwiseAbs().maxCoeff() <= threshold_;
  }

 private:
  double threshold_;
};

}  // namespace kerneltd
