// How a kernel regression's loss changes with its metric.
#pragma once

#include <array>

#include "../base/parallel.hpp"
#include "../linalg/products.hpp"
#include "gram_factor.hpp"

namespace kerneltd {

/// J = min over w of sum_i weight_i |y_i - w0 - w' k(x_i)|^2 + l2 w' K w.
///
/// As w is at its optimum, it can be held fixed while differentiating (variable projection).
class MetricGradient {
 public:
  double loss = 0;
  Matrix metric;  ///< dJ/dE at E = 0, where B^-1 becomes (I + E) B^-1

  MetricGradient(const Centers& on, const RowMatrixView& states, const RowMatrixView& targets,
                 const VectorView& weights, double l2, const Execution& execution = {}) {
    require_count("the number of centers", on.size(), 1);
    require_rows("states", states, on.columns());
    require_size("targets", targets.rows(), states.rows(), "rows");
    require_count("the number of targets", targets.cols(), 1);
    require_vector("weights", weights, states.rows());
    const Index size = on.size(), signals = targets.cols();

    // A fixed number of parts makes the result the same on any number of threads.
    std::array<Part, 4> parts;
    const auto for_each_part = [&](const auto& work) {
      const Index threads = useful_threads(execution, 4, double(states.rows() * size * 32));
      for_each_slice(4, threads, execution, [&](Index, Index begin, Index end, auto&& advance) {
        for (Index p = begin; p < end; ++p) {
          const Index first = states.rows() * p / 4, rows = states.rows() * (p + 1) / 4 - first;
          work(parts[p], states.middleRows(first, rows).transpose(), first, rows);
          advance(0);
        }
      });
    };

    for_each_part([&](Part& part, const MatrixView& inputs, Index first, Index rows) {
      part.roots = weights.segment(first, rows).cwiseSqrt();
      part.design.resize(1 + size + signals, rows);
      part.design.row(0).setOnes();
      on.features_of_many(inputs, part.design.middleRows(1, size));
      part.design.bottomRows(signals) = targets.middleRows(first, rows).transpose();
      part.design *= part.roots.asDiagonal();
      part.sums.setZero(part.design.rows(), part.design.rows());
      Multiplier().add_product(part.sums, part.design, part.design, Multiplier::Part::Lower);
    });
    const Matrix sums = parts[0].sums + parts[1].sums + parts[2].sums + parts[3].sums;
    const Matrix points = on.points().transpose();
    Matrix gram(size, size);
    GramFactor::fill_gram(on, gram, {});
    Matrix system = sums.topLeftCorner(1 + size, 1 + size).selfadjointView<Eigen::Lower>();
    system.bottomRightCorner(size, size) += l2 * gram;
    system.diagonal() *= 1 + 1e-12;
    const Matrix coefficients =
        Lu(std::move(system)).solve(sums.bottomLeftCorner(signals, 1 + size).transpose());
    const Matrix on_centers = coefficients.bottomRows(size);

    for_each_part([&](Part& part, const MatrixView& inputs, Index, Index) {
      Matrix residuals = part.design.bottomRows(signals);
      residuals.noalias() -= coefficients.transpose() * part.design.topRows(1 + size);
      part.loss = residuals.squaredNorm();
      residuals *= (-2 * part.roots).asDiagonal();
      part.pull(on, inputs, on_centers, residuals);
    });
    Part penalty;
    penalty.pull(on, points, on_centers, l2 * on_centers.transpose());
    loss = l2 * (gram * on_centers).cwiseProduct(on_centers).sum();
    metric = penalty.metric;
    for (const Part& part : parts) {
      loss += part.loss;
      metric += part.metric;
    }
  }

 private:
  struct Part {
    Vector roots;
    Matrix design, sums, metric;
    double loss = 0;

    /// The chain rule through the squared distances, given dJ/dk(x_i)_j = left_j . right_i.
    void pull(const Centers& on, const MatrixView& inputs, const Matrix& left,
              const Matrix& right) {
      const Index columns = on.scaled_points().cols();
      const MatrixView scaled_centers = on.scaled_points();
      Matrix scaled(columns + 1, inputs.cols());
      scaled << on.scale_many(inputs), Matrix::Ones(1, inputs.cols());
      Matrix moments = Matrix::Zero(on.size(), columns + 1), slopes(on.size(), 128);
      Vector per_input(inputs.cols());
      Multiplier multiplier;
      for (Index first = 0; first < inputs.cols(); first += 128) {
        const Index count = std::min<Index>(128, inputs.cols() - first);
        auto block = slopes.leftCols(count);
        on.slopes_of_many(inputs.middleCols(first, count), block);
        if (left.cols() == 1) {
          block =
              left.col(0).asDiagonal() * block * right.row(0).segment(first, count).asDiagonal();
        } else {
          block = block.cwiseProduct(left * right.middleCols(first, count));
        }
        per_input.segment(first, count) = block.colwise().sum();
        multiplier.add_product(moments, block, scaled.middleCols(first, count));
      }
      const Matrix centers =
          2 * (moments.col(columns).asDiagonal() * scaled_centers - moments.leftCols(columns));
      const Matrix weighted = scaled.topRows(columns) * per_input.asDiagonal();
      metric = 2 * weighted * scaled.topRows(columns).transpose();
      metric.noalias() -= 2 * moments.leftCols(columns).transpose() * scaled_centers;
      metric.noalias() += scaled_centers.transpose() * centers;
    }
  };
};

}  // namespace kerneltd
