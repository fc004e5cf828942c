// Kernel features, as they are and whitened.
#pragma once

#include "basis.hpp"
#include "gram_factor.hpp"

namespace kerneltd {

/// What `l2` penalises. Stored in files: never renumber.
enum class RidgeNorm {
  Rkhs,      ///< w' K w, the value function's own norm
  Identity,  ///< w' w
};

/// (1, any trend, k(state, centre) for each centre), or the same with no intercept.
class KernelBasis final : public Basis {
 public:
  KernelBasis(Centers on, bool intercept, RidgeNorm ridge = RidgeNorm::Rkhs)
      : centers(std::move(on)), offset_(intercept), ridge_(ridge), scratch_(scratch_size(1)) {}

  Index columns() const override { return centers.columns(); }
  Index size() const override { return head() + centers.size(); }
  Index head() const override { return offset_ + trend().size(); }
  Index intercepts() const override { return offset_; }
  double negligible() const override { return 1e-13; }

  void features(const VectorView& state, VectorRef out) const {
    if (offset_) out[0] = 1;
    if (trend().size() > 0) fill_trend(state, out, scratch_.data());
    centers.features(state, out.tail(centers.size()));
  }

  void features_of_many(const MatrixView& states, MatrixRef out) const override {
    if (offset_) out.row(0).setOnes();
    Vector scratch(scratch_size(std::min(Trend::kBlock, states.cols())));
    for (Index j = 0; trend().size() > 0 && j < states.cols(); j += Trend::kBlock) {
      const Index count = std::min(Trend::kBlock, states.cols() - j);
      fill_trend(states.middleCols(j, count), out.middleCols(j, count), scratch.data());
    }
    centers.features_of_many(states, out.bottomRows(centers.size()));
  }

  Matrix penalty() const override {
    Matrix penalty = Basis::penalty();
    auto inner = penalty.bottomRightCorner(centers.size(), centers.size());
    if (ridge_ == RidgeNorm::Rkhs) GramFactor::fill_gram(centers, inner, {});
    return penalty;
  }

  Centers centers;

 private:
  const Trend& trend() const { return centers.kernel().trend(); }
  Index scratch_size(Index count) const {
    return trend().size() > 0 ? trend().inputs() * count + trend().scratch_size(count) : 0;
  }

  void fill_trend(const MatrixView& states, MatrixRef out, double* scratch) const {
    Eigen::Map<Matrix> prepared(scratch + trend().scratch_size(states.cols()), trend().inputs(),
                                states.cols());
    centers.kernel().prepare(states, prepared);
    trend().apply(trend().networks(), prepared, out.middleRows(offset_, trend().size()), scratch);
  }

  Index offset_;
  RidgeNorm ridge_;
  mutable Vector scratch_;  // not state
};

/// (1, L^-1 k(state)), in which the RKHS norm is the Euclidean one. It owns nothing.
class WhitenedBasis final : public Basis {
 public:
  WhitenedBasis(const KernelBasis& raw, const GramFactor& gram) : raw_(raw), gram_(gram) {}

  Index columns() const override { return raw_.columns(); }
  Index size() const override { return raw_.size(); }
  Index intercepts() const override { return raw_.intercepts(); }

  void features_of_many(const MatrixView& states, MatrixRef out) const override {
    raw_.features_of_many(states, out);
    gram_.whiten_many(out.bottomRows(gram_.size()));
  }

 private:
  const KernelBasis& raw_;
  const GramFactor& gram_;
};

}  // namespace kerneltd
