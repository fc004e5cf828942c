// Feeds the loader mutated files with repaired checksums, then uses and saves whatever loads.
#include <cstdlib>

#include "learners.hpp"

extern "C" std::size_t LLVMFuzzerMutate(std::uint8_t* data, std::size_t size, std::size_t room);

namespace {

using namespace kerneltd;
using namespace kerneltd::testing;

constexpr std::size_t kHeaderSize = sizeof(model_file::Header), kChecksumSize = 4;

/// `reserve` is asked to allocate for the limits in the options, however large.
template <class Options>
bool cheap_to_reserve(const Options& options) {
  Index largest = 0;
  if constexpr (!std::is_base_of_v<OskrlstdOptions, Options>) largest = options.sample_rows / 8;
  if constexpr (std::is_base_of_v<OskrlstdOptions, Options> ||
                std::is_same_v<KernelOptions, Options>) {
    largest = std::max({largest, options.max_centers, options.window});
  }
  return largest <= 64;
}

/// A crafted file may hold numbers that overflow, so only memory safety is demanded of its use.
template <class Loaded>
void use(Loaded& model) {
  const Transitions owner = drifting_walks(32, model.columns(), model.signals());
  const TransitionsView log = owner;
  Vector values(model.signals());
  model.values(log[0].state, values);
  if constexpr (std::is_same_v<KernelLstd, Loaded>) {
    if (model.options().horizon > 0) {  // it cannot learn on
      Predictor fitted = model.predictor();
      return use(fitted);
    }
  }
  if constexpr (std::is_base_of_v<Learner, Loaded>) {
    model.freeze();
    update_each(model, log.slice(0, 4));
    model.values(log[3].next_state, values);
    model.partial_fit(log.slice(4, 30));
    if constexpr (std::is_same_v<KernelLstd, Loaded>) model.condition();
    model.sample();
    if (cheap_to_reserve(model.options())) model.reserve();
    update_each(model, log.slice(30, 32));
  } else if (!model.options().actions.empty()) {
    model.act(log[0].state);
  } else if (model.options().horizon > 0) {
    model.at_horizon(1).values(log[0].state, values);
  }
  model.predict(states_of(log.slice(0, 5)));
  model.to_bytes();
}

void add_seed(const std::string& name, const Model& model) {
  model.save(std::filesystem::path("corpus") / name, /*keep_data=*/true);
  model.save(std::filesystem::path("corpus") / (name + "_without_data"));
}

}  // namespace

/// Seeds the directory `corpus` with every kind of model, new, streaming and after a batch,
/// and with the files of earlier formats.
extern "C" int LLVMFuzzerInitialize(int*, char***) {
  std::filesystem::create_directory("corpus");
  for_each_learner(5, [](const std::string& name, auto learner) {
    const Transitions owner = drifting_walks(44, 2, learner.signals());
    const TransitionsView log = owner;
    add_seed(name + "_new", learner);
    update_each(learner, log.slice(0, 12));
    add_seed(name + "_streaming", learner);
    learner.partial_fit(log.slice(12, 44));
    add_seed(name + "_batch", learner);
  });
  auto options = kernel_options(5);
  options.horizon = 3;
  KernelLstd finite(options);
  const Transitions timed = drifting_walks(44, 2, 1);
  TransitionsView log = timed;
  log.durations = nullptr;
  finite.partial_fit(log);
  add_seed("horizon", finite);
  add_seed("horizon_predictor", finite.predictor());
  add_seed("predictor",
           Predictor({Kernel(), Matrix::Identity(2, 2), Matrix::Ones(3, 2), {4, 7}, {7}}));
  for (const auto& file : std::filesystem::recursive_directory_iterator(KERNELTD_FIXTURES)) {
    if (file.path().extension() != ".ktd") continue;
    auto seed = "corpus" / file.path().parent_path().filename();
    seed += file.path().filename();
    std::filesystem::copy_file(file, seed, std::filesystem::copy_options::overwrite_existing);
  }
  return 0;
}

/// Fields are 8-byte words, so half of the mutations put a telling value into a whole word.
extern "C" std::size_t LLVMFuzzerCustomMutator(std::uint8_t* data, std::size_t size,
                                               std::size_t room, unsigned seed) {
  std::minstd_rand random(seed);
  if (size < kHeaderSize + 8 || random() % 2) return LLVMFuzzerMutate(data, size, room);
  constexpr std::int64_t kIntegers[] = {-1,  0,        1,       2,         3,         127,
                                        128, kMaxSize, 1 << 20, 1LL << 30, 1LL << 60, INT64_MIN};
  constexpr double kNumbers[] = {1, -1, 1e-3, 0.5, 1e-99, 1e50, 1e99, 1e308, -1e308, 5e-324};
  const std::size_t words = (size - kHeaderSize) / 8;
  const std::size_t among = random() % 2 ? words : std::min<std::size_t>(words, 40);  // the options
  const void* word = &kIntegers[random() % std::size(kIntegers)];
  if (random() % 2) word = &kNumbers[random() % std::size(kNumbers)];
  std::memcpy(data + kHeaderSize + 8 * (random() % among), word, 8);
  return size;
}

extern "C" int LLVMFuzzerTestOneInput(const std::uint8_t* data, std::size_t size) {
  std::string bytes(reinterpret_cast<const char*>(data), size);
  if (size >= kHeaderSize + kChecksumSize) {
    model_file::Header header;
    std::memcpy(&header, data, kHeaderSize);
    bytes.resize(size - kChecksumSize);
    model_file::seal(bytes, header.kind, header.version);
  }
  bool may_refuse = true;
  try {
    with_loaded(bytes, [&](auto model) {
      may_refuse = false;
      const std::string saved = model.to_bytes();
      if (decltype(model)::from_bytes(saved).to_bytes() != saved) std::abort();
      // Only a solve can tell that a sparse model's sums are ones that no data could give.
      may_refuse = std::is_same_v<decltype(model), SparseLstd>;
      use(model);
    });
  } catch (const SolveError&) {  // crafted sums may be singular
  } catch (const std::invalid_argument&) {
    if (!may_refuse) throw;
  }
  return 0;
}
