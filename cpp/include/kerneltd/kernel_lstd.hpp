// The main learner: kernel LSTD(lambda) with an intercept, on growing or fixed centres.
#pragma once

#include "kernel_learner.hpp"

namespace kerneltd {

class KernelLstd : public Loadable<KernelLstd, KernelLearner, ModelKind::KernelLstd> {
 public:
  using Options = KernelOptions;

  explicit KernelLstd(const Options& options, const Execution& execution = {})
      : Loadable(options, /*as_published=*/false, execution) {}

  /// Takes in the data of a model with the same settings and centres.
  void merge(const KernelLstd& other) {
    const auto locks = exclusive_with(other);
    td_.require_mergeable(other.td_);
    const Centers &ours = dictionary_.centers(), &theirs = other.dictionary_.centers();
    Options::require_same("whether the ridge is rkhs", whitened_, other.whitened_);
    Options::require_same("the number of centers", ours.size(), theirs.size());
    if (!(ours.kernel() == theirs.kernel()))
      refuse("cannot merge: the kernel or bandwidth differs");
    if (ours.points() != theirs.points()) refuse("cannot merge: the centers differ");
    add_statistics_of(other);
  }

  /// The function u(s) for which the mean value of `states` moves by u(s) for each unit that the
  /// lambda-return of a transition from s moves.
  Predictor sensitivity(const RowMatrixView& states, const Execution& execution = {}) const {
    require_rows("start_states", states, columns());
    require_count("the number of start_states", states.rows(), 1, states.rows());
    const auto lock = exclusive();
    const Index centers = dictionary_.size();
    Vector mean = Vector::Zero(size());
    Matrix features(size(), 64);
    for (Index first = 0; first < states.rows(); first += 64) {
      const Index count = std::min<Index>(64, states.rows() - first);
      features_of_many(states.middleRows(first, count).transpose(), features.leftCols(count),
                       false);
      mean += features.leftCols(count).rowwise().sum() / double(states.rows());
      execution.report();
    }
    if (whitened_) dictionary_.gram().whiten(mean.tail(centers));
    Vector coefficients = Vector::Zero(1 + centers);
    coefficients.tail(size()).noalias() = system_.inverse(execution).dense().transpose() * mean;
    if (whitened_) dictionary_.gram().unwhiten_weights(coefficients.tail(centers));
    const Centers& on = dictionary_.centers();
    return Predictor({on.kernel(), on.points(), coefficients, {}});
  }

 protected:
  void serialize_options(Archive& archive) override { present_options().serialize(archive); }
};

}  // namespace kerneltd
