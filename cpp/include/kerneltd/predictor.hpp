// A kernel model that only predicts: centres and weights, with none of the O(n^2) learning state.
#pragma once

#include "centers.hpp"
#include "model.hpp"

namespace kerneltd {

class Predictor : public Loadable<Predictor, Model, ModelKind::Predictor> {
 public:
  struct Options {
    Kernel kernel;
    Matrix centers;       ///< one in each row
    Matrix coefficients;  ///< (1 + centres) x signals: the intercept, then the weights
    /// For action values, the action that each signal stands for; otherwise empty.
    std::vector<std::int64_t> actions;

    void serialize(Archive& archive) {
      kernel.serialize(archive);
      archive.matrix(centers);
      archive.matrix(coefficients);
      auto count = Index(actions.size());
      archive.size(count);
      actions.resize(std::size_t(count));
      for (std::int64_t& action : actions) archive.label(action);
    }
  };

  explicit Predictor(const Options& options)
      : Loadable(options.centers.cols(), options.coefficients.cols()),
        centers_(options.kernel, columns(), options.centers),
        coefficients_(options.coefficients),
        actions_(options.actions),
        features_(centers_.size()),
        values_(signals()) {
    require_size("coefficients", coefficients_.rows(), 1 + centers_.size(), "rows");
    if (!coefficients_.allFinite()) refuse("coefficients must be finite");
    if (!actions_.empty()) require_size("actions", Index(actions_.size()), signals());
  }

  Options options() const {
    return {centers_.kernel(), centers_.points(), coefficients_, actions_};
  }

  /// The action of greatest value. Allocates nothing.
  std::int64_t act(const VectorView& state) const {
    if (actions_.empty()) refuse("this model holds no action values, so it cannot act");
    require_vector("state", state, columns());
    const auto lock = exclusive();
    evaluate(state, values_);
    return actions_[std::max_element(values_.begin(), values_.end()) - values_.begin()];
  }

 protected:
  void evaluate(const VectorView& state, VectorRef out) const override {
    centers_.features(state, features_);
    for (Index s = 0; s < signals(); ++s) {
      out[s] = coefficients_(0, s) + coefficients_.col(s).tail(centers_.size()).dot(features_);
    }
  }

  void evaluate_many(const MatrixView& states, MatrixRef out,
                     const Execution& execution) const override {
    centers_.predict(coefficients_, states, out, execution);
  }

  Matrix current_coefficients(const Execution&) const override { return coefficients_; }
  void serialize_options(Archive& archive) override { options().serialize(archive); }
  void serialize(Archive&) override {}

 private:
  Centers centers_;
  Matrix coefficients_;
  std::vector<std::int64_t> actions_;
  mutable Vector features_, values_;  // scratch, not state
};

}  // namespace kerneltd
