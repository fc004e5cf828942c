// The building blocks of `kerneltd.core`. The classes trust their callers in C++, so shapes are
// checked here. They keep the GIL, which makes each call atomic.
#include "common.hpp"

namespace kerneltd::python {

constexpr std::array kFamilyNames{"gaussian", "matern32", "matern52"};

static KernelFamily family_named(const std::string& name) {
  const auto found = std::find(kFamilyNames.begin(), kFamilyNames.end(), name);
  if (found == kFamilyNames.end()) {
    refuse("kernel is '", name, "', but must be 'gaussian', 'matern32' or 'matern52'");
  }
  return KernelFamily(found - kFamilyNames.begin());
}

/// A number or a 1-D array as a column, and a 2-D array as itself.
static Eigen::Map<const RowMatrix> as_rows(const char* name, const Array<double>& array) {
  if (array.ndim() > 2)
    refuse(name, " has ", array.ndim(), " dimensions, but at most 2 are allowed");
  return Eigen::Map<const RowMatrix>(array.data(), array.ndim() > 0 ? array.shape(0) : 1,
                                     array.ndim() > 1 ? array.shape(1) : 1);
}

static Matrix as_matrix(const char* name, const Array<double>& array) {
  return as_rows(name, array);
}

static Vector as_vector(const char* name, const Array<double>& array, Index size) {
  const Vector vector = Eigen::Map<const Vector>(array.data(), array.size());
  require_vector(name, vector, size);
  return vector;
}

static RowMatrix features_of(const Centers& centers, const Array<double>& states) {
  const RowMatrix rows = as_matrix("states", states);
  require_rows("states", rows, centers.columns());
  RowMatrix features(rows.rows(), centers.size());
  centers.features_of_many(rows.transpose(), features.transpose());
  return features;
}

/// An Encoding as Python holds it: for each rule, (column, categorical, fill, levels, codes).
using Rules = std::vector<std::tuple<Index, bool, double, Vector, Matrix>>;

static Rules rules_of(const Kernel& kernel) {
  Rules rules;
  for (const auto& [column, categorical, fill, levels, codes] : kernel.encoding().rules()) {
    rules.emplace_back(column, categorical, fill, levels, codes);
  }
  return rules;
}

static Encoding encoding_of(const py::object& bandwidth) {
  std::vector<Encoding::Rule> rules;
  for (const auto& [column, categorical, fill, levels, codes] :
       py::getattr(bandwidth, "encoding", py::tuple()).cast<Rules>()) {
    rules.push_back({column, categorical, fill, levels, codes});
  }
  return Encoding(std::move(rules),
                  py::getattr(bandwidth, "kept", py::tuple()).cast<std::vector<std::int64_t>>());
}

/// A Trend as Python holds it, if there is one.
using TrendParts = std::optional<std::pair<std::vector<Trend::Network>, Matrix>>;

static Trend trend_of(const py::object& bandwidth) {
  const auto parts = py::getattr(bandwidth, "trend", py::none()).cast<TrendParts>();
  return parts ? Trend(parts->first, parts->second) : Trend();
}

static void bind_kernel(py::module_& module) {
  bind_class<Kernel>(module, "Kernel", R"(A radial kernel of the distance `d = |B^-1 (x - y)|`.

`family` is `"gaussian"`, `exp(-d^2 / 2)`, or `"matern32"` or `"matern52"`. `bandwidth` is a number,
one number for each column, or the matrix `B`. A fitted `bandwidth_` brings its warp,
encoding and trend along.)")
      .def(py::init([](const std::string& family, const py::object& bandwidth) {
             const py::object warp = py::getattr(bandwidth, "warp", py::none());
             return Kernel(family_named(family), as_matrix("bandwidth", bandwidth),
                           warp.is_none() ? Matrix() : as_matrix("warp", warp),
                           encoding_of(bandwidth), trend_of(bandwidth));
           }),
           "family"_a = "gaussian", "bandwidth"_a = 1.0)
      .def_property_readonly(
          "family", [](const Kernel& self) { return kFamilyNames[std::size_t(self.family())]; },
          "The name of the family.")
      .def_property_readonly(
          "bandwidth",
          [](const Kernel& self) {
            const Matrix& bandwidth = self.bandwidth();
            if (bandwidth.size() == 1) return py::cast(bandwidth(0, 0));
            return bandwidth.cols() == 1 ? py::cast(Vector(bandwidth))
                                         : py::cast(RowMatrix(bandwidth));
          },
          "A number, `(d,)` or `(d, d)`, as given.")
      .def_property_readonly(
          "warp", [](const Kernel& self) { return RowMatrix(self.warp()); },
          "The centre and scale of each column's warp, `(d, 2)`, or `(0, 2)` for none.")
      .def_property_readonly("encoding", rules_of,
                             "For each column of categories or with empty cells, `(column, "
                             "categorical, fill, levels, codes)`.")
      .def_property_readonly(
          "kept", [](const Kernel& self) { return self.encoding().kept(); },
          "The encoded columns that it reads, or an empty list for all.")
      .def_property_readonly(
          "trend",
          [](const Kernel& self) {
            const Trend& trend = self.trend();
            return trend.size() > 0 ? TrendParts({trend.networks(), trend.range()}) : TrendParts();
          },
          "None, or each network's layers and the range of their sum.")
      .def(
          "scale",
          [](const Kernel& self, const Array<double>& states) {
            const auto rows = as_rows("states", states);
            return RowMatrix(Centers(self, rows.cols()).scale_many(rows.transpose()).transpose());
          },
          "states"_a,
          "`(m, d)` states in the coordinates where the kernel's distance is Euclidean.")
      .def(
          "__call__",
          [](const Kernel& self, const Array<double>& states, const Array<double>& centers) {
            const Matrix points = as_matrix("centers", centers);
            return features_of(Centers(self, points.cols(), points), states);
          },
          "states"_a, "centers"_a,
          "The `(m, n)` kernel values of `(m, d)` against `(n, d)` points.");
}

static void bind_dictionary(py::module_& module) {
  const auto checked = [](const Dictionary& self, const Array<double>& state) {
    return as_vector("state", state, self.centers().columns());
  };
  bind_class<Dictionary>(module, "Dictionary", R"(Centres, and the rule that admits new ones.

With `criterion="distance"`, a state is novel if it is farther than `novelty` from every centre. With
`"ald"`, if its squared RKHS distance to their span exceeds `novelty`.)")
      .def(py::init([](const Kernel& kernel, Index columns, double novelty,
                       const std::string& criterion) {
             if (criterion != "distance" && criterion != "ald") {
               refuse("criterion is '", criterion, "', but must be 'distance' or 'ald'");
             }
             const auto admission = criterion == "ald" ? Admission::Ald : Admission::Distance;
             return Dictionary({kernel, {}, admission, novelty, kMaxSize}, columns);
           }),
           "kernel"_a, "columns"_a, "novelty"_a, "criterion"_a = "distance")
      .def("__len__", &Dictionary::size)
      .def_property_readonly(
          "centers", [](const Dictionary& self) { return RowMatrix(self.centers().points()); },
          "`(n, d)`, oldest first.")
      .def_property_readonly(
          "cholesky", [](const Dictionary& self) { return RowMatrix(self.gram().lower()); },
          "The lower factor `L` of the Gram matrix plus a jitter of 1e-8.")
      .def(
          "is_novel",
          [=](Dictionary& self, const Array<double>& state) {
            return self.consider(checked(self, state), 0).admit;
          },
          "state"_a, "Whether the criterion would admit `state`.")
      .def(
          "add",
          [=](Dictionary& self, const Array<double>& state) {
            require_count("the number of centers", self.size() + 1, 0);
            self.add(checked(self, state), 0);
          },
          "state"_a, "Makes `state` the last centre, novel or not.")
      .def(
          "remove",
          [](Dictionary& self, Index index) {
            require_index("index", index, self.size());
            self.remove(index);
          },
          "index"_a, "Removes a centre.")
      .def(
          "features",
          [](const Dictionary& self, const Array<double>& states) {
            return features_of(self.centers(), states);
          },
          "states"_a, "The `(m, n)` kernel values of `(m, d)` states.")
      .def(
          "projection",
          [=](const Dictionary& self, const Array<double>& state) {
            Vector weights = self.whitened(checked(self, state));
            self.gram().unwhiten_weights(weights);
            return weights;
          },
          "state"_a, "`Gram^-1 k(state)`: the weights on the centres that best mimic `state`.");
}

static void bind_window(py::module_& module) {
  bind_class<SlidingWindow>(module, "SlidingWindow",
                            "The latest `length` transitions; item 0 is the oldest.")
      .def(py::init([](Index length, Index columns, Index signals) {
             require_count("length", length, 1, SlidingWindow::kMaxLength);
             require_count("columns", columns, 1);
             require_count("signals", signals, 1);
             return SlidingWindow(length, 0, columns, signals);
           }),
           "length"_a, "columns"_a, "signals"_a = 1)
      .def("__len__", &SlidingWindow::size)
      .def(
          "push",
          [](SlidingWindow& self, const Array<double>& state, const Array<double>& reward,
             const Array<double>& next_state, double discount) {
            const Vector now = as_vector("state", state, self.columns());
            const Vector rewards = as_vector("reward", reward, self.signals());
            const Vector next = as_vector("next_state", next_state, self.columns());
            require_between("discount", discount, 0, 1);
            auto sample = self.push();
            sample.state = now;
            sample.rewards = rewards;
            sample.next_state = next;
            sample.discount = discount;
          },
          "state"_a, "reward"_a, "next_state"_a, "discount"_a,
          "Adds a transition, dropping the oldest if full. `discount` is 0 for a terminated one.")
      .def(
          "__getitem__",
          [](SlidingWindow& self, Index index) {
            if (index < -self.size() || index >= self.size())
              throw py::index_error("no such sample");
            const auto sample = self[index < 0 ? index + self.size() : index];
            return std::tuple(Vector(sample.state), Vector(sample.rewards),
                              Vector(sample.next_state), sample.discount);
          },
          "index"_a, "`(state, reward, next_state, discount)`.");
}

/// `border(column, row, corner, rhs)` of either class that keeps a system.
template <class System>
static auto border(System& self, const Array<double>& column, const Array<double>& row,
                   double corner, const Array<double>& rhs) {
  require_count("size", self.size() + 1, 0);
  require_between("corner", corner, -kMaxMagnitude, kMaxMagnitude);
  return self.append({as_vector("column", column, self.size()), as_vector("row", row, self.size()),
                      corner, as_vector("rhs", rhs, self.signals())});
}

static void bind_statistics(py::module_& module) {
  bind_class<Statistics>(module, "Statistics",
                         "The sums `A = sum z dk'` and `b = sum z r'`, fading by `forgetting`.")
      .def(py::init<Index, Index, double>(), "size"_a, "signals"_a = 1, "forgetting"_a = 1.0)
      .def("__len__", &Statistics::size)
      .def_property_readonly(
          "matrix", [](Statistics& self) { return RowMatrix(self.matrix().dense()); },
          "`A`, of shape `(size, size)`.")
      .def_property_readonly(
          "vector", [](Statistics& self) { return RowMatrix(self.vector()); },
          "`b`, of shape `(size, signals)`.")
      .def(
          "add",
          [](Statistics& self, const Array<double>& trace, const Array<double>& difference,
             const Array<double>& reward) {
            self.add(as_vector("trace", trace, self.size()),
                     as_vector("difference", difference, self.size()),
                     as_vector("reward", reward, self.signals()));
          },
          "trace"_a, "difference"_a, "reward"_a, "Adds one transition's terms.")
      .def("border", border<Statistics>, "column"_a, "row"_a, "corner"_a, "rhs"_a,
           "Gives `A` a last column, row and corner, and `b` a last row.")
      .def(
          "remove",
          [](Statistics& self, Index index) {
            require_index("index", index, self.size());
            self.remove(index);
          },
          "index"_a, "Deletes a feature.")
      .def(
          "merge",
          [](Statistics& self, Statistics& other) {
            require_size("other", other.size(), self.size(), "features");
            require_size("other", other.signals(), self.signals(), "signals");
            if (self.forgetting() < 1 || other.forgetting() < 1) {
              refuse("statistics that forget do not merge");
            }
            self.add_sums(other.matrix().dense(), other.vector(), 0);
          },
          "other"_a, "Adds the sums of `other`.");
}

static void bind_inverse(py::module_& module) {
  bind_class<RecursiveInverse>(
      module, "RecursiveInverse",
      R"(`P = M^-1` and `mu = P b`, kept up to date in O(n^2) as `M` and `b` change.

`matrix` is `(n, n)` and need not be symmetric; `rhs` is `(n,)` or `(n, signals)`.)")
      .def(py::init([](const Array<double>& matrix, const Array<double>& rhs) {
             const Matrix system = as_matrix("matrix", matrix), vector = as_matrix("rhs", rhs);
             require_rows("matrix", system, system.rows());
             require_size("rhs", vector.rows(), system.rows(), "rows");
             require_finite("rhs", vector);
             RecursiveInverse inverse(system.rows(), vector.cols());
             inverse.inverse().discard() = system;
             if (!inverse.invert()) refuse("matrix is singular");
             inverse.solution() = inverse.inverse().dense() * vector;
             return inverse;
           }),
           "matrix"_a, "rhs"_a)
      .def("__len__", &RecursiveInverse::size)
      .def_property_readonly(
          "inverse", [](RecursiveInverse& self) { return RowMatrix(self.inverse().dense()); },
          "`P`, of shape `(n, n)`.")
      .def_property_readonly(
          "diagonal",
          [](RecursiveInverse& self) { return Vector(self.inverse().dense().diagonal()); },
          "The diagonal of `P`.")
      .def_property_readonly(
          "solution", [](RecursiveInverse& self) { return RowMatrix(self.solution()); },
          "`mu`, of shape `(n, signals)`.")
      .def(
          "update",
          [](RecursiveInverse& self, const Array<double>& u, const Array<double>& v,
             const Array<double>& reward) {
            return self.update(as_vector("u", u, self.size()), as_vector("v", v, self.size()),
                               as_vector("reward", reward, self.signals()));
          },
          "u"_a, "v"_a, "reward"_a,
          "`M += u v'` and `b += u reward'`. Returns False if `M` came so near to singular that "
          "accuracy was lost.")
      .def("border", border<RecursiveInverse>, "column"_a, "row"_a, "corner"_a, "rhs"_a,
           "Gives `M` a last column, row and corner, and `b` a last row. Returns as `update` does.")
      .def(
          "remove",
          [](RecursiveInverse& self, Index index, bool schur) {
            require_index("index", index, self.size());
            const bool accurate = !schur || self.switch_off(index);
            self.erase(index);
            return accurate;
          },
          "index"_a, "schur"_a = true,
          "Deletes a row and column of `M`, or with `schur=False` of `P` as the paper does. "
          "Returns as `update` does.");
}

static void bind_l1_steps(py::module_& module) {
  bind_class<Subiteration>(module, "Subiteration",
                           "`alpha <- mu + P (eta alpha - xi sign(alpha))`, from `alpha = mu`.")
      .def(py::init<double, double, Index, double>(), "eta"_a, "xi"_a, "max_subiterations"_a,
           "tolerance"_a)
      .def(
          "run",
          [](Subiteration& self, const Array<double>& inverse, const Array<double>& mu) {
            const Matrix entries = as_matrix("inverse", inverse);
            require_rows("inverse", entries, entries.rows());
            DeferredMatrix matrix;
            matrix.grow(entries.rows());
            matrix.discard() = entries;
            Vector alpha(entries.rows());
            const Index rounds = self.run(matrix, as_vector("mu", mu, entries.rows()), alpha);
            return std::pair(alpha, rounds);
          },
          "inverse"_a, "mu"_a, "Returns `alpha` and the number of rounds run.");

  bind_class<Pruning>(module, "Pruning",
                      "Picks the centres with weights within `threshold`, sparing the newest.")
      .def(py::init<double>(), "threshold"_a)
      .def(
          "select",
          [](const Pruning& self, const Array<double>& weights) {
            const Matrix rows = as_matrix("weights", weights);
            require_count("the number of columns of weights", rows.cols(), 1);
            require_finite("weights", rows);
            std::vector<Index> weak;
            for (Index i = 0; i < rows.rows(); ++i) {
              if (self.removes(rows, i)) weak.push_back(i);
            }
            return Array<Index>(Index(weak.size()), weak.data());
          },
          "weights"_a, "The indices to remove, given `(n,)` or `(n, signals)` weights.");
}

void bind_blocks(py::module_& module) {
  bind_kernel(module);
  module.attr("EMPTY") = kEmpty;
  module.def("label", label, "text"_a, "The number that stands for a category's text in a state.");
  bind_dictionary(module);
  bind_window(module);
  bind_statistics(module);
  bind_inverse(module);
  bind_l1_steps(module);
}

}  // namespace kerneltd::python
