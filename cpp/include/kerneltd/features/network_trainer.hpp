// Fits one network of a Trend by least squares, in single precision.
#pragma once

#include <Eigen/Eigenvalues>
#include <utility>

#include "../trend.hpp"

namespace kerneltd {

/// The optimiser is SOAP (Vyas et al., 2024): Adam, in the eigenvectors of each layer's G G' and
/// G' G. On networks this small it needs several times fewer steps than Adam alone.
class NetworkTrainer {
 public:
  using Floats = Eigen::MatrixXf;
  /// A row an example.
  using Table = Eigen::Matrix<float, Eigen::Dynamic, Eigen::Dynamic, Eigen::RowMajor>;

  /// The result is a running mean of the weights, to which each step adds `averaging`.
  NetworkTrainer(const Trend::Network& start, double weight_decay, double averaging)
      : weight_decay_(float(weight_decay)), averaging_(float(averaging)), units_(start.size() + 1) {
    shape_ = Trend({start}, Matrix::Zero(start.empty() ? 0 : start.back().rows(), 2));
    for (const Matrix& layer : start) layers_.emplace_back(layer.cast<float>());
  }

  Trend::Network network() const {
    Trend::Network network;
    for (const Layer& layer : layers_) network.push_back(layer.mean.cast<double>());
    return network;
  }

  /// Takes a step at each of `rates`, on an equal share of `rows` in turn.
  void train(const Eigen::Ref<const Table>& inputs, const Eigen::Ref<const Table>& targets,
             const IndexVector& rows, const VectorView& rates, const Execution& execution) {
    require_size("inputs", inputs.cols(), shape_.inputs(), "columns");
    require_size("targets", targets.cols(), shape_.size(), "columns");
    require_size("targets", targets.rows(), inputs.rows(), "rows");
    require_count("the number of rates", rates.size(), 1, rows.size());
    for (const Index row : rows) require_index("a row", row, inputs.rows());
    const Index batch = rows.size() / rates.size();
    for (Index step = 0; step < rates.size(); ++step) {
      const auto drawn = rows.segment(step * batch, batch);
      units_[0].values.resize(inputs.cols(), batch);
      for (Index j = 0; j < batch; ++j) units_[0].values.col(j) = inputs.row(drawn[j]).transpose();
      forward(&Layer::weights);
      Unit& last = units_.back();
      last.errors = (last.values - targets(drawn, Eigen::indexing::all).transpose()) / float(batch);
      backward(float(rates[step]));
      if (step % 16 == 0) execution.report();
    }
  }

  Table predict(const Eigen::Ref<const Table>& inputs, const Execution& execution) {
    require_size("inputs", inputs.cols(), shape_.inputs(), "columns");
    Table outputs(inputs.rows(), shape_.size());
    for (Index first = 0; first < inputs.rows(); first += 128) {
      const Index count = std::min<Index>(128, inputs.rows() - first);
      units_[0].values = inputs.middleRows(first, count).transpose();
      forward(&Layer::mean);
      outputs.middleRows(first, count) = units_.back().values.transpose();
      execution.report();
    }
    return outputs;
  }

 private:
  /// How much of the momentum, the squares and the covariances is kept at each update.
  static constexpr float kMomentum = 0.9f, kSquares = 0.99f, kCovariances = 0.98f;
  /// The most steps between updates of the covariances, and of their eigenvectors.
  static constexpr Index kCovarianceSteps = 4, kTurnSteps = 150;

  /// The covariance of a gradient's rows or columns, and its eigenvectors.
  struct Side {
    Floats covariance, axes;

    explicit Side(Index size)
        : covariance(Floats::Zero(size, size)), axes(Floats::Identity(size, size)) {}

    /// Returns the old axes in terms of the new.
    Floats turn() {
      const Eigen::SelfAdjointEigenSolver<Floats> solver(covariance /
                                                         (covariance.trace() + 1e-30f));
      return solver.eigenvectors().transpose() * std::exchange(axes, solver.eigenvectors());
    }
  };

  struct Layer {
    Floats weights, mean;
    Floats momentum, squares;  // along the axes
    Side left, right;
    Floats gradient, half;  // scratch

