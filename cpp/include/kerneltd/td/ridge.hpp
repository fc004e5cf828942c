// The diagonal penalty, and how it outlasts forgetting.
#pragma once

#include "../io/archive.hpp"

namespace kerneltd {

/// `l2` on every feature but the first `free` ones.
///
/// Forgetting fades the whole system, ridge included, and restoring all of it would cost O(n^3) a
/// step. So a few entries are topped up in turn, by an eighth of `l2` at most. Once the turns have
/// spread them out, each swings within 7% of `l2`.
class Ridge {
 public:
  Ridge(Index size, Index free, double l2, double forgetting)
      : size_(size), free_(free), cursor_(free), l2_(l2), forgetting_(forgetting) {
    require_nonnegative("l2", l2);
    entries_.setConstant(size, l2);
    entries_.head(free).setZero();
  }

  double l2() const { return l2_; }
  VectorRef entries() { return entries_.head(size_); }
  void reserve(Index capacity) { enlarge(entries_, capacity); }

  void append() {
    reserve(size_ + 1);
    entries_[size_++] = l2_;
  }

  void remove(Index i) {
    erase_row(entries_, i, size_--);
    if (cursor_ > i) --cursor_;
  }

  /// One step of forgetting. Calls `topped_up(i, amount)` for each entry that it raises.
  template <class Callback>
  void advance(const Callback& topped_up) {
    const auto penalised = double(size_ - free_);
    if (penalised == 0 || l2_ == 0) return;
    entries() *= forgetting_;
    const double count = std::min(penalised, std::ceil(penalised * (1 - forgetting_) / kSwing));
    const double amount = l2_ * (1 - forgetting_) * penalised / count;
    for (Index turn = 0; turn < Index(count); ++turn) {
      if (cursor_ >= size_) cursor_ = free_;
      entries_[cursor_] += amount;
      topped_up(cursor_++, amount);
    }
  }

  void serialize(Archive& archive) {
    archive.integer(cursor_, free_, size_);
    archive.entries(entries());
  }

 private:
  static constexpr double kSwing = 0.125;

  Index size_, free_, cursor_;
  double l2_, forgetting_;
  Vector entries_;
};

}  // namespace kerneltd
