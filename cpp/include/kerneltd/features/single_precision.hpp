// A kernel model's values in float32, which fits twice as many numbers in a packet.
#pragma once

#include "kernel_basis.hpp"

namespace kerneltd {

/// States are prepared, scaled and centred in double precision, so their offsets cost no digits.
class SinglePrecision {
 public:
  /// `basis` has an intercept.
  SinglePrecision(const KernelBasis& basis, const MatrixView& weights)
      : kernel_(basis.centers.kernel()),
        head_(weights.topRows(basis.head())),
        weights_(weights.bottomRows(basis.centers.size()).cast<float>()) {
    const MatrixView scaled = basis.centers.scaled_points();
    Matrix prepared(scaled.cols(), scaled.rows());
    kernel_.prepare(basis.centers.points().transpose(), prepared);
    origin_ = prepared.rowwise().sum() / double(std::max<Index>(1, scaled.rows()));
    Matrix centered(prepared.rows(), prepared.cols());
    kernel_.scale(prepared.colwise() - origin_, centered);
    centers_.setZero(padded_centers<float>(scaled.rows()), scaled.cols());
    centers_.topRows(scaled.rows()) = centered.transpose().cast<float>();
    for (Trend::Network network : kernel_.trend().networks()) {
      network[0].rightCols(1) += network[0].leftCols(origin_.size()) * origin_;
      networks_.emplace_back();
      for (const Matrix& layer : network) networks_.back().push_back(layer.cast<float>());
    }
    one_ = scratch(1);
  }

  /// Allocates nothing, and is not re-entrant.
  void values(const VectorView& state, VectorRef out) const { fill(state, out, one_); }

  /// A column a state.
  void predict(const MatrixView& states, MatrixRef out, const Execution& execution) const {
    const auto predict_slice = [&](Index, Index begin, Index end, const auto& advance) {
      Scratch own = scratch(std::min(Trend::kBlock, end - begin));
      for (Index first = begin; first < end; first += Trend::kBlock) {
        const Index count = std::min(Trend::kBlock, end - first);
        fill(states.middleCols(first, count), out.middleCols(first, count), own);
        advance(count);
      }
    };
    const double work = double(weights_.rows()) * double(10 + origin_.size() + out.rows());
    for_each_slice(states.cols(), useful_threads(execution, states.cols(), work), execution,
                   predict_slice);
  }

 private:
  /// The states whose features stay in L1 together.
  static constexpr Index kGroup = 8;

  struct Scratch {
    Matrix prepared, scaled, trend;
    Eigen::MatrixXf rounded, features;
    Eigen::VectorXf units, sums;
  };

  Scratch scratch(Index count) const {
    const Trend& trend = kernel_.trend();
    return {Matrix(origin_.size(), count),
            Matrix(origin_.size(), count),
            Matrix(trend.size(), count),
            Eigen::MatrixXf(origin_.size(), count),
            Eigen::MatrixXf(round_up(weights_.rows(), 16), std::min(kGroup, count)),
            Eigen::VectorXf(trend.scratch_size(count)),
            Eigen::VectorXf(kGroup)};
  }

  void fill(const MatrixView& states, MatrixRef out, Scratch& own) const {
    const Index count = states.cols();
    auto prepared = own.prepared.leftCols(count);
    kernel_.prepare(states, prepared);
    prepared.colwise() -= origin_;
    kernel_.scale(prepared, own.scaled.leftCols(count));
    own.rounded.leftCols(count) = own.scaled.leftCols(count).cast<float>();
    if (!networks_.empty())
      kernel_.trend().apply(networks_, prepared, own.trend.leftCols(count), own.units.data());
    for (Index first = 0; first < count; first += kGroup) {
      const Index width = std::min(kGroup, count - first);
      auto features = own.features.topLeftCorner(weights_.rows(), width);
      pair_up<Pairing::Kernel>(kernel_.family(), centers_, own.rounded.middleCols(first, width),
                               features);
      for (Index s = 0; s < out.rows(); ++s) {
        own.sums.head(width).noalias() = features.transpose() * weights_.col(s);
        for (Index j = 0; j < width; ++j) {
          const double trend = head_.col(s).tail(own.trend.rows()).dot(own.trend.col(first + j));
          out(s, first + j) = head_(0, s) + trend + own.sums[j];
        }
      }
    }
  }

  Kernel kernel_;
  Matrix head_;  // the weights of the intercept and the trend
  Vector origin_;
  Eigen::MatrixXf weights_, centers_;
  std::vector<Trend::NetworkOf<float>> networks_;
  mutable Scratch one_;  // not state
};

}  // namespace kerneltd
