// The main learner: kernel LSTD(lambda) with an intercept, on growing or fixed centres.
#pragma once

#include <optional>

#include "learner.hpp"
#include "predictor.hpp"
#include "td/horizon.hpp"
#include "td/safeguard.hpp"
#include "td/state_table.hpp"

namespace kerneltd {

class KernelLstd final : public Learner, public Loadable<KernelLstd, ModelKind::KernelLstd> {
 public:
  using Options = KernelOptions;

  explicit KernelLstd(const Options& options, const Execution& execution = {})
      : Learner(kKind, options.columns, options.signals),
        gamma_(options.gamma),
        exact_states_(options.exact_states),
        horizon_(validated(options).horizon),
        engine_(for_engine(options), /*as_published=*/false, execution) {
    if (options.safeguard) guard_.emplace(engine_.td.options);
    if (exact_states_ > 0) table_.emplace(columns(), signals(), gamma_, exact_states_);
  }

  /// The settings, with the centres as they are now.
  Options options() const {
    const auto lock = exclusive();
    return present_options();
  }

  /// A small model with today's values, which cannot learn.
  Predictor predictor() const {
    const auto lock = exclusive();
    if (finite_) return *finite_;
    const ExactValues* table = exact({});
    return Predictor(engine_.basis(), weights({}), guard_ ? guard_->bounds() : Extent(), 0,
                     table ? *table : ExactValues());
  }

  /// The 1-norm condition number of the system that the weights solve. Costs O(n^3).
  double condition() const {
    const auto lock = exclusive();
    own_weights({});
    return engine_.td.system()->condition();
  }

  /// Whether the safeguard is closing open ends with a prior.
  bool safeguarded() const {
    const auto lock = exclusive();
    own_weights({});
    return guard_ && guard_->closes_ends(engine_);
  }

  /// How many states have values of their own.
  Index exact_states() const {
    const auto lock = exclusive();
    const ExactValues* table = exact({});
    return table ? table->size() : 0;
  }

  /// rows x signals: how many observations each state's own value is worth, or 0 if it has none.
  RowMatrix evidence(const RowMatrixView& states) const {
    require_rows("states", states, columns());
    const auto lock = exclusive();
    const bool has_table = exact({}) != nullptr;
    return RowMatrix::NullaryExpr(states.rows(), signals(), [&](Index row, Index signal) {
      return has_table ? table_->evidence(states.row(row).transpose(), signal) : 0;
    });
  }

  /// What each signal's values are clipped to, which is empty without the safeguard.
  Extent limits() const {
    const auto lock = exclusive();
    return bounds() ? *bounds() : Extent();
  }

  /// The range of the states seen, which is empty without the safeguard.
  Extent range() const {
    const auto lock = exclusive();
    return guard_ ? guard_->range() : Extent();
  }

  /// Takes in the data of a model with the same settings and centres.
  void merge(const KernelLstd& other) {
    const auto locks = exclusive_with(other);
    const Options ours = present_options(), theirs = other.present_options();
    if (ours.horizon > 0 || theirs.horizon > 0) refuse("models with a horizon do not merge");
    ours.require_mergeable(theirs);
    Options::require_same("safeguard", ours.safeguard, theirs.safeguard);
    if (ours.ridge != theirs.ridge) refuse("cannot merge: the ridge differs");
    Options::require_same("the number of centers", ours.centers.rows(), theirs.centers.rows());
    if (!(ours.kernel == theirs.kernel)) refuse("cannot merge: the kernel or bandwidth differs");
    if (ours.centers != theirs.centers) refuse("cannot merge: the centers differ");
    if (table_ && other.table_)
      Options::require_same("exact_states", exact_states_, other.exact_states_);
    if (table_ && other.table_) table_->merge(*other.table_);
    if (!other.table_) drop_table();
    next_solve_ = 0;
    if (guard_) guard_->merge(*other.guard_, history().steps);
    engine_.td.merge(other.engine_.td);
  }

  /// (A + ridge)^-1 sums: how far the coefficients move if b moves by each column of `sums`. Both
  /// have a row for the intercept, as `coefficients` has.
  Matrix response(const MatrixView& sums, const Execution& execution = {}) const {
    const auto lock = exclusive();
    require_size("sums", sums.rows(), 1 + basis().size() - basis().intercepts(), "rows");
    own_weights(execution);
    const MatrixView inverse = engine_.td.system()->inverse(execution).dense();
    const Matrix moves = inverse * engine_.whitened(sums.bottomRows(basis().size()));
    return with_intercept(basis(), engine_.unwhitened(moves));
  }

  /// How far the ridge and the safeguard's prior hold back each coefficient, to first order.
  Matrix held_back(const Execution& execution = {}) const {
    const auto lock = exclusive();
    TdSystem& system = *engine_.td.system();
    const Matrix restraint = system.restraint(own_weights(execution));
    return with_intercept(basis(),
                          engine_.unwhitened(system.inverse(execution).dense() * restraint));
  }

 private:
  static Options for_engine(Options options) {
    options.gamma = options.endless_gamma();
    if (options.safeguard && options.sample_rows >= 0)
      options.sample_rows = std::max(options.sample_rows, Safeguard::kSampleRows);
    return options;
  }

  Options present_options() const {
    Options options = engine_.options();
    options.safeguard = guard_.has_value();
    options.gamma = gamma_;
    options.horizon = horizon_;
    options.exact_states = exact_states_;
    return options;
  }

