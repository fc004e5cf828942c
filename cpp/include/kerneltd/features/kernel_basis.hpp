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

/// (1, k(state, centre) for each centre), or the same with no intercept.
class KernelBasis final : public Basis {
 public:
  KernelBasis(Centers on, bool intercept, RidgeNorm ridge = RidgeNorm::Rkhs)
      : centers(std::move(on)), offset_(intercept), ridge_(ridge) {}

  Index columns() const override { return centers.columns(); }
  Index size() const override { return offset_ + centers.size(); }
  Index intercepts() const override { return offset_; }
  double negligible() const override { return 1e-13; }

  void features(const VectorView& state, VectorRef out) const {
    if (offset_) out[0] = 1;
    centers.features(state, out.tail(centers.size()));
  }

  void features_of_many(const MatrixView& states, MatrixRef out) const override {
    if (offset_) out.row(0).setOnes();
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
  Index offset_;
  RidgeNorm ridge_;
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
