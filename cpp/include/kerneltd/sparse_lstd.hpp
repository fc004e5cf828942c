// L1 and elastic-net LSTD where the states are the user's own features.
#pragma once

#include "l1/sparse_solver.hpp"
#include "learner.hpp"
#include "td/td_options.hpp"

namespace kerneltd {

/// An update costs O(n^2) and solves nothing. The next value solves, from the last solution.
class SparseLstd final : public Learner, public Loadable<SparseLstd, ModelKind::SparseLstd> {
 public:
  struct Options {
    Index columns = 0;              ///< of a state; required
    Index signals = 1;              ///< rewards a transition
    double gamma = kRequired;       ///< the discount, in [0, 1]
    double l1 = kRequired;          ///< against sums over transitions
    std::vector<double> signal_l1;  ///< if not empty, one l1 a signal in place of `l1`
    double l2 = 0;
    SparseMethod method = SparseMethod::Nested;
    bool refit = false;       ///< solve LSTD on the features that the penalty keeps
    bool standardize = true;  ///< penalise the weights of standardised features
    bool fit_intercept = true;
    Index sample_rows = 0;  ///< the size of a sample of transitions to keep for the search

    double l1_of(Index signal) const { return signal_l1.empty() ? l1 : signal_l1[signal]; }

    void validate() const {
      require_count("the number of signals", signals, 1);
      if (!signal_l1.empty()) require_size("l1", Index(signal_l1.size()), signals);
      for (Index s = 0; s < signals; ++s) require_l1(l1_of(s));
    }

    void serialize(Archive& archive) {
      archive.size(columns);
      archive.size(signals);
      archive.expect(columns * (columns + signals));
      archive.number(gamma);
      for (Index s = 0; s < signals; ++s) {
        double value = l1_of(s);
        if (archive.reading()) signal_l1.resize(std::size_t(signals));
        archive.number(archive.reading() ? signal_l1[s] : value);
      }
      archive.number(l2);
      archive.integer(method, 0, 1);
      for (bool* field : {&refit, &standardize, &fit_intercept}) archive.flag(*field);
      archive.size(sample_rows, Reservoir::kMaxRows);
    }
  };

  explicit SparseLstd(const Options& options)
      : Learner(kKind, options.columns, options.signals),
        options_(validated(options)),
        sums_(columns(), signals(), options.gamma, options.fit_intercept),
        history_{{options.sample_rows, columns(), signals(), 1}},
        basis_(columns(), /*intercept=*/true),
        solver_(sums_, options.method, options.l2, options.standardize),
        coefficients_(Matrix::Zero(1 + columns(), signals())) {}

  const Options& options() const { return options_; }

  /// A model of the same data under other penalties. It keeps the sample if `sample_rows` is
  /// unchanged.
  SparseLstd with_options(const Options& options) const {
    if (options.columns != columns() || options.signals != signals() ||
        options.gamma != options_.gamma || options.fit_intercept != options_.fit_intercept) {
      refuse("columns, signals, gamma and fit_intercept cannot change once a model is built");
    }
    SparseLstd other(options);
    const auto lock = exclusive();
    other.sums_ = sums_;
    if (options.sample_rows == options_.sample_rows) other.history_.sample = history_.sample;
    other.history_.steps = history_.steps;
    other.history_.unsampled = history_.unsampled;
    return other;
  }

  /// Whether the present weights meet their optimality conditions. A fixed point that does not
  /// is the exact one for a larger l1.
  bool converged(const Execution& execution = {}) const {
    const auto lock = exclusive();
    solve(execution.poll);
    return converged_;
  }

 private:
  const Basis& basis() const override { return basis_; }
  History& history() const override { return history_; }
  void serialize_options(Archive& archive) override { options_.serialize(archive); }

  MatrixView weights(const Execution& execution) const override {
    solve(execution.poll);
    return coefficients_;
  }

  void evaluate(const VectorView& state, VectorRef out) const override {
    solve({});
    basis_.values(coefficients_, state, out);
  }

  void learn(const Transition& transition) override {
    sums_.add(transition);
    solver_.follow_step(sums_);
    history_.record(transition);
    solved_ = false;
  }

  bool learn_batch(const TransitionsView& data, const Execution& execution) override {
    if (data.rows < std::max<Index>(16, columns() / 16)) return false;
    solver_.invalidate();
    solved_ = false;
    for_each_piece(data, [&](const TransitionsView& piece) {
      sums_.add(piece, execution);
      history_.record(piece);
    });
    return true;
  }

  void reserve_all(Index) override {
    history_.sample.reserve();
    solve({});
  }

  void serialize(Archive& archive) override {
    history_.serialize(archive, [&] { sums_.serialize(archive); });
  }

  void solve(const Poll& poll) const {
    if (solved_) return;
    converged_ = true;
    for (Index s = 0; s < signals(); ++s) {
      converged_ &= solver_.solve(sums_, s, options_.l1_of(s), coefficients_.col(s), poll);
      if (options_.refit) solver_.refit(sums_, s, coefficients_.col(s), poll);
    }
    solved_ = true;
  }

  Options options_;
  SparseStatistics sums_;
  mutable History history_;
  LinearBasis basis_;  // of the coefficients, which have no origin

  // Derived from the sums on demand, and not saved.
  mutable SparseSolver solver_;
  mutable Matrix coefficients_;
  mutable bool solved_ = false, converged_ = true;
};

}  // namespace kerneltd
