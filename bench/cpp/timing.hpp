// The workload and the clock that both benchmarks share.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
#include <numeric>
#include <random>
#include <vector>

constexpr int kColumns = 4, kWarmUpSteps = 1000;
constexpr double kBandwidth = 0.25;

/// The first argument, if any, is the number of timed steps.
inline int timed_steps(int count, char** arguments) {
  return count > 1 ? std::max(1, std::atoi(arguments[1])) : 20000;
}

/// Row-major points in the unit cube.
inline std::vector<double> random_points(long rows, unsigned seed) {
  std::mt19937 random(seed);
  std::vector<double> points(rows * kColumns);
  for (double& entry : points) entry = std::uniform_real_distribution<double>()(random);
  return points;
}

template <class Work>
double microseconds(const Work& work) {
  const auto start = std::chrono::steady_clock::now();
  work();
  return std::chrono::duration<double, std::micro>(std::chrono::steady_clock::now() - start)
      .count();
}

/// `start` gives a fresh learner's step. Each step is timed in three identical runs: the least of
/// its times leaves out the machine's own pauses, which fall on other steps each time.
template <class Start>
void report_latency(const char* name, long centers, int steps, const Start& start) {
  std::vector<double> times(steps), least(steps, 1e300);
  for (int run = 0; run < 3; ++run) {
    auto step = start();
    for (int t = 0; t < kWarmUpSteps; ++t) step(t);
    for (int t = 0; t < steps; ++t) {
      times[t] = microseconds([&] { step(kWarmUpSteps + t); });
      least[t] = std::min(least[t], times[t]);
    }
  }
  std::printf("| %s | %ld | %.3g |", name, centers,
              std::accumulate(times.begin(), times.end(), 0.0) / steps);
  for (auto* own : {&times, &least}) {
    std::sort(own->begin(), own->end());
    const double median = (*own)[steps / 2];
    std::printf(" %.3g | %.1f | %.1f |", median, (*own)[long(steps * 0.999)] / median,
                own->back() / median);
  }
  std::printf("\n");
}
