// The system as Zhang, Zhu and Niu keep it: an inverse and its solution, with no sums behind them.
#pragma once

#include "../linalg/recursive_inverse.hpp"
#include "solve.hpp"

namespace kerneltd {

/// Stands in for TdSystem. Removing a feature just deletes its entries, which can diverge.
class PublishedSystem {
 public:
  PublishedSystem(Index size, Index signals, double l2) : inverse_(size, signals), l2_(l2) {}

  void reserve(Index capacity) { inverse_.reserve(capacity); }
  MatrixView weights(const Execution&) { return inverse_.solution(); }
  DeferredMatrix& inverse() { return inverse_.inverse(); }
  void remove(Index feature) { inverse_.erase(feature); }

  void add(const VectorView& trace, const VectorView& difference, const VectorView& rewards) {
    inverse_.update(trace, difference, rewards);
  }

  void append(Border border, const VectorView&) {
    border.corner += l2_;
    inverse_.append(border);
  }

  void serialize(Archive& archive) {
    if (archive.version() == 1) archive.skip(5 + inverse_.size());  // TdSystem's flags and ridge
    archive.entries(inverse_.solution());
    inverse().serialize(archive);
  }

 private:
  RecursiveInverse inverse_;
  double l2_;
};

}  // namespace kerneltd