  MatrixView own_weights(const Execution& execution) const {
    return guard_ ? guard_->weights(engine_, execution) : engine_.td.weights(execution);
  }

  /// A table of only some of the rows would overrule the kernel, which has them all.
  void drop_table() {
    table_.reset();
    exact_states_ = 0;
  }

  /// The table is solved after a batch, and each time that a stream has grown by an eighth.
  const ExactValues* exact(const Execution& execution) const override {
    if (!table_) return nullptr;
    const bool due = history().steps >= next_solve_ && !(real_time_ && next_solve_ > 0);
    const Index first = due ? 0 : table_->priced(), count = table_->exact().size() - first;
    if (count > 0 && (due || table_->in_use())) {
      Matrix values(signals(), count);
      basis().predict(weights(execution), table_->exact().states().rightCols(count), values,
                      execution);
      if (guard_) guard_->bounds().clamp(values);
      due ? table_->solve(values, execution) : table_->price(first, values);
    }
    if (due) next_solve_ = history().steps + history().steps / 8 + 1;
    return table_->in_use() ? &table_->exact() : nullptr;
  }

  const Basis& basis() const override { return engine_.basis(); }
  const Extent* bounds() const override {
    if (finite_) return finite_->bounds();
    return guard_ ? &guard_->bounds() : nullptr;
  }
  History& history() const override { return engine_.td.history; }
  void serialize_options(Archive& archive) override { present_options().serialize(archive); }

  MatrixView weights(const Execution& execution) const override {
    if (finite_) return finite_->weights(execution).bottomRows(basis().size());
    return engine_.on_basis(own_weights(execution));
  }

  void evaluate(const VectorView& state, VectorRef out) const override {
    if (finite_) return finite_->evaluate(state, out);
    engine_.evaluate(own_weights({}), state, out);
  }

  void learn(const Transition& transition) override {
    if (horizon_ > 0) refuse_more();
    guard_ ? guard_->learn(engine_, transition) : engine_.learn(transition);
    if (table_) table_->follow(table_->count(transition, !real_time_));
  }

  bool learn_batch(const TransitionsView& data, const Execution& execution) override {
    if (horizon_ > 0) {
      learn_horizon(data, execution);
      return true;
    }
    // An interrupted batch has learned a prefix, and the table must count just that.
    const std::int64_t first = history().steps;
    const auto count_learned = [&] {
      for (Index t = 0; table_ && t < history().steps - first; ++t) table_->count(data[t]);
      if (history().steps > first) next_solve_ = 0;
    };
    try {
      const bool learned = guard_ ? guard_->learn_batch(engine_, data, execution)
                                  : engine_.learn_batch(data, execution);
      count_learned();
      return learned;
    } catch (...) {
      count_learned();
      throw;
    }
  }

  /// The engine learns the log under `endless_gamma`, which places any new centres and shows
  /// whether the fit is safe. The model changes only once all has gone well.
  void learn_horizon(const TransitionsView& data, const Execution& execution) {
    if (history().steps > 0) refuse_more();
    Options options = present_options();
    options.gamma = options.endless_gamma();
    options.horizon = 0;
    KernelLstd endless(options, execution);
    endless.partial_fit(data, execution);
    const Matrix summary = endless.weights(execution);
    const KernelBasis basis(endless.engine_.basis().centers, options.fit_intercept, options.ridge);
    HorizonFit fit(data, basis, {gamma_, options.trace_decay, options.forgetting});
    if (guard_) fit.confine(endless.guard_->range());
    if (guard_ && endless.guard_->needs_tails()) fit.close_ends(summary, execution);
    const HorizonValues found = fit.solve(horizon_, options.l2, execution);
    finite_.emplace(basis, found.weights, found.bounds, horizon_);
    engine_ = std::move(endless.engine_);
    guard_ = std::move(endless.guard_);
  }

  [[noreturn]] static void refuse_more() {
    refuse(
        "a model with a horizon learns from one whole log, as each horizon is fitted to the one "
        "before; fit it again on all the rows, or discount in place of the horizon");
  }

  void reserve_all(Index streams) override {
    exact({});
    real_time_ = true;
    guard_ ? guard_->reserve(engine_, streams) : engine_.reserve(streams);
  }

  void serialize(Archive& archive) override {
    if (guard_ && !archive.reading()) guard_->decide(engine_, archive.drops_data());
    engine_.serialize(archive);
    if (guard_) guard_->serialize(archive, engine_);
    if (table_) table_->serialize(archive);
    if (table_) archive.step(next_solve_);
    if (horizon_ == 0 || history().steps == 0) return;
    Predictor::Options fitted = archive.reading() ? Predictor::Options() : finite_->options();
    fitted.serialize(archive);
    archive.require(fitted.horizon == horizon_ && fitted.signals() == signals() &&
                        fitted.centers.cols() == columns() &&
                        fitted.coefficients.rows() >= basis().size(),
                    "its horizons do not fit it");
    if (archive.reading()) finite_.emplace(fitted);
  }

  double gamma_, exact_states_;
  Index horizon_;
  std::optional<Predictor> finite_;  // the values over each horizon

  // These solve on demand.
  mutable KernelEngine engine_;
  mutable std::optional<Safeguard> guard_;
  mutable std::optional<StateTable> table_;
  mutable std::int64_t next_solve_ = 0;  // the step at which the table is next solved
  bool real_time_ = false;               // not saved
};

}  // namespace kerneltd
