// Learns the cost-to-go of a PD controller on a noisy mass while the loop runs.
// Usage: control_loop MODEL_FILE. The file is continued if it exists.
#include <iostream>
#include <kerneltd/kerneltd.hpp>
#include <random>

static kerneltd::KernelLstd new_model() {
  kerneltd::KernelLstd::Options options;
  options.columns = 2;
  options.gamma = 0.95;
  options.kernel = kerneltd::Kernel(kerneltd::KernelFamily::Matern52, 1.0);
  options.novelty = 0.25;
  options.max_centers = 64;
  options.forgetting = 0.9999;
  return kerneltd::KernelLstd(options);
}

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: control_loop MODEL_FILE");
  const std::filesystem::path path = arguments[1];
  auto model = std::filesystem::exists(path) ? kerneltd::KernelLstd::load(path) : new_model();
  model.reserve();  // the loop below then allocates nothing

  std::mt19937 random(1);
  std::normal_distribution<double> gust(0, 2);
  Eigen::Vector2d state(1, 0);  // position and velocity
  for (int tick = 0; tick < 2000; ++tick) {
    const double force = -2 * state[0] - state[1] + gust(random);
    const Eigen::Vector2d next_state = state + 0.1 * Eigen::Vector2d(state[1], force);
    model.update(state, -state.squaredNorm(), next_state, kerneltd::Outcome::Continued);
    state = next_state;
  }

  std::cout << "After " << model.steps() << " steps, the value is "
            << model.value(Eigen::Vector2d(0, 0)) << " at rest and "
            << model.value(Eigen::Vector2d(1, 0)) << " a metre away\n";
  model.save(path);
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
