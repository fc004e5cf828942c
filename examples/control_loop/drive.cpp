// Drives MountainCar by the policy that examples/policy_iteration.py learned.
// Usage: drive POLICY_FILE
#include <iostream>
#include <kerneltd/kerneltd.hpp>

int main(int count, char** arguments) try {
  if (count != 2) throw std::invalid_argument("usage: drive POLICY_FILE");
  const auto policy = kerneltd::Predictor::load(arguments[1]);

  Eigen::Vector2d car(-0.5, 0);  // position and velocity
  int steps = 0;
  for (; car[0] < 0.5 && steps < 200; ++steps) {
    const double push = double(policy.act(car) - 1);
    car[1] = std::clamp(car[1] + 0.001 * push - 0.0025 * std::cos(3 * car[0]), -0.07, 0.07);
    car[0] += car[1];
    if (car[0] < -1.2) car << -1.2, 0;
  }
  std::cout << (car[0] < 0.5 ? "Still short of" : "Reached") << " the top in " << steps
            << " steps\n";
} catch (const std::exception& error) {
  std::cerr << error.what() << '\n';
  return 1;
}
