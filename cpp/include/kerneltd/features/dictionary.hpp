// Decides which states become centres, and which centre makes room when the budget is spent.
#pragma once

#include "kernel_basis.hpp"

namespace kerneltd {

/// What must exceed `novelty` for a state to be admitted. Stored in files: never renumber.
enum class Admission {
  Never,           ///< the dictionary is fixed
  Distance,        ///< the distance to the nearest centre, in the states' own units
  ScaledDistance,  ///< that distance in bandwidths
  Ald,             ///< approximate linear dependence: the squared RKHS distance to the span
};

struct DictionaryOptions {
  Kernel kernel;
  Matrix centers;  ///< to start from, one in each row
  Admission admission = Admission::Distance;
  double novelty = 0.5;
  Index max_centers = 1024;

  void validate() const {
    require_nonnegative("novelty", novelty);
    require_count("max_centers", max_centers, 1);
    const Index most = admission == Admission::Never ? kMaxSize : max_centers;
    require_count("the number of centers", centers.rows(), 0, most);
  }

  void serialize(Archive& archive) {
    kernel.serialize(archive);
    archive.integer(admission, 0, 3);
    archive.number(novelty);
    archive.size(max_centers);
  }
};

class Dictionary {
 public:
  struct Verdict {
    bool admit = false;
    Index evict = -1;  ///< the centre that must go first, if any
  };

  /// Without `factored` there is no Gram factor, hence no ALD, projection or eviction.
  Dictionary(const DictionaryOptions& options, Index columns, bool intercept = false,
             bool factored = true, double forgetting = 1, const Execution& execution = {})
      : basis_(Centers(options.kernel, columns, options.centers), intercept),
        admission_(options.admission),
        novelty_(options.novelty),
        max_centers_(options.max_centers),
        factored_(factored),
        idle_rate_(std::max(1 - forgetting, 0.2 / double(std::max<Index>(1, max_centers_)))) {
    options.validate();
    if (admission_ == Admission::Ald && !factored) refuse("ALD admission needs the Gram factor");
    if (factored) gram_ = GramFactor(centers(), execution);
    reserve(size());
  }

  const KernelBasis& basis() const { return basis_; }
  const Centers& centers() const { return basis_.centers; }
  const GramFactor& gram() const { return gram_; }
  Index size() const { return centers().size(); }
  Index max_centers() const { return grows() ? max_centers_ : size(); }
  bool grows() const { return admission_ != Admission::Never; }
  bool factored() const { return factored_; }

  DictionaryOptions options() const {
    return {centers().kernel(), centers().points(), admission_, novelty_, max_centers_};
  }

  void reserve(Index capacity) {
    basis_.centers.reserve(capacity);
    if (factored_) gram_.reserve(capacity);
    enlarge(last_visits_, capacity);
    enlarge(scratch_, capacity);
  }

  /// Wakes the dormant columns in which `states` vary, as new centres can then learn them.
  /// Returns whether there was one.
  bool notice(const MatrixView& states) {
    return grows() && basis_.centers.wake_where_moved(states);
  }

  /// Judges the state seen at `step`, and notes the visit to its nearest centre.
  Verdict consider(const VectorView& state, std::int64_t step) {
    if (!grows()) return {};
    if (size() == 0) return {true};
    auto distances = scratch_.head(size());
    centers().squared_distances(state, admission_ != Admission::Distance, distances);
    const double nearest = distances.minCoeff();
    const bool novel = admission_ == Admission::Ald
                           ? GramFactor::residual(whitened(state)) > novelty_ + GramFactor::kJitter
                           : nearest > novelty_ * novelty_;
    if (!novel) {
      if (admission_ == Admission::Ald) centers().squared_distances(state, true, distances);
      last_visits_[std::find(distances.begin(), distances.end() - 1, nearest) - distances.begin()] =
          step;
      return {};
    }
    if (size() < max_centers_) return {true};
    return factored_ ? contest(state, step) : Verdict{};
  }

  /// L^-1 k(state), valid until the next call.
  VectorView whitened(const VectorView& state) const {
    auto features = scratch_.head(size());
    centers().features(state, features);
    gram_.whiten(features);
    return features;
  }

  void add(const VectorView& state, std::int64_t step) {
    reserve(size() + 1);
    if (factored_) gram_.append(whitened(state));
    last_visits_[size()] = step;
    basis_.centers.add(state);
  }

  /// Returns how whitened features turn (see GramFactor::remove).
  Rotations remove(Index center) {
    erase_row(last_visits_, center, size());
    basis_.centers.remove(center);
    return factored_ ? gram_.remove(center) : Rotations{0, scratch_.head(0), scratch_.head(0)};
  }

  /// Reading needs an empty dictionary built from the same options.
  void serialize(Archive& archive) {
    Matrix points = centers().points();
    archive.matrix(points);
    archive.expect(points.rows() * points.rows() / 2);
    archive.require(!grows() || points.rows() <= max_centers_, "it has too many centres");
    if (archive.reading())
      basis_.centers = Centers(centers().kernel(), centers().columns(), points);
    reserve(size());
    for (Index i = 0; i < size(); ++i) archive.step(last_visits_[i]);
    if (factored_) gram_.serialize(archive, size());
  }

 private:
  /// A centre's use is what it adds to the span, fading while no state falls near it. The newcomer
  /// must add twice the least of these, so that a stationary stream does not churn the dictionary.
  Verdict contest(const VectorView& state, std::int64_t step) const {
    Verdict verdict;
    double least = std::log(GramFactor::residual(whitened(state)) / 2);
    for (Index i = 0; i < size(); ++i) {
      const double idle = double(std::max<std::int64_t>(0, step - last_visits_[i]));
      const double use = -std::log(gram_.precisions()[i]) - idle_rate_ * idle;
      if (use < least) {
        least = use;
        verdict = {true, i};
      }
    }
    return verdict;
  }

  KernelBasis basis_;
  GramFactor gram_;
  Admission admission_;
  double novelty_;
  Index max_centers_;
  bool factored_;
  double idle_rate_;
  IndexVector last_visits_;
  mutable Vector scratch_;  // not state
};

}  // namespace kerneltd
