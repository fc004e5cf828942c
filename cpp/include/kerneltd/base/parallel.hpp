// Splits rows between threads, and stops them all when one throws.
#pragma once

#include <atomic>
#include <chrono>
#include <future>
#include <vector>

#include "types.hpp"

namespace kerneltd {

/// How many threads to give `rows` rows of `work_per_row` multiply-adds: each must repay its start.
inline Index useful_threads(const Execution& execution, Index rows, double work_per_row) {
  const double parts = std::min(double(rows), double(rows) * work_per_row / 4e6);
  return std::max<Index>(1, std::min(execution.threads, Index(parts)));
}

/// Runs `work(part, begin, end, advance)` on equal slices of [0, rows). `work` calls
/// `advance(rows finished)` between blocks, which is where a stop takes effect.
template <class Work>
void for_each_slice(Index rows, Index parts, const Execution& execution, const Work& work) {
  struct Stopped {};
  std::atomic<Index> done{0};
  std::atomic<bool> stop{false};
  const auto run = [&](Index part) {
    work(part, rows * part / parts, rows * (part + 1) / parts, [&](Index finished) {
      done += finished;
      if (part == 0) execution.report(done);
      if (stop) throw Stopped{};
    });
  };
  std::vector<std::future<void>> others;  // their destructors wait for the threads
  try {
    for (Index part = 1; part < parts; ++part) {
      others.push_back(std::async(std::launch::async, run, part));
    }
    run(0);
    for (auto& other : others) {
      while (other.wait_for(std::chrono::milliseconds(20)) != std::future_status::ready) {
        execution.report(done);
      }
      other.get();
    }
  } catch (...) {
    stop = true;
    throw;
  }
}

}  // namespace kerneltd
