// Radial kernels: a profile of the distance |B^-1 (x - y)|, with k(x, x) = 1.
#pragma once

#include "encoding.hpp"
#include "linalg/lu.hpp"
#include "linalg/profiles.hpp"
#include "trend.hpp"

namespace kerneltd {

/// With d = |B^-1 (x - y)|: exp(-d^2 / 2); (1 + s) exp(-s) at s = sqrt(3) d; or
/// (1 + s + s^2 / 3) exp(-s) at s = sqrt(5) d.
class Kernel {
 public:
  Kernel(KernelFamily family = KernelFamily::Gaussian, double bandwidth = 1)
      : Kernel(family, Matrix::Constant(1, 1, bandwidth)) {}

  /// `bandwidth` is 1 x 1, one entry for each column of a state, or the square matrix B.
  ///
  /// `warp` is empty, or has a row (centre, scale) for each column. Before distances are taken, a
  /// column with a positive scale becomes scale asinh((x - centre) / scale), which draws in its
  /// tails. One with a negative scale is dormant: it has only ever held `centre`, and is ignored.
  ///
  /// `encoding` comes before both, so they cover the columns that it gives. A `trend` reads the
  /// encoded and warped state, and gives a model further features.
  Kernel(KernelFamily family, Matrix bandwidth, Matrix warp = {}, Encoding encoding = Encoding(),
         Trend trend = {})
      : family_(family),
        bandwidth_(std::move(bandwidth)),
        warp_(std::move(warp)),
        encoding_(std::move(encoding)),
        trend_(std::move(trend)) {
    require_count("the size of bandwidth", bandwidth_.rows(), 1);
    if (warp_.size() == 0) warp_.resize(0, 2);
    if (warped()) require_size("warp", warp_.rows(), bandwidth_.rows(), "rows");
    require_rows("warp", warp_, 2);
    for (const double scale : warp_.col(1)) {
      if (scale > 0) require_between("a scale of warp", scale, 1e-99, 1e99);
    }
    if (diagonal()) {
      for (const double width : bandwidth_.col(0)) require_between("bandwidth", width, 1e-99, 1e99);
      inverse_ = bandwidth_.cwiseInverse();
      return;
    }
    require_size("a bandwidth matrix", bandwidth_.cols(), bandwidth_.rows(), "columns");
    if (!bandwidth_.allFinite()) refuse("bandwidth must be finite");
    // Rows carry the columns' units, which must not sway the pivots or the test of singularity.
    const Vector units = bandwidth_.cwiseAbs().rowwise().maxCoeff();
    for (const double unit : units) require_between("a row of bandwidth", unit, 1e-99, 1e99);
    const Lu lu(units.cwiseInverse().asDiagonal() * bandwidth_);
    inverse_ = lu.solve(Matrix::Identity(units.size(), units.size()));
    if (lu.singular() || !(inverse_.norm() < 1e14)) refuse("the bandwidth matrix is singular");
    inverse_ *= units.cwiseInverse().asDiagonal();
  }

  KernelFamily family() const { return family_; }
  const Matrix& bandwidth() const { return bandwidth_; }

  const Matrix& warp() const { return warp_; }
  bool warped() const { return warp_.rows() > 0; }
  const Encoding& encoding() const { return encoding_; }
  const Trend& trend() const { return trend_; }
  /// Whether `prepare` changes anything.
  bool prepares() const { return warped() || !encoding_.empty(); }

  /// Whether a column is dormant, and has no part in the other columns' distances.
  bool dormant(Index column) const {
    if (!warped() || warp_(column, 1) >= 0) return false;
    return diagonal() || (bandwidth_.row(column).array() != 0).count() +
                                 (bandwidth_.col(column).array() != 0).count() ==
                             2;
  }

  /// Makes a dormant column count, with `scale` as its bandwidth. States that hold its old value
  /// keep their kernel values.
  void wake(Index column, double scale) {
    const Index j = diagonal() ? 0 : column;
    warp_(column, 1) = scale;
    bandwidth_(column, j) = scale;
    inverse_(column, j) = 1 / scale;
  }

  /// Encodes and warps, a column a state.
  void prepare(const MatrixView& states, MatrixRef out) const {
    encoding_.apply(states, out);
    for (Index c = 0; c < warp_.rows(); ++c) {
      const double center = warp_(c, 0), scale = warp_(c, 1);
      if (scale == 0) continue;
      for (double& x : out.row(c)) x = scale > 0 ? scale * std::asinh((x - center) / scale) : 0;
    }
  }

  void require_columns(Index columns) const {
    encoding_.require_columns(columns);
    if (trend_.size() > 0)
      require_size("the trend", trend_.inputs(), encoding_.width(columns), "inputs");
    if (bandwidth_.rows() == 1 && !warped()) return;
    require_size("bandwidth", bandwidth_.rows(), encoding_.width(columns));
  }

  /// out = B^-1 states, a column a state, which must be prepared already.
  void scale(const MatrixView& states, MatrixRef out) const {
    if (inverse_.size() == 1 && states.outerStride() == states.rows() &&
        out.outerStride() == out.rows()) {
      // As one long vector, which short columns cannot break up.
      Eigen::Map<Vector>(out.data(), out.size()) =
          inverse_(0, 0) * Eigen::Map<const Vector>(states.data(), states.size());
    } else if (inverse_.size() == 1) {
      out = inverse_(0, 0) * states;
    } else if (diagonal()) {
      out = inverse_.col(0).asDiagonal() * states;
    } else if (states.cols() == 1) {
      out.col(0).noalias() = inverse_ * states.col(0);
    } else {
      out.noalias() = inverse_ * states;
    }
  }

  double of_squared_distance(double squared_distance) const {
    simd::Packet packet[1] = {simd::splat(squared_distance)};
    with_family(family_, [&](auto family) { apply_profile<double, family(), false>(packet); });
    return Eigen::internal::pfirst(packet[0]);
  }

  bool operator==(const Kernel& other) const {
    return family_ == other.family_ && bandwidth_.rows() == other.bandwidth_.rows() &&
           diagonal() == other.diagonal() && bandwidth_ == other.bandwidth_ &&
           warped() == other.warped() && warp_ == other.warp_ && encoding_ == other.encoding_ &&
           trend_ == other.trend_;
  }

  void serialize(Archive& archive) {
    archive.integer(family_, 0, 2);
    archive.matrix(bandwidth_);
    if (archive.version() > 1) {
      archive.matrix(warp_);
      encoding_.serialize(archive);
      trend_.serialize(archive);
    }
    if (archive.reading()) *this = Kernel(family_, bandwidth_, warp_, encoding_, trend_);
  }

 private:
  bool diagonal() const { return bandwidth_.cols() == 1; }

  KernelFamily family_;
  Matrix bandwidth_, warp_, inverse_;
  Encoding encoding_;
  Trend trend_;
};

}  // namespace kerneltd
