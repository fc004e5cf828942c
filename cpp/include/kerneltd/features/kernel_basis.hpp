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
      : centers(std::move(on)), offset_(intercept), ridge_(ridge), scratch_(scratch_rows()) {}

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
    Vector scratch(scratch_rows() * std::min(kTrendBlock, states.cols()));
    for (Index j = 0; trend().size() > 0 && j < states.cols(); j += kTrendBlock) {
      const Index count = std::min(kTrendBlock, states.cols() - j);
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
  static constexpr Index kTrendBlock = 48;

  const Trend& trend() const { return centers.kernel().trend(); }
  Index scratch_rows() const {
    return trend().size() > 0 ? trend().inputs() + trend().scratch_rows() : 0;
  }

  void fill_trend(const MatrixView& states, MatrixRef out, double* scratch) const {
    Eigen::Map<Matrix> prepared(scratch, trend().inputs(), states.cols());
    centers.kernel().prepare(states, prepared);
    trend().apply(prepared, out.middleRows(offset_, trend().size()), scratch + prepared.size());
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
