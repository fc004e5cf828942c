// A bounded random sample of a log, in runs of consecutive transitions of one stream.
#pragma once

#include <limits>
#include <optional>

#include "../base/hash.hpp"
#include "../io/archive.hpp"
#include "../transitions.hpp"

namespace kerneltd {

/// Each run draws a key from its own first transition, and the largest keys stay. So the sample is
/// the whole log until it is full, needs no random state, and merges. Under forgetting, keys favour
/// a run in proportion to its weight.
class Reservoir {
 public:
  static constexpr Index kMaxRows = 1 << 20;

  /// In the order of their steps.
  struct Contents {
    Transitions transitions;
    std::vector<std::int64_t> steps;
  };

  Reservoir(Index capacity, Index columns, Index signals, double forgetting, Index run_rows = 128)
      : capacity_(capacity),
        run_rows_(std::max<Index>(1, std::min(run_rows, capacity / 2))),
        recency_(-std::log(forgetting)),
        rows_(columns, signals),
        runs_(1) {
    require_count("sample_rows", capacity, 0, kMaxRows);
  }

  void reserve() {
    if (capacity_ == 0) return;
    const Index most = room() + room() / (kSweptRows - 1) + 2;  // steps go on during a sweep
    rows_.reserve(most);
    for (auto* segments : {&segments_, &ranked_}) segments->reserve(std::size_t(most));
    expect_streams();
  }

  /// Pruning is spread over many steps, so that none is slow.
  void offer(const Transition& transition, std::int64_t step) {
    if (capacity_ == 0) return;
    if (!sweep_ && rows_.size() >= room()) raise_threshold();
    sweep(kSweptRows);
    if (record(next_segment(&transition, step, 1))) rows_.add(transition);
  }

  void offer(const TransitionsView& data, std::int64_t first_step) {
    std::vector<Segment> offered;
    Index rows = rows_.size();
    for (Index row = 0; capacity_ > 0 && row < data.rows;) {
      const Segment segment =
          next_segment(data.slice(row, data.rows), first_step + row, data.rows - row);
      row += segment.rows;
      if (!(segment.key > threshold_)) continue;
      offered.push_back(segment);
      rows += segment.rows;
    }
    // With the threshold known first, only the rows that stay are copied.
    if (rows > room()) {
      prune(offered);
      rows_.reserve(room());
    }
    for (const Segment& segment : offered) {
      const Index row = Index(segment.first_step - first_step);
      if (admit(segment)) rows_.add(data.slice(row, row + segment.rows));
    }
  }

  /// Takes in the sample of a log that counts as starting at `first_step`.
  void merge(Reservoir other, std::int64_t first_step) {
    for (Reservoir* each : {this, &other}) each->sweep();
    // Logs that begin alike draw equal keys, which this tells apart.
    const double shift = 1e-9 * uniform(mix(std::uint64_t(first_step)));
    threshold_ = std::max(threshold_, other.threshold_ + shift);
    const TransitionsView theirs = other.rows_;
    Index row = 0;
    for (const Segment& segment : other.segments_) {
      if (admit({segment.key + shift, first_step + segment.first_step, segment.rows})) {
        rows_.add(theirs.slice(row, row + segment.rows));
      }
      row += segment.rows;
    }
  }

  Contents contents() {
    prune();
    Contents contents{rows_, {}};
    for (const Segment& segment : segments_) {
      for (Index i = 0; i < segment.rows; ++i) contents.steps.push_back(segment.first_step + i);
    }
    return contents;
  }

  /// Runs in progress are not saved: after loading, each stream starts a new one.
  void serialize(Archive& archive) {
    if (archive.version() == 1) return read_version_1(archive);
    if (archive.drops_data() && capacity_ > 0) return Reservoir(0, 0, 0, 1).serialize(archive);
    prune();
    archive.number(threshold_);
    Index count = Index(segments_.size()), rows = 0;
    archive.size(count, capacity_);
    archive.expect(3 * count);
    segments_.resize(std::size_t(count));
    for (Segment& segment : segments_) {
      segment.serialize(archive, capacity_ - rows);
      rows += segment.rows;
    }
    rows_.serialize(archive, rows);
  }

 private:
  /// Rows of one run that are next to each other in the log.
  struct Segment {
    double key;
    std::int64_t first_step;
    Index rows;

    void serialize(Archive& archive, Index most_rows) {
      archive.number(key);
      archive.step(first_step);
      archive.integer(rows, 1, most_rows);
    }
  };

  /// The run that a stream is in the middle of.
  struct Run {
    std::int64_t stream = 0;
    double key = 0;
    Index remaining = 0, breaks = 0;
    double end = 0;  ///< the sum of its last next state, to tell whether a row continues it
  };

  /// How far the rows that stay have been moved up over those that go.
  struct Sweep {
    std::size_t segment;
    Index from, to;
  };

  /// Rows may overshoot the capacity up to here, so that pruning is rare.
  Index room() const { return capacity_ + capacity_ / 4 + run_rows_; }

  static constexpr Index kMostBreaks = 7, kSweptRows = 64;

  static double sum(const Eigen::Map<const Vector>& state) {
    return std::accumulate(state.data(), state.data() + state.size(), 0.0);
  }

  static double uniform(std::uint64_t hash) { return (double(hash >> 12) + 0.5) * 0x1p-52; }

  /// A Gumbel variate from the hash of the step and all of the transition.
  double draw_key(const Transition& transition, std::int64_t step) const {
    std::uint64_t hash = mix(mix(std::uint64_t(step)) ^ std::uint64_t(transition.stream));
    for (const auto* field : {&transition.state, &transition.rewards, &transition.next_state}) {
      hash = hash_of(*field, hash);
    }
    return recency_ * double(step) - std::log(-std::log(uniform(hash)));
  }

