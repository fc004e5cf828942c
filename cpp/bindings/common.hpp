// What the binding files share: array types, and running a batch without the GIL.
#pragma once

#include <pybind11/eigen.h>
#include <pybind11/pybind11.h>
#include <pybind11/stl.h>
#include <pybind11/stl/filesystem.h>

#include <chrono>
#include <kerneltd/kerneltd.hpp>
#include <map>

namespace kerneltd::python {

namespace py = pybind11;
using namespace pybind11::literals;

template <class Scalar>
using Array = py::array_t<Scalar, py::array::c_style | py::array::forcecast>;

/// Each instruction set's module has classes of its own, so that several can be loaded at once.
template <class... Types>
py::class_<Types...> bind_class(py::handle scope, const char* name, const char* doc = "") {
  py::class_<Types...> bound(scope, name, doc, py::module_local());
  // pybind11 would give an object that only `__new__` has made raw memory, to be read as its value.
  py::detail::get_type_info(reinterpret_cast<PyTypeObject*>(bound.ptr()))->operator_new =
      [](std::size_t) -> void* { throw py::type_error("this object has not been initialised"); };
  // Under the two oldest protocols, pickle's own route would abort the process.
  return bound.def("__reduce__", [name](const py::handle&) {
    throw py::type_error(std::string("cannot pickle a '") + name + "' object");
  });
}

/// Lets other threads run for as long as it lives.
class WithoutGil {
 public:
  WithoutGil() : state_(PyEval_SaveThread()), outer_(std::exchange(current, this)) {}
  WithoutGil(const WithoutGil&) = delete;

  ~WithoutGil() {
    current = outer_;
    PyEval_RestoreThread(state_);
  }

  /// Runs `work` with the GIL.
  template <class Work>
  void with_gil(const Work& work) {
    struct Release {
      WithoutGil* self;
      ~Release() {
        current = self;
        self->state_ = PyEval_SaveThread();
      }
    };
    PyEval_RestoreThread(state_);
    current = nullptr;
    const Release release{this};
    work();
  }

  /// This thread's, if it is without the GIL. PyGILState_Check is no guide with subinterpreters.
  static inline thread_local WithoutGil* current = nullptr;

 private:
  PyThreadState* state_;
  WithoutGil* outer_;
};

/// Runs `work(execution)` without the GIL. Its polls raise on Ctrl-C and call `progress(rows)`.
template <class Work>
auto run_batch(Index threads, const py::object& progress, const Work& work) {
  using Clock = std::chrono::steady_clock;
  constexpr auto kInterval = std::chrono::milliseconds(20);
  auto due = Clock::now() + kInterval;
  WithoutGil released;
  const Execution execution{threads, [&](Index done) {
                              if (Clock::now() < due) return;
                              released.with_gil([&] {
                                if (PyErr_CheckSignals() != 0) throw py::error_already_set();
                                if (!progress.is_none()) progress(done);
                              });
                              due = Clock::now() + kInterval;
                            }};
  return work(execution);
}

template <class Work>
auto run_batch(Index threads, const Work& work) {
  return run_batch(threads, py::none(), work);
}

/// The arrays of a `kerneltd.Transitions`, kept alive while the core reads them.
class Log {
 public:
  explicit Log(const py::handle& data)
      : states_(data.attr("states")),
        rewards_(data.attr("rewards")),
        next_states_(data.attr("next_states")),
        terminated_(data.attr("terminated")),
        truncated_(data.attr("truncated")) {
    const Index rows = states_.shape(0), columns = states_.shape(1);
    const Index signals = rewards_.ndim() > 1 ? rewards_.shape(1) : 1;
    require_size("rewards", rewards_.size(), rows * signals);
    require_size("next_states", next_states_.size(), rows * columns);
    require_size("terminated", terminated_.size(), rows);
    require_size("truncated", truncated_.size(), rows);
    view_ = {rows,
             columns,
             signals,
             states_.data(),
             rewards_.data(),
             next_states_.data(),
             reinterpret_cast<const std::uint8_t*>(terminated_.data()),
             reinterpret_cast<const std::uint8_t*>(truncated_.data()),
             nullptr};
    view_.streams = optional_field(data, "stream", streams_);
    view_.durations = optional_field(data, "duration", durations_);
    view_.weights = optional_field(data, "weight", weights_);
  }

  const TransitionsView& view() const { return view_; }

 private:
  template <class Scalar>
  const Scalar* optional_field(const py::handle& data, const char* name, Array<Scalar>& kept) {
    const py::object field = data.attr(name);
    if (field.is_none()) return nullptr;
    kept = field;
    require_size(name, kept.size(), view_.rows);
    return kept.data();
  }

  Array<double> states_, rewards_, next_states_, durations_, weights_;
  Array<bool> terminated_, truncated_;
  Array<std::int64_t> streams_;
  TransitionsView view_;
};

/// Options whose fields are set by keyword: `Options(gamma=0.9, ...)`.
template <class Options, class... Bases>
py::class_<Options, Bases...> bind_options(py::handle scope, const char* name) {
  return bind_class<Options, Bases...>(scope, name).def(py::init([](const py::kwargs& fields) {
    Options options;
    const py::object self = py::cast(&options, py::return_value_policy::reference);
    for (const auto& [field, value] : fields) py::setattr(self, field, value);
    return options;
  }));
}

/// Loads a model of the file's kind. Each binding file registers its own.
using Loader = py::object (*)(std::string_view bytes);
inline std::map<ModelKind, Loader> loaders;

template <class Type, class Base>
py::class_<Type, Base> bind_model(py::module_& module) {
  loaders[Type::kKind] = [](std::string_view bytes) { return py::cast(Type::from_bytes(bytes)); };
  return bind_class<Type, Base>(module, name_of(Type::kKind));
}

void bind_blocks(py::module_& module);
void bind_models(py::module_& module);
void bind_steps(py::module_& module);
void bind_search(py::module_& module);
void bind_capacity(py::module_& module);
void bind_learners(py::module_& module);
void bind_sparse(py::module_& module);

}  // namespace kerneltd::python
