// Values that belong to single states, and take the place of a basis's there.
#pragma once

#include <limits>
#include <unordered_map>

#include "../base/hash.hpp"
#include "../io/archive.hpp"

namespace kerneltd {

class ExactValues {
 public:
  static constexpr Index kMaxStates = 1 << 22;

  explicit ExactValues(Index columns = 0, Index signals = 0)
      : states_(columns, 0), values_(signals, 0) {}

  Index size() const { return Index(numbers_.size()); }
  /// A column a state, in the order in which they were added.
  MatrixView states() const { return states_.leftCols(size()); }
  MatrixView values() const { return values_.leftCols(size()); }
  MatrixRef values() { return values_.leftCols(size()); }

  /// The state's number, or -1.
  Index find(const VectorView& state) const {
    const auto found = numbers_.find(hash_of(state));
    return found != numbers_.end() && states_.col(found->second) == state ? found->second : -1;
  }

  /// The state's number, which is new if it was not here. -1 if there is no room.
  Index add(const VectorView& state) {
    if (const Index found = find(state); found >= 0 || size() == kMaxStates) return found;
    if (size() == states_.cols()) {
      for (Matrix* columns : {&states_, &values_})
        enlarge(*columns, columns->rows(), 2 * size() + 16);
    }
    const Index number = size();
    states_.col(number) = state;
    return numbers_.emplace(hash_of(state), number).second ? number : -1;
  }

  /// Overwrites the column of `out` for each column of `states` that is here.
  void apply(const MatrixView& states, MatrixRef out) const {
    for (Index j = 0; size() > 0 && j < states.cols(); ++j) {
      const Index found = find(states.col(j));
      for (Index s = 0; found >= 0 && s < out.rows(); ++s) {
        // Minus infinity marks an excluded action, and stays.
        if (out(s, j) != -std::numeric_limits<double>::infinity()) out(s, j) = values_(s, found);
      }
    }
  }

  /// Reading needs an empty one of the right shape.
  void serialize(Archive& archive) {
    Index count = size();
    archive.size(count, kMaxStates);
    archive.expect(count * (states_.rows() + values_.rows()));
    Matrix states = archive.reading() ? Matrix(states_.rows(), count) : Matrix(this->states());
    archive.entries(states);
    for (Index j = 0; archive.reading() && j < count; ++j) {
      archive.require(add(states.col(j)) == j, "a state is in its table twice");
    }
    archive.entries(values());
  }

 private:
  std::unordered_map<std::uint64_t, Index> numbers_;
  Matrix states_, values_;
};

}  // namespace kerneltd
