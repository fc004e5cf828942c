// The terms that a new centre would have had, had it been there from the start.
#pragma once

#include "../features/dictionary.hpp"
#include "sliding_window.hpp"
#include "statistics.hpp"
#include "traces.hpp"

namespace kerneltd {

/// Samples before the window get the new feature's projection a'k on the old features, and those
/// in it get the exact feature: the projection plus a residual.
class Bordering {
 public:
  enum class Features {
    Raw,          ///< a = K^-1 k(centre)
    Whitened,     ///< the new whitened feature is the residual itself, so a = 0
    AsPublished,  ///< equation 23: a = 0 though the features are raw
  };

  Bordering(Features features, double forgetting) : features_(features), forgetting_(forgetting) {}

  void reserve(Index capacity, Index signals, Index samples) {
    enlarge(vectors_, std::max(capacity, signals), 5);
    enlarge(corrections_, samples);
  }

  /// The border of the statistics for `center`, valid until the next call. Gives the window and
  /// the traces their new feature too. Only raw features need `statistics`.
  Border extend(const VectorView& center, const Dictionary& dictionary, Statistics* statistics,
                SlidingWindow& window, Traces& traces, std::int64_t step) {
    size_ = window.features();
    if (window.size() > corrections_.size()) enlarge(corrections_, next_capacity(window.size()));
    const double scale = find_projection(center, dictionary);
    VectorRef column = vector(2), row = vector(3), rhs = vectors_.col(4).head(window.signals());
    if (features_ == Features::Raw) {
      statistics->project(projection(), column, row, rhs);
    } else {
      vectors_.rightCols(3).setZero();
    }

    double corner = 0;
    window.append_feature();
    for (Index i = 0; i < window.size(); ++i) {
      auto sample = window[i];
      const auto features = sample.terms.col(0).head(size_);
      const auto difference = sample.terms.col(1).head(size_);
      const auto trace = sample.terms.col(2).head(size_);
      const double now = dictionary.centers().between(sample.state, center);
      const double next = dictionary.centers().between(sample.next_state, center);
      const double residual = scale * (now - explained().dot(features));
      const double residual_difference =
          scale * (sample.weight * (now - sample.discount * next) - explained().dot(difference));
      const Index parent = window.find(sample.parent);
      const bool continues = parent >= 0 && parent < i;
      const double correction =
          residual + (continues ? window[parent].trace_factor * corrections_[parent] : 0);
      corrections_[i] = correction;
      sample.terms.row(size_) << projection().dot(features) + residual,
          projection().dot(difference) + residual_difference, projection().dot(trace) + correction;

      const double fading = std::pow(forgetting_, double(step - sample.step));
      column += fading * residual_difference * trace;
      row += fading * correction * difference;
      corner += fading * correction * sample.terms(size_, 1);
      rhs += fading * correction * sample.rewards;
    }

    traces.append();
    for (const auto& stream : traces.streams()) {
      const Index last = window.find(stream.last_step);
      VectorRef trace = traces.trace(stream);
      trace[size_] = projection().dot(trace.head(size_)) + (last < 0 ? 0 : corrections_[last]);
    }
    return {column, row, corner + projection().dot(column), rhs};
  }

  /// The latest new feature's projection on the old ones.
  VectorRef projection() { return vector(1); }

 private:
  VectorRef vector(Index i) { return vectors_.col(i).head(size_); }
  /// The residual feature is scale (k(s, centre) - explained' features(s)).
  VectorRef explained() { return vector(0); }

  /// Returns the residual's scale.
  double find_projection(const VectorView& center, const Dictionary& dictionary) {
    vectors_.leftCols(2).setZero();
    if (features_ == Features::AsPublished) return 1;
    VectorRef on_centers = explained().tail(dictionary.size());
    on_centers = dictionary.whitened(center);
    if (features_ == Features::Whitened) return 1 / std::sqrt(GramFactor::residual(on_centers));
    dictionary.gram().unwhiten_weights(on_centers);
    projection() = explained();
    return 1;
  }

  Features features_;
  double forgetting_;

  // Scratch, not state.
  Index size_ = 0;
  Matrix vectors_;
  Vector corrections_;  // to the new entry of each sample's trace
};

}  // namespace kerneltd
