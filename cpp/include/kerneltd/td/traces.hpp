// Eligibility traces, one for each stream whose trajectory is still open.
#pragma once

#include <vector>

#include "row.hpp"

namespace kerneltd {

/// z <- factor z + features, restarting after an episode's end and wherever a stream's state is not
/// its last next state.
class Traces {
 public:
  /// Beyond this many open streams, the one idle for longest has its trace cut.
  static constexpr Index kMaxStreams = kMaxSize;

  struct Stream {
    std::int64_t id, last_step;
    double factor;  ///< the latest row's trace_factor
    Index slot;
  };

  /// `usual_factor` is the trace_factor of a row of unit duration. If it is 0, nothing is kept.
  Traces(Index size, Index columns, double usual_factor)
      : size_(size), columns_(columns), usual_factor_(usual_factor) {}

  Index size() const { return size_; }
  double usual_factor() const { return usual_factor_; }
  const std::vector<Stream>& streams() const { return streams_; }
  VectorRef trace(const Stream& stream) { return traces_.col(stream.slot).head(size_); }
  /// A column a slot, in use or not.
  MatrixRef all() { return traces_.topRows(traces_.cols() ? size_ : 0); }

  void reserve(Index capacity, Index streams) {
    if (usual_factor_ == 0) return;
    const Index slots = traces_.cols();
    streams = std::clamp(streams, slots, kMaxStreams);
    enlarge(traces_, std::max<Index>(1, capacity), streams);
    enlarge(next_states_, columns_, streams);
    streams_.reserve(std::size_t(streams));
    free_slots_.reserve(std::size_t(streams));
    for (Index slot = slots; slot < streams; ++slot) free_slots_.push_back(slot);
  }

  VectorView next_state(const Stream& stream) const { return next_states_.col(stream.slot); }

  /// The stream of this id if its trajectory is open, or else null.
  const Stream* open(std::int64_t id) {
    const auto stream = find(id);
    return stream != streams_.end() && stream->id == id ? &*stream : nullptr;
  }

  /// The stream that this transition continues, or null.
  const Stream* continued_by(const Transition& transition) {
    const Stream* stream = open(transition.stream);
    return stream && next_states_.col(stream->slot) == transition.state ? stream : nullptr;
  }

  /// Sets `trace` for this transition, and returns the step that it continues, or -1.
  std::int64_t advance(const Transition& transition, const Row& row, std::int64_t step,
                       const VectorView& features, VectorRef trace) {
    trace = features;
    if (usual_factor_ == 0) return -1;
    const Stream* stream = continued_by(transition);
    const std::int64_t parent = stream ? stream->last_step : -1;
    if (stream) trace += stream->factor * this->trace(*stream);
    keep(transition, row, step, trace);
    return parent;
  }

  /// Records `transition`, with its trace, as the latest of its stream.
  void keep(const Transition& transition, const Row& row, std::int64_t step,
            const VectorView& trace) {
    auto stream = find(transition.stream);
    const bool open = stream != streams_.end() && stream->id == transition.stream;
    if (row.trace_factor == 0) {
      if (open) close(stream);
      return;
    }
    if (!open) stream = start(transition.stream);
    stream->last_step = step;
    stream->factor = row.trace_factor;
    next_states_.col(stream->slot) = transition.next_state;
    this->trace(*stream) = trace;
  }

  /// Adds a last feature, whose entries the caller then sets.
  void append() { reserve(++size_, 1); }
  void remove(Index feature) { erase_row(traces_, feature, size_--); }

  void serialize(Archive& archive) {
    auto count = Index(streams_.size());
    archive.size(count, usual_factor_ == 0 ? 0 : kMaxStreams);
    archive.expect(count * (size_ + columns_));
    for (Index i = 0; i < count; ++i) {
      std::int64_t id = archive.reading() ? 0 : streams_[i].id;
      archive.label(id);
      archive.require(i == 0 || id > streams_[i - 1].id, "its streams are out of order");
      Stream& stream = archive.reading() ? *start(id) : streams_[i];
      archive.step(stream.last_step);
      if (archive.version() > 1) archive.number(stream.factor);
      archive.entries(next_states_.col(stream.slot));
      archive.entries(trace(stream));
    }
  }

 private:
  using Position = std::vector<Stream>::iterator;

  Position find(std::int64_t id) {
    return std::partition_point(streams_.begin(), streams_.end(),
                                [&](const Stream& stream) { return stream.id < id; });
  }

  Position start(std::int64_t id) {
    if (free_slots_.empty()) reserve(size_, std::max<Index>(1, 2 * traces_.cols()));
    if (free_slots_.empty()) {
      close(std::min_element(streams_.begin(), streams_.end(), [](const auto& a, const auto& b) {
        return a.last_step < b.last_step;
      }));
    }
    const Index slot = free_slots_.back();
    free_slots_.pop_back();
    return streams_.insert(find(id), {id, -1, usual_factor_, slot});
  }

  void close(Position stream) {
    free_slots_.push_back(stream->slot);
    streams_.erase(stream);
  }

  Index size_, columns_;
  double usual_factor_;
  std::vector<Stream> streams_;  // sorted by id
  std::vector<Index> free_slots_;
  Matrix traces_, next_states_;
};

}  // namespace kerneltd
