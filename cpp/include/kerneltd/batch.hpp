// The statistics of many transitions at once, as blocked matrix products.
#pragma once

#include <numeric>

#include "parallel.hpp"
#include "products.hpp"
#include "traces.hpp"

namespace kerneltd {

/// Learners pass longer logs in pieces of this many rows, which bounds the working memory.
constexpr Index kBatchRows = 65536;

struct FeatureMap {
  Index size;
  /// Fills a column of `features` for each column of `states`. Called from several threads.
  std::function<void(const MatrixView& states, MatrixRef features)> evaluate;
  /// Entries no larger than this may be skipped.
  double negligible = 0;
};

/// Sums [A b] over a log exactly as single steps would, and leaves `traces` as they would.
class Batch {
 public:
  Batch(const TransitionsView& data, const FeatureMap& features, double gamma, double forgetting,
        Traces& traces)
      : data_(data), features_(features), gamma_(gamma), forgetting_(forgetting), traces_(traces) {
    // Trajectories made contiguous share k(s') with the next k(s), and need one live trace.
    order_.resize(std::size_t(data.rows));
    std::iota(order_.begin(), order_.end(), 0);
    if (data.streams) {
      std::stable_sort(order_.begin(), order_.end(),
                       [&](Index a, Index b) { return data.streams[a] < data.streams[b]; });
    }
  }

  /// size x (size + signals). The log's first row is step `first_step` of the learner.
  Matrix sum(std::int64_t first_step, const Execution& execution) {
    const auto size = double(features_.size);
    const Index parts = std::min(useful_threads(execution, data_.rows, size * (size + 30)),
                                 1 + data_.rows / std::max<Index>(256, features_.size));
    std::vector<Part> results(std::size_t(parts), Part{});
    for_each_slice(data_.rows, parts, execution,
                   [&](Index part, Index begin, Index end, const auto& advance) {
                     sum_slice(results[part], begin, end, advance);
                   });
    for (Index part = 0; part < parts; ++part) {
      if (part > 0) results[0].sums += results[part].sums;
      for (const auto& [row, trace] : results[part].last_traces) {
        traces_.keep(data_[row], first_step + row, trace);
      }
    }
    return std::move(results[0].sums);
  }

 private:
  /// A scattered multiply-add costs about this many inside a dense product.
  static constexpr Index kScatterCost = 24;

  struct Part {
    Matrix sums;
    std::vector<std::pair<Index, Vector>> last_traces;  // of each stream that ends in this part

    // Scratch: a block's distinct states, their features, and its columns z and [dk; r].
    Matrix states, features, traces, targets;
    Vector trace;
    std::vector<Index> state_columns, live_rows, live_columns;
    Multiplier multiplier;
  };

  EIGEN_ALWAYS_INLINE Transition at(Index position) const { return data_[order_[position]]; }

  bool starts_stream(Index position) const {
    return position == 0 || position == data_.rows ||
           (data_.streams &&
            data_.streams[order_[position]] != data_.streams[order_[position - 1]]);
  }

  bool continues(Index position) const {
    if (starts_stream(position)) return false;
    const Transition before = at(position - 1);
    const double* end = before.next_state.data();
    return before.outcome == Outcome::Continued &&
           std::equal(end, end + data_.columns, at(position).state.data());
  }

  template <class Advance>
  void sum_slice(Part& part, Index begin, Index end, const Advance& advance) {
    const Index size = features_.size;
    // Large systems take smaller blocks, so that a stop is never far away.
    const Index block =
        std::min(end - begin, std::clamp<Index>((1 << 30) / (size * size + 1), 16, 256));
    part.sums.setZero(size, size + data_.signals);
    part.states.resize(data_.columns, 2 * block);
    part.features.resize(round_up(size, 8), 2 * block);
    part.features.bottomRows(part.features.rows() - size).setZero();
    part.traces.resize(round_up(size, 8), block);
    part.targets.resize(round_up(size + data_.signals, 8), block);
    part.trace.setZero(size);
    part.state_columns.resize(std::size_t(block));

    // A slice that starts inside a trajectory rebuilds the trace from where it falls below
    // rounding.
    Index start = begin;
    for (double weight = traces_.decay(); weight > 1e-18 && continues(start); --start) {
      weight *= traces_.decay();
    }
    for (; start < begin; start += block) {
      fill_block(part, start, std::min(start + block, begin));
      advance(0);
    }
    for (Index first = begin; first < end; first += block) {
      const Index rows = std::min(block, end - first);
      fill_block(part, first, first + rows);
      add_block(part, first, rows);
      advance(rows);
    }
  }

