// dlib's kernel RLS on the centres and states of latency.cpp. It solves regression, not TD, with a
// like O(n^2) step. Usage: OPENBLAS_NUM_THREADS=1 dlib_krls [STEPS]
#include <dlib/svm/kernel.h>
#include <dlib/svm/krls.h>

#include "timing.hpp"

using Sample = dlib::matrix<double, kColumns, 1>;
using Gaussian = dlib::radial_basis_kernel<Sample>;

int main(int count, char** arguments) {
  const int steps = timed_steps(count, arguments);
  const auto path = random_points(kWarmUpSteps + steps + 1, 2);
  for (const long size : {256, 1024}) {
    const Gaussian kernel(0.5 / (kBandwidth * kBandwidth));
    const auto centers = random_points(size, 1);
    dlib::krls<Gaussian> filling(kernel, 1e-12);
    for (long i = 0; i < size; ++i)
      filling.train(Sample(dlib::mat(&centers[i * kColumns], kColumns)), centers[i * kColumns + 1]);

    // A tolerance that nothing exceeds fixes the dictionary, which spares dlib its costly
    // evictions. It has no setter, so it is replaced in the serialised form.
    std::stringstream saved, tail, patched;
    serialize(filling, saved);
    dlib::serialize(1e-12, tail);
    dlib::serialize(2.0, patched);
    std::string bytes = saved.str();
    bytes.replace(bytes.rfind(tail.str()), tail.str().size(), patched.str());
    dlib::krls<Gaussian> model(kernel);
    [[maybe_unused]] volatile double prediction;
    report_latency("dlib `krls`, fixed", size, steps, [&] {
      std::stringstream frozen(bytes);
      deserialize(model, frozen);
      return [&](int t) {
        const Sample state = dlib::mat(&path[t * kColumns], kColumns);
        prediction = model(state);
        model.train(state, state(1));
      };
    });
    if (long(model.dictionary_size()) != size) return std::puts("the dictionary was not fixed"), 1;
  }
}
