// The statistics of many transitions at once, as blocked matrix products.
#pragma once

#include "../features/basis.hpp"
#include "../linalg/products.hpp"
#include "traces.hpp"

namespace kerneltd {

/// Learners pass longer logs in pieces of this many rows, which bounds the working memory.
constexpr Index kBatchRows = 65536;

template <class Work>
void for_each_piece(const TransitionsView& data, const Work& work) {
  for (Index begin = 0; begin < data.rows; begin += kBatchRows) {
    work(data.slice(begin, std::min(data.rows, begin + kBatchRows)));
  }
}

/// Sums [A b] over a log exactly as single steps would, and leaves `traces` as they would.
class Batch {
 public:
  Batch(const TransitionsView& data, std::vector<Row> rows, const Basis& basis,
        Traces* traces = nullptr)
      : data_(data),
        rows_(std::move(rows)),
        basis_(basis),
        size_(basis.size()),
        traces_(traces && traces->usual_factor() > 0 ? traces : nullptr) {}

  /// size x (size + signals). The log's first row is step `first_step` of the learner.
  Matrix sum(const Execution& execution, std::int64_t first_step = 0) {
    choose_order();
    const auto count = Index(order_.size());
    if (count == 0) return Matrix::Zero(size_, size_ + data_.signals + covariance_);
    const auto size = double(size_);
    const Index parts = std::min(useful_threads(execution, count, size * (size + 30)),
                                 1 + count / std::max<Index>(256, size_));
    std::vector<Part> results(std::size_t(parts), Part{});
    for_each_slice(count, parts, execution,
                   [&](Index part, Index begin, Index end, const auto& advance) {
                     sum_slice(results[part], begin, end, advance);
                   });
    Matrix& sums = results[0].sums;
    for (Index part = 0; part < parts; ++part) {
      if (part > 0) sums += results[part].sums;
      for (const auto& [row, trace] : results[part].last_traces) {
        traces_->keep(data_[row], rows_[row], first_step + row, trace);
      }
    }
    auto matrix = sums.leftCols(size_);
    if (symmetric_) matrix.triangularView<Eigen::StrictlyUpper>() = matrix.transpose();
    return std::move(sums);
  }

  /// [A b C], where C = sum weight z z' is the covariance.
  Matrix sum_with_covariance(const Execution& execution) {
    covariance_ = size_;
    Matrix sums = sum(execution);
    auto lower = sums.rightCols(size_);
    lower.triangularView<Eigen::StrictlyUpper>() = lower.transpose();
    return sums;
  }

 private:
  /// A scattered multiply-add costs about this many inside a dense product.
  static constexpr Index kScatterCost = 24;

  /// Up to this many features, a short block stays in the cache as it is, and is not worth packing.
  static constexpr Index kLargestUnpacked = Multiplier::kBlockRows;
  /// Its rows. Along a trajectory they have one state more, which makes whole groups of four.
  static constexpr Index kShortBlock = 47;

  struct Part {
    Matrix sums;
    std::vector<std::pair<Index, Vector>> last_traces;  // of each stream that ends in this part

    // Scratch for a block. `states` has those of its rows, and then the next states that are not
    // among them. The first columns of `features` become z, and `targets` are [dk; r].
    Matrix states, features, targets;
    Vector trace;
    std::vector<Index> next_columns, live_rows, live_columns;
    Multiplier multiplier;
  };

  /// Rows of less weight are skipped, as their products would be denormal, and slow.
  static constexpr double kLeastWeight = 1e-90;

  void choose_order() {
    // Trajectories made contiguous share phi(s') with the next phi(s), and need one live trace.
    order_ = by_stream(data_);
    const auto idle = [&](Index t) { return std::abs(rows_[t].weight) < kLeastWeight; };
    if (!traces_) order_.erase(std::remove_if(order_.begin(), order_.end(), idle), order_.end());
    symmetric_ =
        !traces_ && size_ > Multiplier::kBlockRows &&
        std::all_of(rows_.begin(), rows_.end(), [](auto& row) { return row.discount == 0; });
  }

  EIGEN_ALWAYS_INLINE Transition at(Index position) const { return data_[order_[position]]; }
  const Row& row_at(Index position) const { return rows_[order_[position]]; }

  bool starts_stream(Index position) const {
    return position == 0 || position == Index(order_.size()) ||
           (data_.streams &&
            data_.streams[order_[position]] != data_.streams[order_[position - 1]]);
  }

  /// Whether a row starts where the one before it ended, and bootstrapped from.
  bool continues(Index position) const {
    if (starts_stream(position) || row_at(position - 1).discount == 0) return false;
    const double* end = data_.next_states + order_[position - 1] * data_.columns;
    return std::equal(end, end + data_.columns, data_.states + order_[position] * data_.columns);
  }