  void fill_block(Part& part, Index begin, Index end) {
    const Index size = features_.size;
    Index count = 0;
    for (Index position = begin; position < end; ++position) {
      const Transition transition = at(position);
      if (position == begin || !continues(position)) part.states.col(count++) = transition.state;
      part.state_columns[position - begin] = count - 1;
      if (transition.bootstraps()) part.states.col(count++) = transition.next_state;
    }
    features_.evaluate(part.states.leftCols(count), part.features.topLeftCorner(size, count));

    for (Index position = begin; position < end; ++position) {
      const Transition transition = at(position);
      const Index j = position - begin, column = part.state_columns[j];
      // Whole columns, padding included, spare small models the ragged ends of each loop.
      const Index padded = part.features.rows();
      const double discount = transition.bootstraps() ? gamma_ : 0;
      const double* now = part.features.col(column).data();
      const double* next = transition.bootstraps() ? now + padded : now;
      double *trace = part.traces.col(j).data(), *target = part.targets.col(j).data();
      for (Index i = 0; i < padded; i += simd::kLanes) {
        const simd::Packet features = simd::load(now + i);
        simd::store(trace + i, features);
        simd::store(target + i, simd::fma(simd::load(next + i), simd::splat(-discount), features));
      }
      for (Index s = 0; s < data_.signals; ++s) target[size + s] = transition.rewards[s];
      if (traces_.decay() == 0) continue;
      advance_trace(part, position, part.features.col(column).head(size));
      part.traces.col(j).head(size) = part.trace;
    }
  }

  void advance_trace(Part& part, Index position, const VectorView& features) {
    const auto* carried = starts_stream(position) ? traces_.continued_by(at(position)) : nullptr;
    if (carried) part.trace = traces_.trace(*carried);
    if (carried || continues(position)) {
      part.trace = traces_.decay() * part.trace + features;
    } else {
      part.trace = features;
    }
    if (!starts_stream(position + 1)) return;
    const bool open = at(position).outcome == Outcome::Continued;
    part.last_traces.emplace_back(order_[position], open ? part.trace : Vector());
  }

  void add_block(Part& part, Index first, Index rows) {
    const Index size = features_.size, width = size + data_.signals;
    // Rows are tried as sparse until a few in a row prove dense.
    Index dense = 0, misses = size < 64 ? 4 : 0;
    for (Index j = 0; j < rows; ++j) {
      const Index age = data_.rows - 1 - order_[first + j];
      const double weight = forgetting_ < 1 ? std::pow(forgetting_, double(age)) : 1.0;
      if (weight < 1e-90) continue;  // its products would be denormal, and slow
      if (misses < 4) misses = add_if_sparse(part, j, weight) ? 0 : misses + 1;
      if (misses == 0) continue;
      if (dense != j) part.traces.col(dense) = part.traces.col(j);
      if (dense != j || weight != 1) part.targets.col(dense) = weight * part.targets.col(j);
      ++dense;
    }
    part.multiplier.add_product(part.sums, part.traces.topLeftCorner(size, dense),
                                part.targets.topLeftCorner(width, dense));
  }

  bool add_if_sparse(Part& part, Index j, double weight) const {
    const Index size = features_.size;
    const double *trace = part.traces.col(j).data(), *target = part.targets.col(j).data();
    const Index rows = find_live(trace, part.live_rows);
    if (rows * rows * kScatterCost > size * size) return false;
    Index columns = find_live(target, part.live_columns);
    if (rows * columns * kScatterCost > size * size) return false;
    for (Index s = 0; s < data_.signals; ++s) part.live_columns[columns++] = size + s;
    for (Index c = 0; c < columns; ++c) {
      double* sums = &part.sums(0, part.live_columns[c]);
      const double factor = weight * target[part.live_columns[c]];
      for (Index r = 0; r < rows; ++r) sums[part.live_rows[r]] += factor * trace[part.live_rows[r]];
    }
    return true;
  }

  Index find_live(const double* entries, std::vector<Index>& live) const {
    live.resize(std::size_t(features_.size + data_.signals));
    Index count = 0;
    for (Index i = 0, size = features_.size; i < size; ++i) {
      live[count] = i;
      count += std::abs(entries[i]) > features_.negligible;
    }
    return count;
  }

  const TransitionsView data_;
  const FeatureMap& features_;
  const double gamma_, forgetting_;
  Traces& traces_;
  std::vector<Index> order_;
};

}  // namespace kerneltd
