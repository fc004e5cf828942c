// Recursive LSTD(lambda) where the states are the user's own features.
#pragma once

#include "td_learner.hpp"

namespace kerneltd {

class LinearLstd : public Loadable<LinearLstd, TdLearner, ModelKind::LinearLstd> {
 public:
  struct Options : TdOptions {
    void serialize(Archive& archive) {
      TdOptions::serialize(archive);
      archive.expect(columns * (columns + signals));
    }
  };

  explicit LinearLstd(const Options& options) : Loadable(options, options.columns) {}

  Options options() const { return {td_}; }

  /// Takes in the data of a model with the same options.
  void merge(const LinearLstd& other) {
    const auto locks = exclusive_with(other);
    td_.require_mergeable(other.td_);
    add_statistics_of(other);
  }

 protected:
  void learn(const Transition& transition) override {
    fill_features(transition.state, features_now());
    fill_features(transition.next_state, features_next());
    add_transition(transition);
  }

  void learn_many(const TransitionsView& data, const Execution& execution) override {
    if (data.rows < least_batch()) return Learner::learn_many(data, execution);
    const FeatureMap features{
        size(), [&](const MatrixView& states, MatrixRef out) { fill_features(states, out); }};
    for (Index begin = 0; begin < data.rows; begin += kBatchRows) {
      const auto piece = data.slice(begin, std::min(data.rows, begin + kBatchRows));
      add_batch(sum_batch(piece, features, traces_, execution), piece);
    }
  }

  void evaluate(const VectorView& state, VectorRef out) const override {
    const MatrixView weights = system_.weights();
    for (Index s = 0; s < signals(); ++s) {
      out[s] = weights.col(s).tail(columns()).dot(state) + (offset() ? weights(0, s) : 0);
    }
  }

  void evaluate_many(const MatrixView& states, MatrixRef out,
                     const Execution& execution) const override {
    const Matrix coefficients = current_coefficients(execution);
    out.noalias() = coefficients.bottomRows(columns()).transpose() * states;
    out.colwise() += coefficients.row(0).transpose();
  }

  Matrix current_coefficients(const Execution& execution) const override {
    Matrix coefficients = Matrix::Zero(1 + columns(), signals());
    coefficients.bottomRows(size()) = system_.weights(execution);
    return coefficients;
  }

  void serialize_options(Archive& archive) override { td_.serialize(archive); }

 private:
  void fill_features(const MatrixView& states, MatrixRef features) const {
    features.topRows(offset()).setOnes();
    features.bottomRows(columns()) = states;
  }
};

}  // namespace kerneltd
