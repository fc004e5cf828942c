// The coordinates that an active-set solver holds in its factor.
#pragma once

#include <algorithm>

#include "../base/types.hpp"

namespace kerneltd {

/// An ordered subset of 0, ..., capacity - 1. Only the constructor allocates.
class ActiveSet {
 public:
  explicit ActiveSet(Index capacity) : members_(Indices::Zero(capacity)), held_(members_) {}

  Index size() const { return size_; }
  Index operator[](Index position) const { return members_[position]; }
  bool contains(Index coordinate) const { return held_[coordinate] != 0; }

  void append(Index coordinate) {
    members_[size_++] = coordinate;
    held_[coordinate] = 1;
  }

  void remove(Index position) {
    held_[members_[position]] = 0;
    erase(members_.data(), position, size_--);
  }

  void clear() {
    held_.setZero();
    size_ = 0;
  }

  /// Closes the gap at `position` in `count` values that are kept in the set's order.
  template <typename Value>
  static void erase(Value* values, Index position, Index count) {
    std::copy(values + position + 1, values + count, values + position);
  }

 private:
  using Indices = Eigen::Matrix<Index, Eigen::Dynamic, 1>;

  Indices members_;
  Indices held_;
  Index size_ = 0;
};

}  // namespace kerneltd
