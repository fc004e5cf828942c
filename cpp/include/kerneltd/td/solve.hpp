// The solve of (A + ridge) w = b that every estimator and the search use.
#pragma once

#include <stdexcept>

#include "../linalg/lu.hpp"

namespace kerneltd {

/// Floors on the ridge, absolute and relative to A's diagonal, so that l2 = 0 has an answer.
constexpr double kLeastRidge = 1e-30, kLeastRelativeRidge = 1e-13;

/// The sums have no solution in double precision. The model is intact, and may learn on.
class SolveError : public std::domain_error {
 public:
  SolveError()
      : std::domain_error(
            "the LSTD system is singular, or its solution overflows; raise l2, lower gamma or "
            "rescale the features") {}
};

/// `sum` is A's entry for the intercept: the sum of 1 - discount. With gamma = 1 and no termination
/// it is zero, and any intercept fits equally well.
inline bool determines_intercept(double sum) { return std::abs(sum) > 1e-9; }

/// Readies A + ridge, where `ridge` is the diagonal that was added. It raises that to the floors,
/// and cuts out intercepts (see Basis) that are undetermined. Returns whether it did the latter.
inline bool make_solvable(MatrixRef system, const VectorView& ridge, Index intercepts) {
  for (Index i = 0; i < system.rows(); ++i) {
    const double scale = i < intercepts ? 0 : std::abs(system(i, i) - ridge[i]);
    system(i, i) += std::max(0.0, kLeastRelativeRidge * scale + kLeastRidge - ridge[i]);
  }
  auto constants = system.topLeftCorner(intercepts, intercepts);
  if (intercepts == 0 || determines_intercept(constants.sum())) return false;
  system.topRows(intercepts).setZero();
  system.leftCols(intercepts).setZero();
  constants.setIdentity();
  return true;
}

inline void require_solved(bool regular, const MatrixView& weights) {
  if (!regular || !(weights.squaredNorm() < 1e300)) throw SolveError();
}

/// The weights, given the factors of a system for which `make_solvable` returned `held`.
inline Matrix solve_factored(const Lu& lu, bool held, Index intercepts, Matrix rhs) {
  if (held) rhs.topRows(intercepts).setZero();
  Matrix weights = lu.solve(std::move(rhs));
  require_solved(!lu.singular(), weights);
  return weights;
}

/// The same for a penalty that is itself nearly singular, as the Gram matrix of raw kernel features
/// is. Its diagonal says nothing of its least eigenvalue, so the floors are added in full.
inline bool make_solvable(MatrixRef system, Index intercepts) {
  return make_solvable(system, Vector::Zero(system.rows()), intercepts);
}

/// For such a penalty. Undetermined intercepts come out as zero.
inline Matrix solve_system(Matrix system, Index intercepts, Matrix rhs,
                           const Execution& execution) {
  const bool held = make_solvable(system, intercepts);
  return solve_factored(Lu(std::move(system), execution), held, intercepts, std::move(rhs));
}

}  // namespace kerneltd