  template <class Advance>
  void sum_slice(Part& part, Index begin, Index end, const Advance& advance) {
    const Index size = size_;
    // Large systems take smaller blocks, so that a stop is never far away.
    const Index largest = size <= kLargestUnpacked ? kShortBlock : 256;
    const Index block =
        std::min(end - begin, std::clamp<Index>((1 << 30) / (size * size + 1), 16, largest));
    part.sums.setZero(size, size + data_.signals + covariance_);
    part.states.resize(data_.columns, 2 * block);
    part.features.resize(round_up(size, 8), 2 * block);
    part.features.bottomRows(part.features.rows() - size).setZero();
    part.targets.setZero(round_up(size + data_.signals, 8), block);
    part.trace.setZero(size);
    part.next_columns.resize(std::size_t(block));

    // A slice that starts inside a trajectory rebuilds the trace from where it falls below
    // rounding.
    Index start = begin;
    for (double weight = traces_ ? 1 : 0; weight > 1e-18 && continues(start); --start) {
      weight *= row_at(start - 1).trace_factor;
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

  /// Returns how many there are.
  Index gather_states(Part& part, Index begin, Index end) const {
    const Index columns = data_.columns;
    Index count = end - begin;
    for (Index position = begin, first = begin; position < end; ++position) {
      const bool last = position + 1 == end;
      const Index row = order_[position], j = position - begin;
      if (last || order_[position + 1] != row + 1) {  // neighbours are copied in one piece
        std::copy(data_.states + order_[first] * columns, data_.states + (row + 1) * columns,
                  &part.states(0, first - begin));
        first = position + 1;
      }
      if (!last && continues(position + 1)) {
        part.next_columns[j] = j + 1;
      } else if (rows_[row].discount == 0) {
        part.next_columns[j] = j;  // any will do
      } else {
        part.next_columns[j] = count;
        part.states.col(count++) = data_[row].next_state;
      }
    }
    return count;
  }

  void fill_block(Part& part, Index begin, Index end) {
    const Index size = size_, signals = data_.signals, count = gather_states(part, begin, end);
    basis_.features_of_many(part.states.leftCols(count), part.features.topLeftCorner(size, count));
    // Whole columns, padding included, spare small models the ragged ends of each loop.
    const Index padded = part.features.rows(), stride = part.targets.rows();
    const Index *order = &order_[begin], *next_columns = part.next_columns.data();
    const double *features = part.features.data(), *all_rewards = data_.rewards;
    const Row* rows = rows_.data();
    double* target = part.targets.data();
    for (Index j = 0; j < end - begin; ++j, target += stride) {
      const simd::Packet onward = simd::splat(-rows[order[j]].discount);
      const double *now = features + j * padded, *next = features + next_columns[j] * padded;
      const double* rewards = all_rewards + order[j] * signals;
      for (Index i = 0; i < padded; i += simd::kLanes) {
        simd::store(target + i, simd::pmadd(simd::load(next + i), onward, simd::load(now + i)));
      }
      target[size] = rewards[0];  // the usual one, without a call to copy it
      std::copy(rewards + 1, rewards + signals, target + size + 1);
    }
    for (Index position = begin; traces_ && position < end; ++position) {
      auto column = part.features.col(position - begin).head(size);
      advance_trace(part, position, column);
      column = part.trace;
    }
  }

  void advance_trace(Part& part, Index position, const VectorView& features) {
    const auto* carried = starts_stream(position) ? traces_->continued_by(at(position)) : nullptr;
    if (carried) {
      part.trace = carried->factor * traces_->trace(*carried) + features;
    } else if (continues(position)) {
      part.trace = row_at(position - 1).trace_factor * part.trace + features;
    } else {
      part.trace = features;
    }
    if (!starts_stream(position + 1)) return;
    const bool open = row_at(position).trace_factor != 0;
    part.last_traces.emplace_back(order_[position], open ? part.trace : Vector());
  }

  void add_block(Part& part, Index first, Index rows) {
    const Index size = size_, width = size + data_.signals;
    // Rows are tried as sparse until a few in a row prove dense.
    Index dense = 0, misses = size < 64 || covariance_ > 0 ? 4 : 0;
    for (Index j = 0; j < rows; ++j) {
      const double weight = row_at(first + j).weight;
      if (std::abs(weight) < kLeastWeight) continue;
      if (misses < 4) misses = add_if_sparse(part, j, weight) ? 0 : misses + 1;
      if (misses == 0) continue;
      const double root = covariance_ > 0 ? std::sqrt(weight) : 1;
      if (dense != j || root != 1) part.features.col(dense) = root * part.features.col(j);
      if (dense != j || weight != 1) part.targets.col(dense) = weight / root * part.targets.col(j);
      ++dense;
    }
    const auto traces = part.features.topLeftCorner(size, dense);
    const auto targets = part.targets.topLeftCorner(width, dense);
    if (covariance_ > 0) {
      part.multiplier.add_product(part.sums.rightCols(size), traces, traces,
                                  Multiplier::Part::Lower);
    }
    if (size <= kLargestUnpacked)
      return Multiplier::add_thin_product(part.sums.leftCols(width), traces, targets);
    if (!symmetric_) return part.multiplier.add_product(part.sums.leftCols(width), traces, targets);
    part.multiplier.add_product(part.sums.leftCols(size), traces, targets.topRows(size),
                                Multiplier::Part::Lower);
    part.sums.middleCols(size, data_.signals).noalias() +=
        traces * targets.bottomRows(data_.signals).transpose();
  }

  bool add_if_sparse(Part& part, Index j, double weight) const {
    const Index size = size_;
    const double *trace = part.features.col(j).data(), *target = part.targets.col(j).data();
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
    live.resize(std::size_t(size_ + data_.signals));
    const double negligible = basis_.negligible();
    Index count = 0;
    for (Index i = 0, size = size_; i < size; ++i) {
      live[count] = i;
      count += std::abs(entries[i]) > negligible;
    }
    return count;
  }

  const TransitionsView data_;
  const std::vector<Row> rows_;
  const Basis& basis_;
  const Index size_;
  Traces* traces_;          // null if there are none
  Index covariance_ = 0;    // the columns of C
  bool symmetric_ = false;  // whether only the lower triangle of A is summed
  std::vector<Index> order_;
};

}  // namespace kerneltd
