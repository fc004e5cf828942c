// A kernel model that only predicts: centres and weights, with none of the O(n^2) learning state.
#pragma once

#include <optional>

#include "features/single_precision.hpp"
#include "model.hpp"

namespace kerneltd {

class Predictor final : public Model, public Loadable<Predictor, ModelKind::Predictor> {
 public:
  using Mask = Eigen::Matrix<bool, Eigen::Dynamic, 1>;
  using MaskView = Eigen::Ref<const Mask>;
  using Masks = Eigen::Matrix<bool, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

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
    /// What `act` ranks actions by, if not their values: coefficients, and those of exact states.
    Matrix preferences = {};
    ExactValues exact_preferences = ExactValues();
    /// Whether values are worked out in float32; see `in_single_precision`.
    bool single_precision = false;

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
      archive.matrix(preferences);
      if (archive.reading()) exact_preferences = ExactValues(centers.cols(), signals());
      exact_preferences.serialize(archive);
      archive.flag(single_precision);
    }
  };

  explicit Predictor(const Options& options)
      : Model(kKind, options.centers.cols(), options.signals()),
        options_(options),
        basis_(Centers(options.kernel, columns(), options.centers), /*intercept=*/true),
        weights_(options.coefficients.rightCols(signals())),
        preferences_(options.preferences.size() > 0 ? options.preferences : weights_),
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
    require_size("preferences", preferences_.rows(), basis_.size(), "rows");
    require_size("preferences", preferences_.cols(), signals(), "columns");
    if (!preferences_.allFinite()) refuse("preferences must be finite");
    for (const ExactValues* table : {&options.exact, &options.exact_preferences}) {
      if (table->size() == 0) continue;
      require_size("exact", table->states().rows(), columns(), "columns");
      require_size("exact", table->values().rows(), signals(), "signals");
    }
    const auto& actions = options.actions;
    if (!actions.empty()) require_size("actions", Index(actions.size()), signals());
    for (const std::int64_t action : options.excluded) {
      const auto found = std::find(actions.begin(), actions.end(), action);
      if (found == actions.end()) refuse("excluded holds ", action, ", which is not an action");
      for (Matrix* table : {&weights_, &preferences_})
        (*table)(0, found - actions.begin()) = -std::numeric_limits<double>::infinity();
    }
    if (options.single_precision) single_.emplace(basis_, weights_);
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

  /// The most that `in_single_precision` may move a value at a centre, as a share of their range.
  static constexpr double kMostRounding = 1e-3;

  /// A quicker copy whose values are worked out in float32, and the most that this moves one at any
  /// centre. It refuses a model whose weights cancel too much for that.
  std::pair<Predictor, double> in_single_precision() const {
    Options options = options_;
    options.single_precision = true;
    Predictor single(options);
    // `predict` would hide the rounding at exact states.
    const Matrix centers = options.centers.transpose();
    Matrix exact(signals(), centers.cols()), moves(signals(), centers.cols());
    basis_.predict(weights_, centers, exact, {});
    single.single_->predict(centers, moves, {});
    moves = (moves - exact).cwiseAbs();
    bounds_.clamp(exact);
    double largest = 0;
    for (Index s = 0; s < signals() && centers.cols() > 0; ++s) {
      if (std::isinf(weights_(0, s))) continue;  // an excluded action
      const double move = moves.row(s).maxCoeff<Eigen::PropagateNaN>();
      const double range = exact.row(s).maxCoeff() - exact.row(s).minCoeff();
      if (!(move <= kMostRounding * range + 1e-6 * exact.row(s).cwiseAbs().maxCoeff())) {
        refuse("float32 would move a value by ", move, ", where the values span ", range,
               "; keep float64, or fit with a larger l2 or a Matern kernel");
      }
      largest = std::max(largest, move);
    }
    return {std::move(single), largest};
  }

  /// The preferred action, which by default has the greatest value before clipping. `allowed` is
  /// empty, or has a flag for each action. Allocates nothing.
  std::int64_t act(const VectorView& state, const MaskView& allowed = Mask()) const {
    require_actions();
    require_vector("state", state, columns());
    const auto lock = exclusive();
    basis_.features(state, features_);
    values_.noalias() = preferences_.transpose() * features_;
    exact_preferences().apply(state, values_);
    return best(values_, allowed);
  }

  /// Likewise for each row of `states`, and of `allowed` unless that is empty.
  IndexVector act_many(const RowMatrixView& states, const Execution& execution = {},
                       const Eigen::Ref<const Masks>& allowed = Masks()) const {
    require_actions();
    require_rows("states", states, columns());
    if (allowed.size() > 0) require_size("allowed", allowed.rows(), states.rows(), "rows");
    Matrix values(signals(), states.rows());
    basis_.predict(preferences_, states.transpose(), values, execution);
    exact_preferences().apply(states.transpose(), values);
    return IndexVector::NullaryExpr(states.rows(), [&](Index row) {
      if (allowed.size() == 0) return best(values.col(row), Mask());
      return best(values.col(row), allowed.row(row).transpose());
    });
  }

 private:
  friend class KernelLstd;

  void require_actions() const {
    if (options_.actions.empty()) refuse("this model holds no action values, so it cannot act");
  }

  const ExactValues& exact_preferences() const {
    return options_.preferences.size() > 0 ? options_.exact_preferences : options_.exact;
  }

  std::int64_t best(const VectorView& values, const MaskView& allowed) const {
    if (allowed.size() > 0) require_size("allowed", allowed.size(), signals(), "flags");
    Index best = -1;
    for (Index a = 0; a < signals(); ++a) {
      if ((allowed.size() == 0 || allowed[a]) && (best < 0 || values[a] > values[best])) best = a;
    }
    if (best < 0) refuse("allowed rules out every action");
    return options_.actions[best];
  }

  const Extent* bounds() const override { return &bounds_; }
  const ExactValues* exact(const Execution&) const override { return &options_.exact; }
  const Basis& basis() const override { return basis_; }
  MatrixView weights(const Execution&) const override { return weights_; }
  void serialize_options(Archive& archive) override { options_.serialize(archive); }
  void serialize(Archive&) override {}

  void evaluate(const VectorView& state, VectorRef out) const override {
    if (single_) return single_->values(state, out);
    basis_.features(state, features_);
    for (Index s = 0; s < signals(); ++s) out[s] = weights_.col(s).dot(features_);
  }

  void evaluate_many(const MatrixView& weights, const MatrixView& states, MatrixRef out,
                     const Execution& execution) const override {
    if (single_) return single_->predict(states, out, execution);
    basis_.predict(weights, states, out, execution);
  }

  Options options_;
  KernelBasis basis_;
  Matrix weights_, preferences_;
  Extent bounds_;
  std::optional<SinglePrecision> single_;
  mutable Vector features_, values_;  // scratch, not state
};

}  // namespace kerneltd
