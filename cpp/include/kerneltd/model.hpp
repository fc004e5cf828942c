// What every model can do: give values, and go to and from a file.
#pragma once

#include "base/exclusive.hpp"
#include "features/basis.hpp"
#include "features/exact_values.hpp"
#include "features/extent.hpp"
#include "io/model_file.hpp"

namespace kerneltd {

/// A basis with weights. Public methods check their input and take the model's lock; the virtual
/// ones that subclasses supply do neither. A method that refuses its input changes nothing.
class Model {
 public:
  virtual ~Model() = default;
  Model(const Model&) = default;
  Model(Model&&) = default;
  Model& operator=(const Model&) = default;
  Model& operator=(Model&&) = default;

  ModelKind kind() const { return kind_; }
  Index columns() const { return columns_; }
  Index signals() const { return signals_; }

  /// The features or centres, not counting the intercept or a trend.
  Index size() const {
    const auto lock = exclusive();
    return basis().size() - basis().head();
  }

  /// The value of one state, for a model of one signal. It is 0 before any data.
  double value(const VectorView& state) const {
    if (signals_ != 1) refuse("the model has ", signals_, " signals: call values, not value");
    double result;
    values(state, Eigen::Map<Vector>(&result, 1));
    return result;
  }

  /// The value of one state for each signal.
  void values(const VectorView& state, VectorRef out) const {
    require_vector("state", state, columns_);
    require_size("out", out.size(), signals_);
    const auto lock = exclusive();
    evaluate(state, out);
    if (const ExactValues* table = exact({})) table->apply(state, out);
    if (const Extent* limits = bounds()) limits->clamp(out);
  }

  /// rows x signals values of rows x columns states.
  RowMatrix predict(const RowMatrixView& states, const Execution& execution = {}) const {
    require_rows("states", states, columns_);
    RowMatrix out(states.rows(), signals_);
    const auto lock = exclusive();
    const ExactValues* table = exact(execution);
    const MatrixView solved = weights(execution);
    exclusive_.only_reading();
    evaluate_many(solved, states.transpose(), out.transpose(), execution);
    if (table) table->apply(states.transpose(), out.transpose());
    if (const Extent* limits = bounds()) limits->clamp(out.transpose());
    return out;
  }

  /// (1 + features) x signals: the intercept, any trend's weights, and those of each feature or
  /// centre.
  Matrix coefficients(const Execution& execution = {}) const {
    const auto lock = exclusive();
    return with_intercept(basis(), weights(execution));
  }

  /// Bytes that travel with the model and that the core never reads. Python keeps its settings
  /// here.
  std::string annotations() const {
    const auto lock = exclusive();
    return annotations_;
  }

  void annotate(std::string annotations) {
    const auto lock = exclusive();
    annotations_ = std::move(annotations);
  }

  /// With `keep_data` this is the whole model, sample of transitions included.
  std::string to_bytes(bool keep_data = true) const {
    std::string bytes(sizeof(model_file::Header), '\0');
    Archive archive = Archive::writer(bytes, keep_data);
    const auto lock = exclusive();
    auto& self = const_cast<Model&>(*this);  // a writer only reads the fields
    self.serialize_options(archive);
    self.serialize(archive);
    archive.text(self.annotations_);
    model_file::seal(bytes, kind());
    return bytes;
  }

  /// Replaces `path` atomically. By default the file holds no sample of transitions.
  void save(const std::filesystem::path& path, bool keep_data = false) const {
    model_file::write(path, to_bytes(keep_data));
  }

 protected:
  Model(ModelKind kind, Index columns, Index signals)
      : kind_(kind), columns_(columns), signals_(signals) {
    require_count("the number of columns", columns, 1);
    require_count("the number of signals", signals, 1);
  }

  std::unique_lock<Exclusive> exclusive() const { return std::unique_lock(exclusive_); }

  /// Both models' locks, taken in an order that every thread agrees on.
  auto exclusive_with(const Model& other) const {
    if (&other == this) refuse("a model cannot be merged with itself");
    const auto [first, second] = std::minmax({this, &other}, std::less<>());
    auto lock = first->exclusive();
    return std::pair(std::move(lock), second->exclusive());
  }

  /// `weights` under a row for the intercept, which is zero if the basis has none.
  static Matrix with_intercept(const Basis& basis, const MatrixView& weights) {
    Matrix padded = Matrix::Zero(1 - basis.intercepts() + weights.rows(), weights.cols());
    padded.bottomRows(weights.rows()) = weights;
    return padded;
  }

  virtual const Basis& basis() const = 0;
  /// basis().size() x signals
  virtual MatrixView weights(const Execution&) const = 0;
  /// The values of one state, without allocating.
  virtual void evaluate(const VectorView& state, VectorRef out) const = 0;
  /// Those of a state in each column. It may run on several threads at once.
  virtual void evaluate_many(const MatrixView& weights, const MatrixView& states, MatrixRef out,
                             const Execution& execution) const {
    basis().predict(weights, states, out, execution);
  }
  /// What each signal's values are clipped to, or null.
  virtual const Extent* bounds() const { return nullptr; }
  /// The states that have values of their own, or null.
  virtual const ExactValues* exact(const Execution&) const { return nullptr; }
  virtual void serialize_options(Archive&) = 0;
  /// Everything that the options do not fix.
  virtual void serialize(Archive&) = 0;

 private:
  template <class, ModelKind>
  friend class Loadable;

  ModelKind kind_;
  Index columns_, signals_;
  std::string annotations_;
  mutable Exclusive exclusive_;
};

/// Gives `Derived` its `load` and `from_bytes`. It needs a constructor from
/// `Derived::Options`, and those a `serialize`, so that a file passes the same checks as a caller.
template <class Derived, ModelKind Kind>
class Loadable {
 public:
  static constexpr ModelKind kKind = Kind;

  static Derived load(const std::filesystem::path& path) {
    return from_bytes(model_file::read(path));
  }

  static Derived from_bytes(std::string_view bytes) {
    Archive archive = model_file::unseal(bytes, Kind);
    typename Derived::Options options;
    options.serialize(archive);
    Derived derived(options);
    Model& model = derived;
    model.serialize(archive);
    archive.text(model.annotations_);
    archive.require(archive.exhausted(), "it goes on after the model's end");
    return derived;
  }
};

}  // namespace kerneltd
