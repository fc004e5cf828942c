// A dense solve that can be interrupted and that reports a singular matrix; Eigen's does neither.
#pragma once

#include <vector>

#include "../base/types.hpp"

namespace kerneltd {

/// A smaller pivot counts as zero.
constexpr double kLeastPivot = 1e-150;

/// P A = L U with partial pivoting, by recursive halving so that nearly all work is products.
class Lu {
 public:
  explicit Lu(Matrix matrix, const Execution& execution = {})
      : factors_(std::move(matrix)), swaps_(std::size_t(factors_.rows())) {
    factor(0, factors_.cols(), execution);
  }

  bool singular() const { return singular_; }

  /// A^-1 rhs, which means nothing if A is singular.
  Matrix solve(Matrix rhs) const {
    swap_rows(rhs, 0, rhs.rows());
    factors_.triangularView<Eigen::UnitLower>().solveInPlace(rhs);
    factors_.triangularView<Eigen::Upper>().solveInPlace(rhs);
    return rhs;
  }

  /// A^-T rhs
  Matrix solve_transposed(Matrix rhs) const {
    factors_.transpose().triangularView<Eigen::Lower>().solveInPlace(rhs);
    factors_.transpose().triangularView<Eigen::UnitUpper>().solveInPlace(rhs);
    for (Index i = rhs.rows() - 1; i >= 0; --i) rhs.row(i).swap(rhs.row(swaps_[i]));
    return rhs;
  }

 private:
  void swap_rows(MatrixRef matrix, Index begin, Index end) const {
    for (Index j = 0; j < matrix.cols(); ++j) {
      for (Index i = begin; i < end; ++i) std::swap(matrix(i, j), matrix(swaps_[i], j));
    }
  }

  /// Factors the columns [begin, end), to which all earlier steps have been applied.
  void factor(Index begin, Index end, const Execution& execution) {
    const Index size = factors_.rows();
    if (end - begin <= 8) {
      for (Index j = begin; j < end; ++j) eliminate(j, begin, end);
      return;
    }
    const Index width = std::min<Index>(256, round_up((end - begin) / 2, 8));
    const Index middle = begin + width;
    factor(begin, middle, execution);
    for (Index left = middle; left < end; left += 256) {
      auto columns = factors_.middleCols(left, std::min<Index>(256, end - left));
      swap_rows(columns, begin, middle);
      factors_.block(begin, begin, width, width)
          .triangularView<Eigen::UnitLower>()
          .solveInPlace(columns.middleRows(begin, width));
      columns.bottomRows(size - middle).noalias() -=
          factors_.block(middle, begin, size - middle, width) * columns.middleRows(begin, width);
      execution.report();
    }
    factor(middle, end, execution);
    swap_rows(factors_.middleCols(begin, width), middle, end);
  }

  void eliminate(Index j, Index begin, Index end) {
    const Index below = factors_.rows() - j - 1;
    const double largest = factors_.col(j).tail(below + 1).cwiseAbs().maxCoeff(&swaps_[j]);
    swaps_[j] += j;
    swap_rows(factors_.middleCols(begin, end - begin), j, j + 1);
    singular_ = singular_ || !(largest > kLeastPivot);
    auto multipliers = factors_.col(j).tail(below);
    multipliers *= 1 / factors_(j, j);
    for (Index k = j + 1; k < end; ++k) factors_.col(k).tail(below) -= factors_(j, k) * multipliers;
  }

  Matrix factors_;
  std::vector<Index> swaps_;
  bool singular_ = false;
};

}  // namespace kerneltd
