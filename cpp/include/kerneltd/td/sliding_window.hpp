// The latest transitions, kept so that a new centre's terms can be exact for them.
#pragma once

#include "../io/archive.hpp"
#include "../linalg/rotations.hpp"
#include "../transitions.hpp"

namespace kerneltd {

/// A ring of up to `length` samples; sample 0 is the oldest.
class SlidingWindow {
 public:
  static constexpr Index kMaxLength = 1 << 30;

  /// One transition and its terms in the statistics, as views into the window.
  struct Sample {
    VectorRef state, next_state, rewards;
    double &discount, &trace_factor, &weight;
    std::int64_t &step, &parent;  ///< parent: the step whose trace this one continues, or -1
    /// k(s), dk and z in its columns. dk and the rewards are multiplied by the weight.
    Eigen::Map<Matrix, 0, Eigen::OuterStride<>> terms;
  };

  SlidingWindow(Index length, Index features, Index columns, Index signals)
      : length_(length), features_(features), columns_(columns), signals_(signals) {
    require_count("window", length, 0, kMaxLength);
  }

  Index size() const { return size_; }
  Index length() const { return length_; }
  Index features() const { return features_; }
  Index columns() const { return columns_; }
  Index signals() const { return signals_; }

  void reserve(Index features, Index samples) {
    samples = std::clamp(samples, steps_.cols(), length_);
    enlarge(transitions_, 2 * columns_ + signals_ + 3, samples);
    enlarge(steps_, 2, samples);
    enlarge(terms_, std::max<Index>(1, features), 3 * samples);
  }

  Sample operator[](Index i) {
    const Index slot = (oldest_ + i) % length_;
    auto fields = transitions_.col(slot);
    return {fields.segment(3, columns_),
            fields.segment(3 + columns_, columns_),
            fields.tail(signals_),
            fields[0],
            fields[1],
            fields[2],
            steps_(0, slot),
            steps_(1, slot),
            {&terms_(0, 3 * slot), features_, 3, Eigen::OuterStride<>(terms_.rows())}};
  }

  /// The sample taken at `step`, or -1 if it is not here.
  Index find(std::int64_t step) {
    if (size_ == 0) return -1;
    const std::int64_t i = size_ - 1 - ((*this)[size_ - 1].step - step);
    return step >= 0 && i >= 0 && i < size_ && (*this)[Index(i)].step == step ? Index(i) : -1;
  }

  /// Makes room for a newest sample, for the caller to fill. The length must not be 0.
  Sample push() {
    if (size_ == length_) {
      oldest_ = (oldest_ + 1) % length_;
    } else if (++size_ > steps_.cols()) {
      reserve(features_, next_capacity(size_));
    }
    return (*this)[size_ - 1];
  }

  /// Adds a last feature, whose terms the caller then sets.
  void append_feature() { reserve(++features_, 0); }
  void remove_feature(Index feature) { erase_row(terms_, feature, features_--); }
  void rotate(const Rotations& rotations) { rotations.apply_to_rows(terms_); }

  /// In format 1, every sample had the same trace factor and weight.
  void serialize(Archive& archive, double old_trace_factor) {
    Index count = size_;
    archive.size(count, length_);
    archive.expect(count * (3 * features_ + 2 * columns_ + signals_));
    for (Index i = 0; i < count; ++i) {
      Sample sample = archive.reading() ? push() : (*this)[i];
      archive.step(sample.step);
      archive.step(sample.parent);
      archive.number(sample.discount);
      if (archive.version() == 1) {
        sample.trace_factor = old_trace_factor;
        sample.weight = 1;
      } else {
        archive.number(sample.trace_factor);
        archive.number(sample.weight);
      }
      for (VectorRef* field : {&sample.state, &sample.next_state, &sample.rewards}) {
        archive.entries(*field);
      }
      archive.entries(sample.terms);
    }
  }

 private:
  Index length_, features_, columns_, signals_, size_ = 0, oldest_ = 0;
  Matrix transitions_, terms_;
  Eigen::Matrix<std::int64_t, Eigen::Dynamic, Eigen::Dynamic> steps_;
};

}  // namespace kerneltd