    explicit Layer(const Floats& start)
        : weights(start),
          mean(start),
          momentum(0 * start),
          squares(0 * start),
          left(start.rows()),
          right(start.cols()),
          gradient(start) {}
  };

  /// What enters a layer: the ramps' inputs z, (1 + z^2)^-1/2, their values, and dLoss/dz.
  struct Unit {
    Floats sums, roots, values, errors;
  };

  void forward(Floats Layer::* weights) {
    for (std::size_t i = 0; i < layers_.size(); ++i) {
      Unit& next = units_[i + 1];
      const bool last = i + 1 == layers_.size();
      const Floats& layer = layers_[i].*weights;
      Floats& sums = last ? next.values : next.sums;
      sums.noalias() = layer.leftCols(layer.cols() - 1) * units_[i].values;
      sums.colwise() += layer.col(layer.cols() - 1);
      if (last) return;
      next.roots = (next.sums.array().square() + 1).rsqrt();
      next.values = ramp(next.sums.array(), next.roots.array());
    }
  }

  void backward(float rate) {
    const bool turns = ++steps_ >= next_turn_;
    if (turns) next_turn_ = steps_ + std::min(kTurnSteps, 1 + steps_ / 2);
    for (std::size_t i = layers_.size(); i-- > 0;) {
      Layer& layer = layers_[i];
      Unit& unit = units_[i];
      const Floats& errors = units_[i + 1].errors;
      const Index inputs = layer.weights.cols() - 1;
      layer.gradient.leftCols(inputs).noalias() = errors * unit.values.transpose();
      layer.gradient.col(inputs).noalias() = errors * Eigen::VectorXf::Ones(errors.cols());
      if (i > 0) {
        const auto z = unit.sums.array(), root = unit.roots.array();
        unit.errors.noalias() = layer.weights.leftCols(inputs).transpose() * errors;
        unit.errors.array() *= 0.5f + 0.5f * z * root * (1 + root.square());
      }
      if (steps_ < 50 || steps_ % kCovarianceSteps == 0) observe(layer);
      if (turns) turn(layer);
      step(layer, rate);
    }
  }

  static void observe(Layer& layer) {
    layer.left.covariance *= kCovariances;
    layer.left.covariance.noalias() += layer.gradient * layer.gradient.transpose();
    layer.right.covariance *= kCovariances;
    layer.right.covariance.noalias() += layer.gradient.transpose() * layer.gradient;
  }

  static void turn(Layer& layer) {
    const Floats left = layer.left.turn(), right = layer.right.turn().transpose();
    layer.momentum = left * layer.momentum * right;
    layer.squares = Floats(left.cwiseAbs2()) * layer.squares * Floats(right.cwiseAbs2());
  }

  void step(Layer& layer, float rate) const {
    Floats& change = layer.gradient;
    layer.half.noalias() = layer.left.axes.transpose() * change;
    change.noalias() = layer.half * layer.right.axes;
    change.array() += 1e-12f;  // keeps an exact fit's numbers out of the slow denormal range
    layer.momentum = kMomentum * layer.momentum + (1 - kMomentum) * change;
    layer.squares = kSquares * layer.squares + (1 - kSquares) * change.cwiseAbs2();
    const auto count = float(steps_);
    const float length =
        rate * std::sqrt(1 - std::pow(kSquares, count)) / (1 - std::pow(kMomentum, count));
    change = length * layer.momentum.array() * (layer.squares.array() + 1e-16f).rsqrt();
    layer.half.noalias() = layer.left.axes * change;
    layer.weights.leftCols(change.cols() - 1) *= 1 - rate * weight_decay_;
    layer.weights.noalias() -= layer.half * layer.right.axes.transpose();
    layer.mean += std::max(averaging_, 1 / count) * (layer.weights - layer.mean);
  }

  float weight_decay_, averaging_;
  Trend shape_;  // the start, which also checks that the layers fit
  std::vector<Layer> layers_;
  std::vector<Unit> units_;
  Index steps_ = 0, next_turn_ = 0;
};

}  // namespace kerneltd
