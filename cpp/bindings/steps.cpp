// `value` and `update` for one state, on Python's own calling convention: pybind11's dispatch and
// array conversion would cost more than a small model's whole step.
//
// They decline (None or False) whatever they cannot take as it is, bad input included, and the
// estimator then converts it or explains the fault.
#include "common.hpp"

namespace kerneltd::python {

/// A vector that is a float64 or float32 array, a list or tuple of floats, or one number.
class Numbers {
 public:
  bool read(PyObject* object, Index size) {
    size_ = size;
    if (Py_TYPE(object) == py::detail::npy_api::get().PyArray_Type_) return read_array(object);
    if (PyList_CheckExact(object) || PyTuple_CheckExact(object)) {
      if (PySequence_Fast_GET_SIZE(object) != size) return false;
      double* entries = storage();
      for (Index i = 0; i < size; ++i) {
        if (!read_number(PySequence_Fast_GET_ITEM(object, i), entries[i])) return false;
      }
      return true;
    }
    return size == 1 && read_number(object, *storage());
  }

  Eigen::Map<const Vector> view() const { return {data_, size_}; }

  static inline PyObject *float32_scalar, *int64_scalar;

  static bool read_number(PyObject* object, double& number) {
    const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
    if (!PyFloat_Check(object) && !PyLong_Check(object) && type != float32_scalar &&
        type != int64_scalar) {
      return false;
    }
    number = PyFloat_AsDouble(object);
    if (number != -1 || !PyErr_Occurred()) return true;
    PyErr_Clear();
    return false;
  }

 private:
  bool read_array(PyObject* object) {
    const auto* array = py::detail::array_proxy(object);
    if (array->nd != 1 || array->dimensions[0] != size_) return false;
    // An unpickled array has a dtype object of its own, so it is known by its fields.
    const auto* dtype = py::detail::array_descriptor_proxy(array->descr);
    if (dtype->byteorder == '>') return false;
    if (dtype->type == 'd') return copy<double>(array->data, array->strides[0]);
    return dtype->type == 'f' && copy<float>(array->data, array->strides[0]);
  }

  template <class Scalar>
  bool copy(const char* from, py::ssize_t stride) {
    double* entries = storage();
    for (Index i = 0; i < size_; ++i) {
      Scalar entry;
      std::memcpy(&entry, from + i * stride, sizeof entry);
      entries[i] = entry;
    }
    return true;
  }

  double* storage() {
    if (size_ <= Index(std::size(small_))) return data_ = small_;
    large_.reset(new double[std::size_t(size_)]);
    return data_ = large_.get();
  }

  double small_[64];
  std::unique_ptr<double[]> large_;
  double* data_ = nullptr;
  Index size_ = 0;
};

static PyObject *numpy_true, *numpy_false, *one, *zero;

static bool read_flag(PyObject* object, bool& flag) {
  flag = object == Py_True || object == numpy_true || object == one;
  return flag || object == Py_False || object == numpy_false || object == zero;
}

static bool read_stream(PyObject* object, std::int64_t& stream) {
  const auto* type = reinterpret_cast<PyObject*>(Py_TYPE(object));
  if (!PyLong_CheckExact(object) && type != Numbers::int64_scalar) return false;
  int overflow;
  stream = PyLong_AsLongLongAndOverflow(object, &overflow);
  return overflow == 0;
}

/// `self` pairs a capsule of the model's address with the Python object that owns it.
static Model& model_of(PyObject* self) {
  return *static_cast<Model*>(PyCapsule_GetPointer(PyTuple_GET_ITEM(self, 0), nullptr));
}

static PyObject* quick_value(PyObject* self, PyObject* object) try {
  const Model& model = model_of(self);
  Numbers state;
  if (!state.read(object, model.columns())) Py_RETURN_NONE;
  if (model.signals() == 1) return PyFloat_FromDouble(model.value(state.view()));
  py::array_t<double> values(model.signals());
  model.values(state.view(), Eigen::Map<Vector>(values.mutable_data(), model.signals()));
  return values.release().ptr();
} catch (const std::exception&) {
  Py_RETURN_NONE;
}

/// Takes (state, reward, next_state, terminated, truncated, stream, duration, weight).
static PyObject* quick_update(PyObject* self, PyObject* const* arguments, Py_ssize_t count) {
  auto& learner = static_cast<Learner&>(model_of(self));
  Numbers state, rewards, next_state;
  double duration, weight;
  bool terminated, truncated;
  std::int64_t stream;
  try {
    if (count != 8 || !state.read(arguments[0], learner.columns()) ||
        !rewards.read(arguments[1], learner.signals()) ||
        !next_state.read(arguments[2], learner.columns()) || !read_flag(arguments[3], terminated) ||
        !read_flag(arguments[4], truncated) || !read_stream(arguments[5], stream) ||
        !Numbers::read_number(arguments[6], duration) ||
        !Numbers::read_number(arguments[7], weight)) {
      Py_RETURN_FALSE;
    }
    learner.update(state.view(), rewards.view(), next_state.view(),
                   outcome_of(terminated, truncated), stream, duration, weight);
    Py_RETURN_TRUE;
  } catch (const std::invalid_argument&) {
    Py_RETURN_FALSE;
  } catch (const std::bad_alloc&) {
    return PyErr_NoMemory();
  } catch (const std::exception& error) {
    return PyErr_Format(PyExc_RuntimeError, "%s", error.what());
  }
}

static py::object bound_to(PyMethodDef& method, const py::object& owner, Model& model) {
  const py::tuple self = py::make_tuple(py::capsule(static_cast<void*>(&model)), owner);
  return py::reinterpret_steal<py::object>(PyCFunction_New(&method, self.ptr()));
}

void bind_steps(py::module_& module) {
  const auto numpy = py::module_::import("numpy");
  py::detail::npy_api::get();  // imports NumPy's C interface now, and not in a step
  Numbers::float32_scalar = py::object(numpy.attr("float32")).release().ptr();
  Numbers::int64_scalar = py::object(numpy.attr("int64")).release().ptr();
  numpy_true = py::object(numpy.attr("True_")).release().ptr();
  numpy_false = py::object(numpy.attr("False_")).release().ptr();
  one = PyLong_FromLong(1);
  zero = PyLong_FromLong(0);

  static PyMethodDef value{"value", quick_value, METH_O, nullptr};
  static PyMethodDef update{
      "update", reinterpret_cast<PyCFunction>(reinterpret_cast<void (*)()>(quick_update)),
      METH_FASTCALL, nullptr};
  module.def("quick_value",
             [](const py::object& model) { return bound_to(value, model, model.cast<Model&>()); });
  module.def("quick_update", [](const py::object& learner) {
    return bound_to(update, learner, learner.cast<Learner&>());
  });
}

}  // namespace kerneltd::python
