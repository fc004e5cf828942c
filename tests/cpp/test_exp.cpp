// The kernels' own exponential. .ci/platforms also builds this alone, under laxer arithmetic.
#include <doctest/doctest.h>

#include <cmath>
#include <kerneltd/linalg/simd.hpp>
#include <limits>

TEST_CASE_TEMPLATE("exp is right to 3 ulp", Scalar, double, float) {
  using namespace kerneltd::simd;
  const double least = sizeof(Scalar) == sizeof(double) ? -700 : -80;
  double worst = 0;
  for (int i = 0; i <= 100000; ++i) {
    const volatile auto x = Scalar(least * std::pow(i / 1e5, 2));
    PacketOf<Scalar> packets[1] = {splat<Scalar>(x)};
    exp_of_negative<Scalar>(packets);
    const long double truth = std::exp(static_cast<long double>(x));
    worst = std::max(worst, double(std::abs(ei::pfirst(packets[0]) / truth - 1)));
  }
  CHECK(worst < 3 * std::numeric_limits<Scalar>::epsilon());
}
