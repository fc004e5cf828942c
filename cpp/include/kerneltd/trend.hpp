// Small networks whose outputs are features beside a kernel's.
#pragma once

#include <vector>

#include "io/archive.hpp"
#include "linalg/products.hpp"

namespace kerneltd {

/// A smooth ramp like SiLU, with no exponential. `root` is (1 + z^2)^-1/2.
template <class Z, class Root>
auto ramp(const Z& z, const Root& root) {
  return z * (z * root + 1) * typename Z::Scalar(0.5);
}

/// The sum of a few networks, each a list of layers [W b] with ramps between them. It is clipped to
/// the range that it had on the log, so that it is flat far from there.
class Trend {
 public:
  template <class Scalar>
  using NetworkOf = std::vector<MatrixOf<Scalar>>;
  using Network = NetworkOf<double>;
  /// `apply` is quickest on this many states at a time.
  static constexpr Index kBlock = 48;

  Trend() = default;

  /// `range` has the least and the greatest of each output in a row.
  Trend(std::vector<Network> networks, Matrix range)
      : networks_(std::move(networks)), range_(std::move(range)) {
    require_count("the number of networks", Index(networks_.size()), 1, kMost);
    require_count("the outputs of a trend", size(), 1);
    require_rows("the range of a trend", range_, 2);
    for (const Network& network : networks_) {
      require_count("the number of layers", Index(network.size()), 1, kMost);
      Index inputs = this->inputs();
      for (const Matrix& layer : network) {
        require_rows("a layer", layer, inputs + 1);
        require_count("the size of a layer", layer.rows(), 1);
        inputs = layer.rows();
        widest_ = std::max(widest_, inputs);
      }
      require_size("the last layer", inputs, size(), "rows");
    }
  }

  Index size() const { return range_.rows(); }
  Index inputs() const { return std::max<Index>(0, networks_[0][0].cols() - 1); }
  /// The numbers of scratch that `apply` needs for so many states.
  Index scratch_size(Index count) const {
    return size() > 0 ? (inputs() + 2 * widest_) * round_up(count, 16) : 0;
  }
  const std::vector<Network>& networks() const { return networks_; }
  const Matrix& range() const { return range_; }

  /// A column a state. `networks` are this trend's, in some precision.
  template <class Scalar>
  void apply(const std::vector<NetworkOf<Scalar>>& networks, const MatrixView& inputs,
             MatrixRef out, Scalar* scratch) const {
    // Units hold a state in each row, so that a packet is of one unit in several states.
    using Units = Eigen::Map<MatrixOf<Scalar>>;
    const Index count = inputs.cols();
    const Index rows = count == 1 ? 1 : round_up(count, simd::kLanesOf<Scalar>);
    // Each layer starts on a whole packet, as Eigen would do the numbers before one singly.
    const Index room = round_up(widest_ * rows, 16);
    Units first(scratch + 2 * room, rows, inputs.rows());
    first.topRows(count) = inputs.transpose().template cast<Scalar>();
    first.bottomRows(rows - count).setZero();
    for (auto signal : out.rowwise()) signal.setZero();
    for (const NetworkOf<Scalar>& network : networks) {
      Scalar* from = first.data();
      for (std::size_t i = 0; i < network.size(); ++i) {
        Units sums(scratch + i % 2 * room, rows, network[i].rows());
        const bool hidden = i + 1 < network.size();
        apply_layer(network[i], Units(from, rows, network[i].cols() - 1), sums, hidden);
        for (Index s = 0; !hidden && s < size(); ++s)
          out.row(s) += sums.col(s).head(count).template cast<double>();
        from = sums.data();
      }
    }
    for (Index s = 0; s < size(); ++s) {
      // In this order, a sum that overflowed to NaN takes the lower bound.
      for (double& value : out.row(s))
        value = std::min(std::max(range_(s, 0), value), range_(s, 1));
    }
  }

  bool operator==(const Trend& other) const { return bytes() == other.bytes(); }

  void serialize(Archive& archive) {
    auto count = Index(networks_.size());
    archive.size(count, kMost);
    if (count == 0) return;
    networks_.resize(std::size_t(count));
    for (Network& network : networks_) {
      auto layers = Index(network.size());
      archive.size(layers, kMost);
      network.resize(std::size_t(layers));
      for (Matrix& layer : network) archive.matrix(layer);
    }
    archive.matrix(range_);
    if (archive.reading()) *this = Trend(networks_, range_);
  }

 private:
  static constexpr Index kMost = 64;

  /// Stores the ramp of a packet.
  template <class Scalar>
  EIGEN_ALWAYS_INLINE static void activate(Scalar* to, simd::PacketOf<Scalar> sums) {
    using Lanes = Eigen::Array<Scalar, simd::kLanesOf<Scalar>, 1>;
    Lanes z, root;
    simd::store(z.data(), sums);
    simd::store(root.data(),
                simd::inverse_root<Scalar>(simd::pmadd(sums, sums, simd::splat<Scalar>(1))));
    Lanes::Map(to) = ramp(z, root);
  }

  /// out = in W' + b' with a row a state, and then the ramp if the layer is `hidden`.
  template <class Scalar, class Units>
  static void apply_layer(const MatrixOf<Scalar>& layer, const Units& in, Units& out, bool hidden) {
    using namespace simd;
    // For one state, a packet is of several units instead.
    const Index inputs = in.cols(), step = in.rows() == 1 ? kLanesOf<Scalar> : 8;
    const Index tiled = hidden ? layer.rows() / step * step : 0, rest = layer.rows() - tiled;
    const auto weights = layer.topLeftCorner(tiled, inputs);
    const Scalar *biases = &layer(0, inputs), *first = out.data();
    if (in.rows() == 1) {
      const auto finish = [=](Scalar* units, PacketOf<Scalar> sums, Index, Index) {
        activate(units, padd(sums, load(biases + (units - first))));
      };
      Multiplier::thin_product<Scalar>(Units(out.data(), tiled, 1), weights, in, finish);
    } else {
      const auto finish = [=](Scalar* states, PacketOf<Scalar> sums, Index, Index unit) {
        activate(states, padd(sums, splat<Scalar>(biases[unit])));
      };
      Multiplier::thin_product<Scalar>(out.leftCols(tiled), in, weights, finish);
    }
    if (rest == 0) return;
    for (Index u = tiled; u < layer.rows(); ++u) out.col(u).setConstant(biases[u]);
    out.rightCols(rest).noalias() += in * layer.bottomLeftCorner(rest, inputs).transpose();
    // The scratch goes on to a whole packet.
    for (Index i = tiled * out.rows(); hidden && i < out.size(); i += kLanesOf<Scalar>)
      activate(out.data() + i, load(out.data() + i));
  }

  std::string bytes() const {
    std::string bytes;
    Archive archive = Archive::writer(bytes);
    Trend(*this).serialize(archive);
    return bytes;
  }

  std::vector<Network> networks_;
  Matrix range_;
  Index widest_ = 0;
};

}  // namespace kerneltd
