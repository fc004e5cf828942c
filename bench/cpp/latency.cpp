// The latency of value + update, and the cost of batches, on one thread. Usage: latency [STEPS]
#include <kerneltd/kerneltd.hpp>

#include "timing.hpp"

using namespace kerneltd;

static RowMatrix points(Index rows, unsigned seed) {
  return Eigen::Map<const RowMatrix>(random_points(rows, seed).data(), rows, kColumns);
}

static KernelLstd::Options options_for(Index centers, Index signals = 1,
                                       RidgeNorm ridge = RidgeNorm::Rkhs) {
  KernelLstd::Options options;
  options.columns = kColumns;
  options.signals = signals;
  options.gamma = 0.9;
  options.ridge = ridge;
  options.kernel = Kernel(KernelFamily::Gaussian, kBandwidth);
  options.centers = points(centers, 1);
  options.admission = Admission::Never;
  options.max_centers = centers;
  return options;
}

static void time_steps(const char* name, const KernelLstd::Options& options,
                       const RowMatrix& path) {
  report_latency(name, options.max_centers, int(path.rows()) - kWarmUpSteps - 1, [&] {
    KernelLstd model(options);
    model.reserve();
    Vector values(options.signals), rewards(options.signals);
    return [&path, model = std::move(model), values, rewards](int t) mutable {
      model.values(path.row(t).transpose(), values);
      rewards.setConstant(path(t, 1));
      model.update(path.row(t).transpose(), rewards, path.row(t + 1).transpose(),
                   Outcome::Continued);
    };
  });
}

/// The control: the same arithmetic in every step, for about as long as a learner's.
static void time_constant_work(int steps) {
  report_latency("Constant work", 0, steps, [] {
    return [](int) {
      volatile double x = 1;
      for (int i = 0; i < 4000; ++i) x = x * 0.999 + 0.001;
    };
  });
}

static void time_batches(Index centers, Index signals, const RowMatrix& path) {
  Transitions log(kColumns, signals);
  for (Index t = 0; t + 1 < path.rows(); ++t) {
    log.add(path.row(t).transpose(), Vector::Constant(signals, path(t, 1)),
            path.row(t + 1).transpose(), Outcome::Continued);
  }
  auto options = options_for(centers, signals);
  KernelLstd model(options);
  options.horizon = 50;
  KernelLstd finite(options);
  const auto report = [&](const auto& work) {
    std::printf(" %.3g |", microseconds(work) / double(log.size()));
  };
  std::printf("| %ld | %ld |", long(signals), long(centers));
  for (KernelLstd* own : {&model, &finite}) {
    report([&] {
      own->partial_fit(log);
      own->coefficients();
    });
  }
  Predictor::Options acting = model.predictor().options();
  for (Index s = 0; s < signals; ++s) acting.actions.push_back(s);
  const Predictor exact(acting), rounded = exact.in_single_precision().first;
  for (const Predictor* own : {&exact, &rounded}) report([&] { own->predict(path); });
  report([&] {
    for (const auto state : path.rowwise()) exact.act(state.transpose());
  });
  std::printf("\n");
}

int main(int count, char** arguments) {
  const int steps = timed_steps(count, arguments);
  const RowMatrix path = points(kWarmUpSteps + steps + 1, 2);
  RowMatrix drifting = path;  // keeps entering new ground, so that a full dictionary evicts
  drifting.col(0) += 1e-3 * Vector::LinSpaced(path.rows(), 0, double(path.rows()));
  std::puts(
      "Dictionary, centres, mean; median, and 99.9% and worst over it; the same of the least");
  time_constant_work(steps);
  for (const Index centers : {32, 256, 512, 1024}) {
    time_steps("Fixed", options_for(centers), path);
    time_steps("Fixed, identity ridge", options_for(centers, 1, RidgeNorm::Identity), path);
  }
  auto growing = options_for(256);
  growing.admission = Admission::Distance;
  growing.novelty = kBandwidth;
  time_steps("Admitting and evicting", growing, drifting);
  time_steps("Fixed, 32 signals", options_for(256, 32), path);
  std::puts(
      "Signals, centres; microseconds a row: partial_fit, with a horizon, predict, in float32, "
      "act");
  for (const Index centers : {32, 256, 1024}) time_batches(centers, 1, path);
  time_batches(256, 32, path);
}
