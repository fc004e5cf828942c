// Learners built from C++ alone, and files that cross between the languages.
#include <doctest/doctest.h>

#include <iomanip>
#include <iterator>

#include "learners.hpp"

namespace kerneltd::testing {

static Matrix read_table(const std::filesystem::path& path, Index columns) {
  std::ifstream file(path);
  const std::vector<double> cells{std::istream_iterator<double>(file), {}};
  REQUIRE(!cells.empty());
  return Eigen::Map<const RowMatrix>(cells.data(), Index(cells.size()) / columns, columns);
}

TEST_CASE("a stream that runs into new states stays within what its rewards allow") {
  auto options = kernel_options(64);
  options.gamma = 0.99;
  options.l2 = 1e-3;
  for (const bool safeguard : {true, false}) {
    options.safeguard = safeguard;
    KernelLstd model(options);
    double worst = 0;
    for (int t = 0; t < 500; ++t) {
      const Eigen::Vector2d state(0.02 * t, 0), next(0.02 * (t + 1), 0);
      model.update(state, std::sin(0.1 * t), next, Outcome::Continued);
      worst = std::max(worst, std::abs(model.value(next)));
    }
    CHECK((worst <= 100) == safeguard);
  }
}

TEST_CASE("steps equal a batch, and the file goes to back_to_python.py") {
  std::filesystem::create_directory("built");
  for_each_learner(12, [](const std::string& name, auto learner) {
    CAPTURE(name);
    const Transitions log = drifting_walks(400, 2, learner.signals());
    if constexpr (std::is_same_v<KernelLstd, decltype(learner)>) {
      auto textbook = learner.options();  // the walks drift, so the safeguard would step in
      textbook.safeguard = false;
      learner = KernelLstd(textbook);
    }
    auto batch = learner;
    batch.partial_fit(log);
    update_each(learner, log);
    const RowMatrix values = learner.predict(states_of(log));
    CHECK(values.norm() > 1);
    CHECK(values.isApprox(batch.predict(states_of(log)), 1e-8));
    learner.save("built/" + name + ".ktd");
    std::ofstream("built/" + name + ".txt")
        << std::setprecision(17) << learner.predict(RowMatrix::Ones(1, 2));
  });
}

TEST_CASE("a file from Python carries on as it would have there") {
  const auto folder = std::filesystem::path(KERNELTD_FIXTURES) / "v1";
  const RowMatrix log = read_table(folder / "log.txt", 8);
  std::filesystem::create_directory("continued");
  for (const std::string kind : {"linear", "kernel", "l2", "l1", "nested", "fixed_point", "cold"}) {
    const Matrix expected = read_table(folder / (kind + ".txt"), 2);
    with_loaded(model_file::read(folder / (kind + ".ktd")), [&](auto model) {
      CHECK(model.predict(log.leftCols(2)).isApprox(expected.col(0), 1e-10));
      if constexpr (std::is_base_of_v<Learner, decltype(model)>) {
        CHECK((model.next_search() > 0) == (kind == "cold"));
        model.freeze();
        for (Index t = 0; t < log.rows(); ++t) {
          const Vector row = log.row(t);
          model.update(row.head(2), row[2], row.segment(3, 2), outcome_of(row[5], row[6]),
                       std::int64_t(row[7]));
        }
      }
      CHECK(model.predict(log.leftCols(2)).isApprox(expected.col(1), 1e-10));
      model.save("continued/" + kind + ".ktd");
    });
  }
  CHECK_THROWS_AS(KernelLstd::load(folder / "predictor.ktd"), FormatError);
}

TEST_CASE("action values from Python give the same values and actions") {
  const auto folder = std::filesystem::path(KERNELTD_FIXTURES) / "v1";
  const RowMatrix states = read_table(folder / "log.txt", 8).leftCols(2);
  const Predictor values = Predictor::load(folder / "lstdq.ktd");
  CHECK(values.predict(states).isApprox(read_table(folder / "lstdq.txt", 2), 1e-10));

  const Predictor policy = Predictor::load(folder / "lspi.ktd");
  const Vector actions = read_table(folder / "lspi.txt", 1);
  REQUIRE(actions.minCoeff() < actions.maxCoeff());
  for (Index t = 0; t < states.rows(); ++t) {
    CHECK(policy.act(states.row(t).transpose()) == std::int64_t(actions[t]));
  }
  CHECK_THROWS_AS(Predictor::load(folder / "predictor.ktd").act(Eigen::Vector2d(0, 0)),
                  std::invalid_argument);
}

TEST_CASE("a round of refined rows repairs an inverse, with updates going on between them") {
  const Index size = 12;
  Matrix matrix = Matrix::Random(size, size) + 5 * Matrix::Identity(size, size);
  Vector rhs = Vector::Random(size);
  RecursiveInverse recursive(size, 1);
  recursive.inverse().dense() =
      Lu(matrix).solve(Matrix::Identity(size, size)) + 1e-6 * Matrix::Random(size, size);
  recursive.solution() = recursive.inverse().dense() * rhs;
  for (Index i = 0; i < size; ++i) {
    REQUIRE(recursive.refine_row(i, matrix.row(i).transpose(), rhs.segment(i, 1)));
    const Vector u = Vector::Random(size), v = Vector::Random(size) / 4;
    REQUIRE(recursive.update(u, v, Vector::Ones(1)));
    matrix += u * v.transpose();
    rhs += u;
  }
  CHECK((matrix * recursive.inverse().dense() - Matrix::Identity(size, size)).norm() < 1e-8);
  CHECK((matrix * recursive.solution() - rhs).norm() < 1e-8);
}

TEST_CASE("the nested solver soft-thresholds a diagonal problem") {
  // With C = 4 I and A = 2 I, the Lasso's Gram matrix is I and its linear term is b / 2.
  const Matrix identity = Matrix::Identity(3, 3);
  NestedLasso solver(3);
  solver.assign(4 * identity, 2 * identity, Eigen::Vector3d(6, -1, -4));
  Penalty penalty(3);
  penalty.l1 = 1;
  CHECK(solver.solve(penalty).converged);
  CHECK(solver.weights().isApprox(Eigen::Vector3d(2, 0, -1), 1e-7));
  CHECK(solver.weights()[1] == 0);
}

TEST_CASE("a loaded cold stream refuses to learn until it is frozen") {
  KernelLstd searching(kernel_options(8));
  searching.schedule_search(100);
  auto model = KernelLstd::from_bytes(searching.to_bytes());
  const Transitions log = drifting_walks(20, 2, 1);
  CHECK_THROWS_AS(update_each(model, log), std::logic_error);
  CHECK_THROWS_AS(model.partial_fit(log), std::logic_error);
  model.freeze();
  update_each(model, log);
  CHECK(model.steps() == 20);
}

TEST_CASE("a horizon, weights and labels give exact values") {
  // Gold pays 2 and stays with a chance of 3 in 4. Basic pays 1 and stays for good.
  const auto plan = [](const char* name) { return Eigen::Vector2d(label(name), kEmpty); };
  Transitions log(2);
  log.add(plan("gold"), 2, plan("gold"), Outcome::Truncated, 0, 1, 3);
  log.add(plan("gold"), 2, plan("basic"), Outcome::Truncated);
  log.add(plan("basic"), 1, plan("basic"), Outcome::Truncated);
  log.add(plan("basic"), 99, plan("gold"), Outcome::Truncated, 0, 1, 0);
  const auto [low, high] = std::minmax({label("gold"), label("basic")});
  const Encoding encoding({{0, true, 0, Eigen::Vector2d(low, high), Matrix{{0.0}, {1.0}, {0.5}}},
                           {1, false, 0, Vector::Constant(1, kEmpty), Matrix{{1.0}, {0.0}}}});
  auto options = kernel_options(8);
  options.kernel = Kernel(KernelFamily::Gaussian, Matrix::Ones(1, 1), {}, encoding);
  options.gamma = 1;
  options.horizon = 3;
  options.l2 = 1e-9;
  KernelLstd fitted(options);
  fitted.partial_fit(log);
  auto model = KernelLstd::from_bytes(fitted.to_bytes(/*keep_data=*/false));
  CHECK(model.value(plan("gold")) == doctest::Approx(3 + 1 + 0.75 + 0.75 * 0.75));
  CHECK(model.predictor().at_horizon(2).value(plan("basic")) == doctest::Approx(2));
  CHECK_THROWS_AS(model.partial_fit(log), std::invalid_argument);
  CHECK_THROWS_AS(update_each(model, log), std::invalid_argument);
}

TEST_CASE("a batch with no features at all learns zero") {
  auto options = kernel_options(8);
  options.admission = Admission::Never;
  options.fit_intercept = false;
  KernelLstd model(options);
  model.partial_fit(drifting_walks(100, 2, 1));
  CHECK(model.value(Eigen::Vector2d(0, 0)) == 0);
}

}  // namespace kerneltd::testing
