// What the L1 solvers share: the penalty, the stopping rule and the optimality conditions
//
//   slack = vector - (matrix + l2 S^2) w  lies in  l1 S d|w|_1,   S = diag(scales).
//
// With a symmetric matrix they describe an elastic net, and with LSTD's A its L1 fixed point.
#pragma once

#include <algorithm>
#include <cmath>
#include <limits>

#include "../base/checks.hpp"
#include "../td/solve.hpp"

namespace kerneltd {

/// l1 |S w|_1 + l2 |S w|^2 / 2, with S = diag(scales).
struct Penalty {
  explicit Penalty(Index size) : scales(Vector::Ones(size)) {}

  double l1 = 0;
  double l2 = 0;
  Vector scales;           ///< Positive. Standard deviations here standardise the features.
  bool intercept = false;  ///< Whether coordinate 0 goes unpenalised.

  double weight(Index j) const { return intercept && j == 0 ? 0 : scales[j]; }
  double bound(Index j) const { return l1 * weight(j); }
  double ridge(Index j) const { return l2 * weight(j) * weight(j); }

  /// How far coordinate j is from its optimality condition, in the units of l1.
  double violation(Index j, double w, double slack) const {
    const double excess =
        w == 0 ? std::abs(slack) - bound(j) : std::abs(slack - std::copysign(bound(j), w));
    return excess / scales[j];
  }
};

struct Stopping {
  double tolerance = 1e-10;  ///< On SolveReport::residual.
  Index max_iterations = 100000;
};

struct SolveReport {
  bool converged = true;
  Index iterations = 0;
  /// The largest violation over l1, or over the largest |vector / scales| when l1 is 0.
  double residual = 0;
};

/// In the units of a reward times a feature, l1 may pass the limit on either.
inline void require_l1(double l1) {
  if (!(l1 >= 0 && std::isfinite(l1)))
    refuse("l1 is ", l1, ", but must be finite and not negative");
}

inline void require_scales(const Vector& scales, Index size) {
  require_vector("scales", scales, size);
  if (scales.minCoeff() <= 0) refuse("scales holds ", scales.minCoeff(), ", but must be positive");
}

inline void require_settings(const Penalty& penalty, const Stopping& stopping) {
  require_l1(penalty.l1);
  require_nonnegative("l2", penalty.l2);
  require_nonnegative("tol", stopping.tolerance);
  require_count("max_iter", stopping.max_iterations, 1, std::numeric_limits<Index>::max());
}

/// Requires a finite, symmetric matrix with no negative diagonal entry. Comparing M v with M'v
/// for one irregular v reads the matrix once and in order, which a sparse solve barely outlasts.
inline void require_symmetric(const char* name, const MatrixView& matrix) {
  const Index size = matrix.rows();
  const Vector norms = matrix.diagonal().cwiseAbs().cwiseSqrt();
  Vector probe(size), forward = Vector::Zero(size), backward(size);
  for (Index j = 0; j < size; ++j) {
    const double multiple = 0.6180339887498949 * double(j);
    probe[j] = (1 + multiple - std::floor(multiple)) / (norms[j] > 0 ? norms[j] : 1);
  }
  for (Index j = 0; j < size; ++j) {
    forward += probe[j] * matrix.col(j);
    backward[j] = probe.dot(matrix.col(j));
  }
  const double tolerance = 1e-6 * std::sqrt(double(size));
  for (Index j = 0; j < size; ++j) {
    if (matrix(j, j) >= 0 && std::abs(forward[j] - backward[j]) <= tolerance * norms[j]) continue;
    require_finite(name, matrix);
    refuse(name, " must be symmetric and positive semidefinite, but row ", j, " shows otherwise");
  }
}

inline void check_l1_problem(Index size, const MatrixView& matrix, const VectorView& vector,
                             const Penalty& penalty, const Stopping& stopping) {
  require_size("the matrix", matrix.rows(), size, "rows");
  require_size("the matrix", matrix.cols(), size, "columns");
  require_size("the vector", vector.size(), size);
  require_scales(penalty.scales, size);
  require_settings(penalty, stopping);
}

/// slack = vector - (matrix + l2 S^2) w, reading only the columns where w is not zero.
inline void compute_slack(const MatrixView& matrix, const VectorView& vector,
                          const Penalty& penalty, const Vector& w, Vector& slack) {
  slack = vector;
  for (Index j = 0; j < w.size(); ++j) {
    if (w[j] == 0) continue;
    slack -= w[j] * matrix.col(j);
    slack[j] -= w[j] * penalty.ridge(j);
  }
}

/// The smallest l1 at which every penalised weight is zero.
inline double largest_useful_l1(const MatrixView& matrix, const VectorView& vector,
                                const Penalty& penalty) {
  const double intercept = penalty.intercept && matrix(0, 0) > 0 ? vector[0] / matrix(0, 0) : 0;
  double largest = 0;
  for (Index j = penalty.intercept ? 1 : 0; j < vector.size(); ++j) {
    largest = std::max(largest, std::abs(vector[j] - matrix(j, 0) * intercept) / penalty.scales[j]);
  }
  return largest;
}

/// Judges violations for one solve. No tolerance can ask for less than the slack's rounding error.
class OptimalityTest {
 public:
  OptimalityTest(const MatrixView& matrix, const VectorView& vector, const Penalty& penalty,
                 double tolerance)
      : diagonal_(matrix.data(), matrix.rows(), Eigen::InnerStride<>(matrix.outerStride() + 1)),
        largest_term_(vector.cwiseQuotient(penalty.scales).cwiseAbs().maxCoeff()),
        largest_norm_(diagonal_.cwiseAbs().cwiseSqrt().cwiseQuotient(penalty.scales).maxCoeff()),
        unit_(penalty.l1 > 0 ? penalty.l1 : largest_term_),
        requested_(tolerance * std::min(unit_, largest_term_)) {}

  double residual(double violation) const { return unit_ > 0 ? violation / unit_ : violation; }

  /// The largest violation that counts as optimal at w.
  double allowance(const Vector& w) const {
    const double terms =
        largest_term_ + largest_norm_ * diagonal_.cwiseAbs().cwiseSqrt().dot(w.cwiseAbs());
    return std::max(requested_, std::min(kRounding * terms, ceiling()));
  }

  /// Whether a violation is small enough to be worth comparing with the allowance.
  bool is_close(double violation) const { return violation <= std::max(requested_, ceiling()); }

 private:
  static constexpr double kRounding = 4 * std::numeric_limits<double>::epsilon();

  // Runaway weights must not pass by inflating their own rounding error.
  double ceiling() const { return 1e-8 * largest_term_; }

  Eigen::Map<const Vector, 0, Eigen::InnerStride<>> diagonal_;
  double largest_term_;
  double largest_norm_;
  double unit_;
  double requested_;
};

}  // namespace kerneltd
