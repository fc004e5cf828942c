// The library's own matrix product against Eigen's, on the shapes that batches give it.
#include <kerneltd/linalg/products.hpp>

#include "timing.hpp"

using namespace kerneltd;

int main() {
  for (const Index size : {32, 128, 600, 2048}) {
    const Matrix left = Matrix::Random(size, 256), right = Matrix::Random(size, 256);
    Matrix sum = Matrix::Zero(size, size);
    Multiplier multiplier;
    double ours = 1e99, eigens = 1e99;
    for (int turn = 0; turn < 30; ++turn) {
      ours = std::min(ours, microseconds([&] { multiplier.add_product(sum, left, right); }));
      eigens = std::min(eigens, microseconds([&] { sum.noalias() += left * right.transpose(); }));
    }
    std::printf("%4ld x 256 x %4ld product: %.1f us, Eigen's %.1f us, ratio %.2f\n", long(size),
                long(size), ours, eigens, eigens / ours);
  }
}