  /// Streams that share a slot cut each other's runs short, which biases nothing.
  Run& slot_of(std::int64_t stream) { return runs_[std::size_t(stream) & (runs_.size() - 1)]; }

  void expect_streams() {
    if (runs_.size() > 1) return;
    const Run only = std::exchange(runs_[0], {});
    runs_.resize(kMaxSize);
    slot_of(only.stream) = only;
  }

  /// As many of the first `count` of `rows` as belong to one run. A run also ends after a few
  /// breaks in its trajectory, so that a sorted log is not sampled in slabs.
  template <class Rows>
  Segment next_segment(const Rows& rows, std::int64_t step, Index count) {
    const std::int64_t stream = rows[0].stream;
    if (runs_[0].remaining > 0 && runs_[0].stream != stream) expect_streams();
    Run& run = slot_of(stream);
    const auto goes_on = [&](const Transition& row) {
      return run.remaining > 0 && run.stream == row.stream &&
             (run.breaks < kMostBreaks || run.end == sum(row.state));
    };
    if (!goes_on(rows[0]))
      run = {stream, draw_key(rows[0], step), run_rows_, 0, sum(rows[0].state)};
    Index taken = 0;
    for (; taken < count && goes_on(rows[taken]); ++taken) {
      const Transition row = rows[taken];
      run.breaks += run.end != sum(row.state);
      run.end = sum(row.next_state);
      --run.remaining;
    }
    return {run.key, step, taken};
  }

  /// `record`, after making room.
  bool admit(const Segment& segment) {
    if (segment.key > threshold_ && rows_.size() + segment.rows > room()) prune();
    return record(segment);
  }

  /// Whether the segment is kept, in which case the caller adds its rows.
  bool record(const Segment& segment) {
    if (!(segment.key > threshold_)) return false;
    Segment* last = segments_.empty() ? nullptr : &segments_.back();
    if (last && last->key == segment.key && last->first_step + last->rows == segment.first_step) {
      last->rows += segment.rows;
    } else {
      segments_.push_back(segment);
    }
    return true;
  }

  void prune(const std::vector<Segment>& to_come = {}) {
    sweep();
    raise_threshold(to_come);
    sweep();
  }

  /// Until the runs above it fit, with those `to_come`. It starts a sweep of the others.
  void raise_threshold(const std::vector<Segment>& to_come = {}) {
    ranked_ = segments_;
    ranked_.insert(ranked_.end(), to_come.begin(), to_come.end());
    Index excess = -capacity_;
    for (const Segment& segment : ranked_) excess += segment.rows;
    const auto higher = [](const Segment& a, const Segment& b) { return a.key > b.key; };
    std::make_heap(ranked_.begin(), ranked_.end(), higher);
    for (; excess > 0; ranked_.pop_back()) {
      std::pop_heap(ranked_.begin(), ranked_.end(), higher);
      threshold_ = std::max(threshold_, ranked_.back().key);
      excess -= ranked_.back().rows;
    }
    sweep_.emplace();
  }

  /// Carries any sweep on, over at least so many rows.
  void sweep(Index rows = 2 * kMaxRows) {
    if (!sweep_) return;
    const auto goes = [&](const Segment& segment) { return !(segment.key > threshold_); };
    auto& [next, from, to] = *sweep_;
    for (const Index end = from + rows; next < segments_.size() && from < end; ++next) {
      const Segment& segment = segments_[next];
      if (!goes(segment)) {
        rows_.move_up(from, to, segment.rows);
        to += segment.rows;
      }
      from += segment.rows;
    }
    if (next < segments_.size()) return;
    segments_.erase(std::remove_if(segments_.begin(), segments_.end(), goes), segments_.end());
    rows_.resize(to);
    sweep_.reset();
  }

  /// Format 1 kept runs of 128 steps in no order, each with its rows' numbers and then their
  /// labels.
  void read_version_1(Archive& archive) {
    const TransitionsView shape = rows_;
    const Index columns = shape.columns, width = 2 * columns + shape.signals;
    Index count = 0;
    archive.size(count, capacity_ / 128);
    archive.skip(2);
    std::vector<std::pair<Segment, Transitions>> runs;
    while (Index(runs.size()) < count) {
      auto& [segment, rows] = runs.emplace_back(Segment{}, Transitions(columns, shape.signals));
      segment.serialize(archive, 128);
      archive.expect(width * segment.rows);
      Matrix fields(width, segment.rows);
      archive.entries(fields);
      for (const auto row : fields.colwise()) {
        Outcome outcome{};
        std::int64_t stream = 0;
        archive.integer(outcome, 0, 2);
        archive.label(stream);
        rows.add(row.head(columns), row.tail(shape.signals), row.segment(columns, columns), outcome,
                 stream);
      }
    }
    std::sort(runs.begin(), runs.end(),
              [](auto& a, auto& b) { return a.first.first_step < b.first.first_step; });
    for (const auto& [segment, rows] : runs) {
      if (admit(segment)) rows_.add(rows);
    }
  }

  Index capacity_, run_rows_;
  double recency_, threshold_ = std::numeric_limits<double>::lowest();
  std::vector<Segment> segments_;
  Transitions rows_;       // those of each segment in turn
  std::vector<Run> runs_;  // by stream; its size is a power of two
  std::optional<Sweep> sweep_;
  std::vector<Segment> ranked_;  // scratch, not state
};

}  // namespace kerneltd
