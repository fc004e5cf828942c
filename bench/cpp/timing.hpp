// The workload and the clock that both benchmarks share.
#pragma once

#include <algorithm>
#include <chrono>
#include <cstdio>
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

template <class Step>
void report_latency(const char* name, long centers, int steps, const Step& step) {
  for (int t = 0; t < kWarmUpSteps; ++t) step(t);
  std::vector<double> times(steps);
  double total = 0;
  for (int t = 0; t < steps; ++t) total += times[t] = microseconds([&] { step(kWarmUpSteps + t); });
  std::sort(times.begin(), times.end());
  std::printf("%-26s %5ld centres: mean %.2f, median %.2f, 99.9%% %.2f, worst %.2f us\n", name,
              centers, total / steps, times[steps / 2], times[long(steps * 0.999)], times.back());
}
