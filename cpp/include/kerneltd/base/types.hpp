// The matrix types and run-time controls that every header shares.
#pragma once

#include <Eigen/Core>
#include <algorithm>
#include <cstdint>
#include <functional>

namespace kerneltd {

using Index = Eigen::Index;
template <class Scalar>
using MatrixOf = Eigen::Matrix<Scalar, Eigen::Dynamic, Eigen::Dynamic>;
template <class Scalar>
using VectorOf = Eigen::Matrix<Scalar, Eigen::Dynamic, 1>;
using Vector = Eigen::VectorXd;
using Matrix = Eigen::MatrixXd;
using RowMatrix = Eigen::Matrix<double, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;
using IndexVector = Eigen::Matrix<std::int64_t, Eigen::Dynamic, 1>;

using VectorView = Eigen::Ref<const Vector>;
using MatrixView = Eigen::Ref<const Matrix>;
using RowMatrixView = Eigen::Ref<const RowMatrix>;
using VectorRef = Eigen::Ref<Vector>;
using MatrixRef = Eigen::Ref<Matrix>;

/// Long work calls this often, on the caller's thread, with the rows done so far. Throw to stop.
using Poll = std::function<void(Index done)>;

/// How a batch may run.
struct Execution {
  Index threads = 1;
  Poll poll;

  void report(Index done = 0) const {
    if (poll) poll(done);
  }
};

inline Index round_up(Index count, Index multiple) {
  return (count + multiple - 1) / multiple * multiple;
}

/// A copy of `storage` that is at least this large, with zeros in the rest.
template <class Storage>
Storage enlarged(const Storage& storage, Index rows, Index columns) {
  Storage larger = Storage::Zero(std::max(rows, storage.rows()), std::max(columns, storage.cols()));
  larger.topLeftCorner(storage.rows(), storage.cols()) = storage;
  return larger;
}

template <class Storage>
void enlarge(Storage& storage, Index rows, Index columns = 1) {
  if (rows > storage.rows() || columns > storage.cols()) storage = enlarged(storage, rows, columns);
}

/// Closes the gap left by `row` among the first `rows`, and zeroes the row that this frees.
template <class Storage>
void erase_row(Storage&& storage, Index row, Index rows) {
  for (Index j = 0; j < storage.cols(); ++j) {
    auto* column = &storage(0, j);
    std::copy(column + row + 1, column + rows, column + row);
    column[rows - 1] = 0;
  }
}

/// The capacity to reserve when `needed` outgrows the present one: amortised O(1) copies.
inline Index next_capacity(Index needed) { return std::max<Index>(16, needed + needed / 4); }

}  // namespace kerneltd
