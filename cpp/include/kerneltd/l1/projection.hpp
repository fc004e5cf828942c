// The projection step of the nested problem, kept recursively.
#pragma once

#include <algorithm>
#include <cmath>

#include "../base/checks.hpp"
#include "../linalg/cholesky.hpp"
#include "../linalg/rotations.hpp"

namespace kerneltd {

/// The quadratic (b - A w)' C^+ (b - A w) / 2, for C = sum phi phi', A = sum phi d' and
/// b = sum phi r', where d = phi - gamma phi_next.
///
/// C may be singular, so the factor is L L' = C + E, with a diagonal E just above C's rounding
/// error. With T = L^-1 A and t = L^-1 b, `gram` is T'T and `linear` is T't. `refined_linear`
/// then removes E's bias by iterative refinement.
///
/// A transition is rotated into [L' T t] as in a QR factorisation, which is O(n^2), stable at any
/// rank and free of allocation. E depends only on C's diagonal, so `add` and `assign` agree.
class Projection {
 public:
  Projection(Index size, Index signals)
      : lower_(std::sqrt(kSmallestJitter) * Matrix::Identity(size, size)),
        whitened_(Matrix::Zero(size + signals, size)),
        gram_(Matrix::Zero(size, size)),
        linear_(Matrix::Zero(size, signals)),
        squares_(Vector::Zero(size)),
        jitters_(Vector::Constant(size, kSmallestJitter)),
        row_(Vector::Zero(size)),
        target_(Vector::Zero(size + signals)),
        leftover_(target_) {}

  Index size() const { return gram_.rows(); }
  Index signals() const { return linear_.cols(); }
  const Matrix& gram() const { return gram_; }
  const Matrix& linear() const { return linear_; }

  /// Rebuilds from the sums in O(n^3), reading the lower triangle of C. After a throw, the
  /// projection must be assigned again.
  void assign(const MatrixView& c, const MatrixView& a, const MatrixView& b, const Poll& poll) {
    const Index n = size();
    squares_ = c.diagonal();
    for (relative_jitter_ = kRelativeJitter; !factor(c, poll); relative_jitter_ *= 16) {
      if (relative_jitter_ > 1e-5) {
        refuse("covariance must be positive semidefinite");
      }
    }
    whitened_.topRows(n) = a.transpose();
    whitened_.bottomRows(signals()) = b.transpose();
    for (Index first = 0; first < whitened_.rows(); first += kPanel) {
      if (poll) poll(0);
      auto panel = whitened_.middleRows(first, std::min(kPanel, whitened_.rows() - first));
      lower_.transpose().triangularView<Eigen::Upper>().solveInPlace<Eigen::OnTheRight>(panel);
    }
    for (Index first = 0; first < n; first += kPanel) {
      if (poll) poll(0);
      const Index width = std::min(kPanel, n - first);
      gram_.block(first, first, n - first, width).noalias() =
          whitened_.middleRows(first, n - first) * whitened_.middleRows(first, width).transpose();
    }
    gram_.triangularView<Eigen::StrictlyUpper>() = gram_.transpose();
    linear_.noalias() = whitened_.topRows(n) * whitened_.bottomRows(signals()).transpose();
  }

  /// Adds a transition. `on_change(u, v)` is called for each change gram += u u' - v v'.
  template <typename OnChange>
  void add(const VectorView& features, const VectorView& difference, const VectorView& rewards,
           const OnChange& on_change) {
    if (features.isZero(0)) return;  // It would add only rounding error.
    squares_ += features.cwiseAbs2();
    // A jitter is raised by a row with no target. That happens once per fourfold growth.
    for (Index j = 0; j < size(); ++j) {
      const double jitter = jitter_for(squares_[j]);
      if (jitter <= jitters_[j]) continue;
      row_.setZero();
      row_[j] = std::sqrt(jitter - jitters_[j]);
      jitters_[j] = jitter;
      target_.setZero();
      rotate_in(on_change);
    }
    row_ = features;
    target_ << difference, rewards;
    rotate_in(on_change);
  }

  /// The linear term for which `gram` has the refined projection's gradient at w.
  ///
  /// Refining u = (C + E)^-1 (b - A w) by u += (C + E)^-1 (b - A w - C u) adds (C + E)^-1 E u. It
  /// squares the bias along each eigenvector of C, and E is so small that a second step would
  /// only recover C's rounding error.
  void refined_linear(Index signal, const Vector& w, Vector& linear) {
    const auto transposed = whitened_.topRows(size());
    row_.noalias() = transposed.transpose() * w;
    row_ = whitened_.row(size() + signal).transpose() - row_;
    lower_.transpose().triangularView<Eigen::Upper>().solveInPlace(row_);
    row_.array() *= jitters_.array();
    lower_.triangularView<Eigen::Lower>().solveInPlace(row_);
    linear = linear_.col(signal);
    linear.noalias() += transposed * row_;
  }

 private:
  static constexpr double kRelativeJitter = 0x1p-45;
  static constexpr double kSmallestJitter = 1e-290;  // Keeps an all-zero feature's pivot positive.
  static constexpr Index kPanel = 128;               // Rows or columns between polls.

  double jitter_for(double square) const {
    if (!(square > 0)) return kSmallestJitter;
    if (std::isinf(square)) return square;  // Its exponent would overflow an int below.
    const int next_even_exponent = (std::ilogb(square) | 1) + 1;
    return std::max(kSmallestJitter, std::ldexp(relative_jitter_, next_even_exponent));
  }

  /// False if C + E is not definite.
  bool factor(const MatrixView& c, const Poll& poll) {
    const Index n = size();
    for (Index j = 0; j < n; ++j) jitters_[j] = jitter_for(squares_[j]);
    lower_ = c;
    lower_.diagonal() += jitters_;
    const auto pivot = [&](Index j, double square) {
      return square > jitters_[j] / 2 ? square : 0;
    };
    return factor_cholesky(lower_, pivot, poll);
  }

  /// Rotations preserve inner products, so [T t]'[T t] gains the target's square and loses that
  /// of the part which the features leave unexplained.
  template <typename OnChange>
  void rotate_in(const OnChange& on_change) {
    const Index n = size();
    leftover_ = target_;
    for (Index j = 0; j < n; ++j) {
      if (row_[j] == 0) continue;
      const Givens rotation = Givens::zeroing(lower_(j, j), row_[j]);
      rotation.apply(&lower_(j, j), &row_[j], n - j);
      rotation.apply(&whitened_(0, j), leftover_.data(), leftover_.size());
    }
    const auto added = target_.head(n), subtracted = leftover_.head(n);
    for (Index j = 0; j < n; ++j) gram_.col(j) += target_[j] * added - leftover_[j] * subtracted;
    for (Index s = 0; s < signals(); ++s) {
      linear_.col(s) += target_[n + s] * added - leftover_[n + s] * subtracted;
    }
    on_change(added, subtracted);
  }

  Matrix lower_;
  Matrix whitened_;  // [T t]', so that a rotation runs down a column.
  Matrix gram_;
  Matrix linear_;
  Vector squares_;  // C's diagonal.
  Vector jitters_;  // E's diagonal.
  double relative_jitter_ = kRelativeJitter;

  // Scratch, not state.
  Vector row_;
  Vector target_;
  Vector leftover_;
};

}  // namespace kerneltd
