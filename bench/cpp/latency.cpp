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

static Index time_steps(const char* name, const KernelLstd::Options& options,
                        const RowMatrix& path) {
  KernelLstd model(options);
  model.reserve();
  Vector values(options.signals), rewards(options.signals);
  report_latency(name, options.max_centers, int(path.rows()) - kWarmUpSteps - 1, [&](int t) {
    model.values(path.row(t).transpose(), values);
    rewards.setConstant(path(t, 1));
    model.update(path.row(t).transpose(), rewards, path.row(t + 1).transpose(), Outcome::Continued);
  });
  return (model.options().centers.col(0).array() > 1).count();
}

static void time_batches(Index centers, Index signals, const RowMatrix& path) {
  Transitions log(kColumns, signals);
  for (Index t = 0; t + 1 < path.rows(); ++t) {
    log.add(path.row(t).transpose(), Vector::Constant(signals, path(t, 1)),
            path.row(t + 1).transpose(), Outcome::Continued);
  }
  KernelLstd model(options_for(centers, signals));
  const double fit = microseconds([&] { model.partial_fit(log), model.coefficients(); });
  const double predict = microseconds([&] { model.predict(path); });
  std::printf(
      "batch, %2ld signals          %5ld centres: partial_fit %.2f, predict %.2f us a row\n",
      long(signals), long(centers), fit / double(log.size()), predict / double(path.rows()));
}

int main(int count, char** arguments) {
  const RowMatrix path = points(kWarmUpSteps + timed_steps(count, arguments) + 1, 2);
  RowMatrix drifting = path;  // keeps entering new ground, so that a full dictionary evicts
  drifting.col(0) += 1e-3 * Vector::LinSpaced(path.rows(), 0, double(path.rows()));
  for (const Index centers : {32, 256, 1024}) {
    time_steps("fixed", options_for(centers), path);
    time_steps("fixed, identity ridge", options_for(centers, 1, RidgeNorm::Identity), path);
    auto growing = options_for(centers);
    growing.admission = Admission::Distance;
    growing.novelty = kBandwidth;
    std::printf("  (%ld centres ended outside the first cube)\n",
                long(time_steps("admitting and evicting", growing, drifting)));
    time_batches(centers, 1, path);
  }
  time_steps("fixed, 32 signals", options_for(256, 32), path);
  time_batches(256, 32, path);
}
