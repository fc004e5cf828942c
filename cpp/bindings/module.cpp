// The extension module's entry point.
#include "common.hpp"

#if defined(__x86_64__) && defined(__GNUC__)
#include <cpuid.h>
#endif

namespace kerneltd::python {

/// The instruction sets that this processor runs, best first.
static std::vector<std::string> supported_isas() {
  std::vector<std::string> isas;
#if defined(__x86_64__) && defined(__GNUC__)
  // A vector unit is usable only if the system saves its registers, which the builtin checks.
  const auto has = [](unsigned leaf, unsigned wanted) {
    unsigned eax, ebx, ecx, edx;
    return __get_cpuid(leaf, &eax, &ebx, &ecx, &edx) && (ecx & wanted) == wanted;
  };
  const bool v2 =
      has(1, bit_SSE3 | bit_SSSE3 | bit_SSE4_1 | bit_SSE4_2 | bit_POPCNT | bit_CMPXCHG16B) &&
      has(0x80000001, bit_LAHF_LM);
  const bool v3 = v2 && has(1, bit_F16C | bit_MOVBE | bit_OSXSAVE) && has(0x80000001, bit_LZCNT) &&
                  __builtin_cpu_supports("avx") && __builtin_cpu_supports("avx2") &&
                  __builtin_cpu_supports("fma") && __builtin_cpu_supports("bmi") &&
                  __builtin_cpu_supports("bmi2");
  const bool v4 = __builtin_cpu_supports("avx512f") && __builtin_cpu_supports("avx512bw") &&
                  __builtin_cpu_supports("avx512cd") && __builtin_cpu_supports("avx512dq") &&
                  __builtin_cpu_supports("avx512vl");
  if (v3 && v4) isas.emplace_back("v4");
  if (v3) isas.emplace_back("v3");
#endif
  isas.emplace_back("baseline");
  return isas;
}

/// The thread that holds a model may need the GIL to poll, so nobody waits while holding it.
static void wait_without_gil(std::mutex& mutex) {
  std::optional<WithoutGil> released;
  if (!WithoutGil::current) released.emplace();
  mutex.lock();
}

static void translate_file_errors(std::exception_ptr thrown) {
  try {
    if (thrown) std::rethrow_exception(thrown);
  } catch (const std::filesystem::filesystem_error& error) {
    py::set_error(PyExc_OSError, py::make_tuple(error.code().value(), error.code().message(),
                                                py::str(py::cast(error.path1()))));
  }
}

}  // namespace kerneltd::python

PYBIND11_MODULE(KERNELTD_MODULE, module) {
  using namespace kerneltd::python;
  kerneltd::Exclusive::wait = wait_without_gil;
  py::register_local_exception_translator(translate_file_errors);
  module.def("supported_isas", supported_isas);
  module.attr("VERSION") = KERNELTD_VERSION;
  module.attr("MAX_SIZE") = kerneltd::kMaxSize;
  bind_blocks(module);
  bind_models(module);
  bind_steps(module);
  bind_learners(module);
  bind_search(module);
  bind_capacity(module);
  bind_sparse(module);
}
