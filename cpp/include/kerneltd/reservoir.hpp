// A bounded random sample of a stream, in runs of consecutive transitions.
#pragma once

#include "archive.hpp"
#include "transitions.hpp"

namespace kerneltd {

/// Each run draws a key from its own first transition, and the largest keys stay. So the sample is
/// the whole stream until it is full, needs no random state, and merges. Under forgetting, keys
/// favour a run in proportion to its weight.
class Reservoir {
 public:
  static constexpr Index kRunRows = 128;
  static constexpr Index kMaxRows = 1 << 20;

  struct Contents {
    Transitions transitions;
    std::vector<std::int64_t> steps;
  };

  Reservoir(Index rows, Index columns, Index signals, double forgetting)
      : max_runs_(rows / kRunRows),
        columns_(columns),
        signals_(signals),
        recency_(-std::log(forgetting)) {
    require_count("sample_rows", rows, 0, kMaxRows);
  }

  void reserve() { reserve(max_runs_); }

  void offer(const Transition& transition, std::int64_t step) {
    if (max_runs_ == 0) return;
    if (remaining_ == 0) {
      remaining_ = kRunRows;
      open_ = claim({draw_key(transition, step), step, 0});
    }
    --remaining_;
    if (open_ < 0) return;
    const Index row = open_ * kRunRows + runs_[open_].rows++;
    fields_.col(row) << transition.state, transition.next_state, transition.rewards;
    labels_.col(row) << std::int64_t(transition.outcome), transition.stream;
  }

  void offer(const TransitionsView& data, std::int64_t first_step) {
    for (Index row = 0; max_runs_ > 0 && row < data.rows;) {
      offer(data[row], first_step + row);
      const Index skipped = open_ < 0 ? std::min(remaining_, data.rows - row - 1) : 0;
      remaining_ -= skipped;
      row += 1 + skipped;
    }
  }

  /// Takes in the sample of a stream that counts as starting at `first_step`.
  void merge(const Reservoir& other, std::int64_t first_step) {
    for (std::size_t theirs = 0; max_runs_ > 0 && theirs < other.runs_.size(); ++theirs) {
      const Run& run = other.runs_[theirs];
      const Index ours = claim({run.key, first_step + run.first_step, run.rows});
      if (ours < 0) continue;
      const Index from = Index(theirs) * kRunRows;
      fields_.middleCols(ours * kRunRows, run.rows) = other.fields_.middleCols(from, run.rows);
      labels_.middleCols(ours * kRunRows, run.rows) = other.labels_.middleCols(from, run.rows);
    }
    remaining_ = 0;
    open_ = -1;
  }

  /// In the order of their steps.
  Contents contents() const {
    std::vector<std::pair<std::int64_t, Index>> order;
    for (const Run& run : runs_) order.emplace_back(run.first_step, Index(order.size()));
    std::sort(order.begin(), order.end());
    Contents contents{Transitions(columns_, signals_), {}};
    for (const auto& [first_step, slot] : order) {
      for (Index i = 0; i < runs_[slot].rows; ++i) {
        const Index row = slot * kRunRows + i;
        const auto fields = fields_.col(row);
        contents.transitions.add(fields.head(columns_), fields.tail(signals_),
                                 fields.segment(columns_, columns_), Outcome(labels_(0, row)),
                                 labels_(1, row));
        contents.steps.push_back(first_step + i);
      }
    }
    return contents;
  }

  void serialize(Archive& archive) {
    auto count = Index(runs_.size());
    archive.size(count, max_runs_);
    archive.expect(count * (2 * columns_ + signals_));
    reserve(count);
    runs_.resize(std::size_t(count));
    archive.size(remaining_, kRunRows);
    archive.integer(open_, -1, count - 1);
    for (Index slot = 0; slot < count; ++slot) {
      Run& run = runs_[slot];
      archive.number(run.key);
      archive.step(run.first_step);
      archive.integer(run.rows, 1, slot == open_ ? kRunRows - remaining_ : kRunRows);
      archive.entries(fields_.middleCols(slot * kRunRows, run.rows));
      for (Index row = slot * kRunRows; row < slot * kRunRows + run.rows; ++row) {
        archive.integer(labels_(0, row), 0, 2);
        archive.label(labels_(1, row));
      }
    }
  }

 private:
  struct Run {
    double key;
    std::int64_t first_step;
    Index rows;
  };

  void reserve(Index runs) {
    // Left uninitialised, so that pages cost nothing until they are used.
    if (runs * kRunRows <= fields_.cols()) return;
    fields_.conservativeResize(2 * columns_ + signals_, runs * kRunRows);
    labels_.conservativeResize(2, runs * kRunRows);
    runs_.reserve(std::size_t(runs));
  }

  /// A Gumbel variate from the SplitMix64 hash of the step and the state.
  double draw_key(const Transition& transition, std::int64_t step) const {
    std::uint64_t hash;
    std::memcpy(&hash, transition.state.data(), 8);
    hash += std::uint64_t(step + 1) * 0x9E3779B97F4A7C15u;
    hash = (hash ^ hash >> 30) * 0xBF58476D1CE4E5B9u;
    hash = (hash ^ hash >> 27) * 0x94D049BB133111EBu;
    const double uniform = (double((hash ^ hash >> 31) >> 12) + 0.5) * 0x1p-52;
    return recency_ * double(step) - std::log(-std::log(uniform));
  }

  /// The slot that `run` wins, or -1.
  Index claim(const Run& run) {
    const auto count = Index(runs_.size());
    if (count < max_runs_) {
      if (count * kRunRows == fields_.cols()) reserve(std::min(max_runs_, 4 * count + 1));
      runs_.push_back(run);
      return count;
    }
    const auto weakest = std::min_element(runs_.begin(), runs_.end(),
                                          [](const Run& a, const Run& b) { return a.key < b.key; });
    if (weakest->key >= run.key) return -1;
    *weakest = run;
    return weakest - runs_.begin();
  }

  Index max_runs_, columns_, signals_;
  double recency_;
  std::vector<Run> runs_;
  Index open_ = -1, remaining_ = 0;  // the slot of the run now passing, and its rows still to come
  Matrix fields_;                    // a column a row: state, next state, rewards
  Eigen::Matrix<std::int64_t, 2, Eigen::Dynamic> labels_;  // outcome, stream
};

}  // namespace kerneltd
