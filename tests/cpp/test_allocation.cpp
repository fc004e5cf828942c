// After `reserve`, no step calls the allocator. Wrapping malloc sees Eigen and operator new alike.
#include <doctest/doctest.h>

#include "learners.hpp"

#if defined(__GLIBC__)
static volatile long allocations = 0;

extern "C" {
void* __libc_malloc(std::size_t);
void* __libc_calloc(std::size_t, std::size_t);
void* __libc_realloc(void*, std::size_t);

void* malloc(std::size_t size) noexcept { return ++allocations, __libc_malloc(size); }
void* calloc(std::size_t count, std::size_t size) noexcept {
  return ++allocations, __libc_calloc(count, size);
}
void* realloc(void* old, std::size_t size) noexcept {
  return ++allocations, __libc_realloc(old, size);
}
}

namespace kerneltd::testing {

static long allocations_in_steps(Learner& learner, const TransitionsView& log) {
  Vector values(learner.signals());
  const long before = allocations;
  for (Index row = 0; row < log.rows; ++row) {
    update(learner, log[row]);
    learner.values(log[row].next_state, values);
    learner.values(Eigen::Vector2d(0.1, 0.2), values);
  }
  return allocations - before;
}

TEST_CASE("a reserved learner allocates nothing, whether new or loaded") {
  for_each_learner(40, [](const std::string& name, auto learner) {
    CAPTURE(name);
    const Transitions owner = drifting_walks(3000, 2, learner.signals());
    const TransitionsView log = owner;
    learner.reserve(3);
    CHECK(allocations_in_steps(learner, log.slice(0, 1500)) == 0);
    learner.partial_fit(log.slice(1500, 1700));
    auto loaded = decltype(learner)::from_bytes(learner.to_bytes());
    loaded.reserve(3);
    CHECK(allocations_in_steps(loaded, log.slice(1700, 3000)) == 0);
  });
}

TEST_CASE("evicting and refactoring allocate nothing") {
  auto options = kernel_options(40);
  options.l2 = 0;  // the first updates then lose accuracy, which forces refactoring
  KernelLstd reserved(options), unreserved(options);
  reserved.reserve(3);
  const Transitions log = drifting_walks(3000, 2, 1);
  CHECK(allocations_in_steps(reserved, log) == 0);
  CHECK(allocations_in_steps(unreserved, log) > 0);
  CHECK(reserved.options().centers.minCoeff() > 0);  // the first centre was the origin
}

TEST_CASE("a value in single precision allocates nothing, and is as close as stated") {
  auto options = kernel_options(40);
  const Trend trend({{Matrix::Constant(16, 3, 0.1), Matrix::Constant(1, 17, -0.2)}},
                    Eigen::RowVector2d(-9, 9));
  options.kernel = Kernel(KernelFamily::Matern32, Matrix::Ones(1, 1), {}, Encoding(), trend);
  KernelLstd model(options);
  model.partial_fit(drifting_walks(300, 2, 1));
  const auto [rounded, error] = model.predictor().in_single_precision();
  const Predictor loaded = Predictor::from_bytes(rounded.to_bytes());
  const Vector state = loaded.options().centers.row(1);
  const long before = allocations;
  const double value = loaded.value(state);
  CHECK(allocations - before == 0);
  CHECK(error > 0);
  CHECK(std::abs(value - model.value(state)) <= 2 * error);
}

}  // namespace kerneltd::testing
#endif
