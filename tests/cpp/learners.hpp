// A seeded stream, and small learners that between them take every path through the core.
#pragma once

#include <kerneltd/kerneltd.hpp>
#include <random>
#include <string>

namespace kerneltd::testing {

/// Interleaved random walks whose home drifts, so that a full dictionary has to evict.
inline Transitions drifting_walks(Index rows, Index columns, Index signals, Index streams = 3) {
  std::mt19937_64 bits(1);
  const auto noise = [&] { return double(bits() >> 11) * 0x1p-52 - 1; };
  Transitions log(columns, signals);
  Matrix states = Matrix::Zero(columns, streams);
  Vector next(columns), rewards(signals);
  for (Index row = 0; row < rows; ++row) {
    const Index stream = row % streams;
    const Vector state = states.col(stream);
    for (Index c = 0; c < columns; ++c) next[c] = 0.7 * state[c] + 0.5 * noise() + 1e-3 * row;
    for (Index s = 0; s < signals; ++s) rewards[s] = std::sin(state[0] + double(s));
    log.add(state, rewards, next, outcome_of(row % 23 == 22, row % 31 == 30), stream,
            row % 5 ? 1 : 0.5 + double(row % 3), row % 7 ? 1 : 2.5);
    states.col(stream) = next;
  }
  return log;
}

inline void update(Learner& learner, const Transition& step) {
  learner.update(step.state, step.rewards, step.next_state, step.outcome, step.stream,
                 step.duration, step.weight);
}

inline void update_each(Learner& learner, const TransitionsView& log) {
  for (Index row = 0; row < log.rows; ++row) update(learner, log[row]);
}

inline RowMatrix states_of(const TransitionsView& log) {
  return Eigen::Map<const RowMatrix>(log.states, log.rows, log.columns);
}

inline KernelLstd::Options kernel_options(Index max_centers) {
  KernelLstd::Options options;
  options.columns = 2;
  options.gamma = 0.9;
  options.l2 = 0.1;
  options.kernel = Kernel(KernelFamily::Matern32, 0.8);
  options.novelty = 0.25;
  options.max_centers = max_centers;
  return options;
}

template <class Options>
Options paper_options(Index max_centers, bool as_published) {
  Options options;
  options.columns = 2;
  options.gamma = 0.9;
  options.kernel = Kernel(KernelFamily::Gaussian, 0.3);
  options.novelty = 0.4;
  options.max_centers = max_centers;
  options.as_published = as_published;
  return options;
}

/// Calls `visit(name, learner)` with each new learner. All take states of two columns.
template <class Visitor>
void for_each_learner(Index max_centers, const Visitor& visit) {
  LinearLstd::Options linear;
  linear.columns = 2;
  linear.gamma = 0.9;
  visit("linear", LinearLstd(linear));
  linear.signals = 3;
  linear.trace_decay = 0.8;
  linear.forgetting = 0.99;
  linear.sample_rows = 256;
  visit("linear_forgetting", LinearLstd(linear));

  auto kernel = kernel_options(max_centers);
  visit("kernel", KernelLstd(kernel));
  kernel.signals = 3;
  kernel.trace_decay = 0.8;
  kernel.forgetting = 0.99;
  kernel.sample_rows = 256;
  kernel.kernel = Kernel(KernelFamily::Matern52, Matrix{{0.7, 0.2}, {-0.1, 0.5}});
  visit("kernel_forgetting", KernelLstd(kernel));
  kernel.ridge = RidgeNorm::Identity;
  kernel.admission = Admission::Ald;
  kernel.novelty = 0.1;
  visit("kernel_ald", KernelLstd(kernel));
  kernel.forgetting = 1;
  kernel.fit_intercept = false;
  kernel.admission = Admission::ScaledDistance;
  kernel.novelty = 0.5;
  kernel.kernel = Kernel(KernelFamily::Gaussian, Matrix(Eigen::Vector2d(0.5, 0.7)));
  visit("kernel_scaled", KernelLstd(kernel));
  kernel = kernel_options(max_centers);
  const Encoding::Rule gaps{1, false, 0.5, Vector::Constant(1, kEmpty), Matrix{{2.0}, {0.0}}};
  kernel.kernel = Kernel(KernelFamily::Matern32, Matrix::Ones(3, 1), {}, Encoding({gaps}));
  visit("kernel_encoded", KernelLstd(kernel));
  const Trend::Network network{Matrix{{1.0, -1.0, 0.5}, {0.3, 0.6, -1.0}},
                               Matrix{{1.0, -2.0, 0.0}}};
  kernel.kernel = Kernel(KernelFamily::Matern32, Matrix::Ones(1, 1), {}, Encoding(),
                         Trend({network}, Matrix{{-3.0, 3.0}}));
  kernel.exact_states = 1;
  visit("kernel_trend", KernelLstd(kernel));
  kernel = kernel_options(max_centers);
  kernel.admission = Admission::Never;
  kernel.centers = Matrix{{0.0, 0.0}, {1.0, 0.5}, {2.0, 2.0}, {3.0, 3.5}};
  kernel.gamma = 1;
  kernel.trace_decay = 0.5;
  visit("kernel_fixed", KernelLstd(kernel));

  for (const bool as_published : {false, true}) {
    const std::string suffix = as_published ? "_as_published" : "";
    visit("l2" + suffix, OskrlstdL2(paper_options<OskrlstdL2::Options>(max_centers, as_published)));
    auto l1 = paper_options<OskrlstdL1::Options>(max_centers, as_published);
    l1.xi = 0.01;
    l1.prune_threshold = 0.02;
    visit("l1" + suffix, OskrlstdL1(l1));
  }

  for (const SparseMethod method : {SparseMethod::Nested, SparseMethod::FixedPoint}) {
    const std::string name = method == SparseMethod::Nested ? "nested" : "fixed_point";
    SparseLstd::Options sparse;
    sparse.columns = 2;
    sparse.gamma = 0.9;
    sparse.l1 = 0.1;
    sparse.method = method;
    visit(name, SparseLstd(sparse));
    sparse.signals = 3;
    sparse.signal_l1 = {0.01, 1, 10};
    sparse.l2 = 0.1;
    sparse.refit = true;
    sparse.standardize = sparse.fit_intercept = false;
    sparse.sample_rows = 256;
    visit(name + "_refit", SparseLstd(sparse));
  }
}

/// Loads `bytes` as the kind that their header names, and calls `visit(model)`.
template <class Visitor>
void with_loaded(std::string_view bytes, const Visitor& visit) {
  switch (model_file::read_header(bytes, bytes.size()).kind) {
    case ModelKind::LinearLstd:
      return visit(LinearLstd::from_bytes(bytes));
    case ModelKind::KernelLstd:
      return visit(KernelLstd::from_bytes(bytes));
    case ModelKind::OskrlstdL2:
      return visit(OskrlstdL2::from_bytes(bytes));
    case ModelKind::OskrlstdL1:
      return visit(OskrlstdL1::from_bytes(bytes));
    case ModelKind::SparseLstd:
      return visit(SparseLstd::from_bytes(bytes));
    default:
      return visit(Predictor::from_bytes(bytes));
  }
}

}  // namespace kerneltd::testing
