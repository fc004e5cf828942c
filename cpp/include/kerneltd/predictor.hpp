// A kernel model that only predicts: centres and weights, with none of the O(n^2) learning state.
#pragma once

#include "features/kernel_basis.hpp"
#include "model.hpp"

namespace kerneltd {

class Predictor final : public Model, public Loadable<Predictor, ModelKind::Predictor> {
 public:
  struct Options {
    Kernel kernel;
    Matrix centers;       ///< one in each row
    Matrix coefficients;  ///< as Model::coefficients gives them
    /// For action values, the action that each signal stands for; otherwise empty.
    std::vector<std::int64_t> actions = {};
    /// The actions that have no estimate. Their value is minus infinity, so they are never taken.
    std::vector<std::int64_t> excluded = {};
    /// What each signal's values are clipped to. If it is empty, they are not.
    Extent bounds = Extent();
    /// If not 0, the coefficients and bounds hold the signals for 1 step, then 2, up to this many.
    Index horizon = 0;
    ExactValues exact = ExactValues();

    Index signals() const { return coefficients.cols() / std::max<Index>(1, horizon); }

    void serialize(Archive& archive) {
      kernel.serialize(archive);
      archive.matrix(centers);
      archive.matrix(coefficients);
      archive.labels(actions);
      if (archive.version() == 1) return;
      archive.labels(excluded);
      bool bounded = bounds.low.size() > 0;
      archive.flag(bounded);
      if (bounded && archive.reading()) bounds = Extent(coefficients.cols());
      bounds.serialize(archive);
      archive.size(horizon);
      if (archive.reading()) exact = ExactValues(centers.cols(), signals());
      exact.serialize(archive);
    }
  };

  explicit Predictor(const Options& options)
      : Model(kKind, options.centers.cols(), options.signals()),
        options_(options),
        basis_(Centers(options.kernel, columns(), options.centers), /*intercept=*/true),
        weights_(options.coefficients.rightCols(signals())),
        features_(basis_.size()),
        values_(signals()) {
    require_size("coefficients", weights_.rows(), basis_.size(), "rows");
    const Index count = signals() * std::max<Index>(1, options.horizon);
    require_count("horizon", options.horizon, 0);
    require_size("coefficients", options.coefficients.cols(), count, "columns");
    if (!options.coefficients.allFinite()) refuse("coefficients must be finite");
    require_size("bounds", options.bounds.high.size(), options.bounds.low.size());
    if (options.bounds.low.size() > 0) require_size("bounds", options.bounds.low.size(), count);
    bounds_ = options.bounds.part(count - signals(), signals());
    if (options.exact.size() > 0) {
      require_size("exact", options.exact.states().rows(), columns(), "columns");
      require_size("exact", options.exact.values().rows(), signals(), "signals");
    }
    const auto& actions = options.actions;
    if (!actions.empty()) require_size("actions", Index(actions.size()), signals());
    for (const std::int64_t action : options.excluded) {
      const auto found = std::find(actions.begin(), actions.end(), action);
      if (found == actions.end()) refuse("excluded holds ", action, ", which is not an action");
      weights_(0, found - actions.begin()) = -std::numeric_limits<double>::infinity();
    }
  }

  Predictor(const KernelBasis& basis, const MatrixView& weights, const Extent& bounds = Extent(),
            Index horizon = 0, const ExactValues& exact = ExactValues())
      : Predictor({basis.centers.kernel(),
                   basis.centers.points(),
                   with_intercept(basis, weights),
                   {},
                   {},
                   bounds,
                   horizon,
                   exact}) {}

  const Options& options() const { return options_; }

  /// The model of the sum over only the next `steps` steps.
  Predictor at_horizon(Index steps) const {
    if (options_.horizon == 0)
      refuse("this model was fitted with no horizon, so it has no shorter one");
    require_count("horizon", steps, 1, options_.horizon);
    const Index first = (steps - 1) * signals();
    return Predictor(basis_, options_.coefficients.middleCols(first, signals()),
                     options_.bounds.part(first, signals()));
  }

  /// The action of greatest value before clipping, which could make ties. Allocates nothing.
  std::int64_t act(const VectorView& state) const {
    if (options_.actions.empty()) refuse("this model holds no action values, so it cannot act");
    require_vector("state", state, columns());
    const auto lock = exclusive();
    evaluate(state, values_);
    options_.exact.apply(state, values_);
    return best(values_);
  }

  /// Likewise for each row of `states`.
  IndexVector act_many(const RowMatrixView& states, const Execution& execution = {}) const {
    if (options_.actions.empty()) refuse("this model holds no action values, so it cannot act");
    require_rows("states", states, columns());
    Matrix values(signals(), states.rows());
    basis_.predict(weights_, states.transpose(), values, execution);
    options_.exact.apply(states.transpose(), values);
    return IndexVector::NullaryExpr(states.rows(),
                                    [&](Index row) { return best(values.col(row)); });
  }

 private:
  friend class KernelLstd;

  std::int64_t best(const VectorView& values) const {
    return options_.actions[std::max_element(values.begin(), values.end()) - values.begin()];
  }

  const Extent* bounds() const override { return &bounds_; }
  const ExactValues* exact(const Execution&) const override { return &options_.exact; }
  const Basis& basis() const override { return basis_; }
  MatrixView weights(const Execution&) const override { return weights_; }
  void serialize_options(Archive& archive) override { options_.serialize(archive); }
  void serialize(Archive&) override {}

  void evaluate(const VectorView& state, VectorRef out) const override {
    basis_.features(state, features_);
    for (Index s = 0; s < signals(); ++s) out[s] = weights_.col(s).dot(features_);
  }

  Options options_;
  KernelBasis basis_;
  Matrix weights_;
  Extent bounds_;
  mutable Vector features_, values_;  // scratch, not state
};

}  // namespace kerneltd
