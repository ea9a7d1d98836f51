// Datasets and their iterators for Python.

#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <utility>

#include "headrace/framework/report/report.h"
#include "headrace/kernels/data/pipeline.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/numpy.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {
namespace {

// Python threads may share it; they take turns.
class Iterator {
 public:
  // `pack` turns the tuple of an element's arrays into its structure. None
  // stands for taking the only array.
  Iterator(const Tensor& dataset, nb::object pack) : pack_(std::move(pack)) {
    const DatasetPtr source = ValueOrRaise(DatasetBase::FromTensor(dataset));
    absl::StatusOr<std::unique_ptr<Pipeline>> pipeline;
    {
      const WithoutGil without_gil;
      pipeline = Pipeline::Create(source, {});
    }
    pipeline_ = ValueOrRaise(std::move(pipeline));
  }

  // A worker may need the GIL in order to stop.
  ~Iterator() {
    const ReleasedGil released;
    pipeline_.reset();
  }

  nb::list NextValues() {
    nb::list values;
    for (Tensor& component : Next().components)
      values.append(std::move(component));
    return values;
  }

  nb::object NextNumpy() {
    Element element = Next();
    if (pack_.is_none()) return ToNumpy(std::move(element.components.at(0)));
    nb::object arrays = nb::steal(PyTuple_New(element.components.size()));
    if (!arrays.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < element.components.size(); ++i) {
      PyTuple_SET_ITEM(
          arrays.ptr(), i,
          ToNumpy(std::move(element.components[i])).release().ptr());
    }
    return pack_(arrays);
  }

  nb::dict TunedValues() const {
    nb::dict values;
    for (const auto& [name, value] : pipeline_->TunedValues())
      values[ToPythonText(name)] = value;
    return values;
  }

  proto::Report Report() const { return pipeline_->Report(); }

  nb::dict Latencies() const {
    nb::dict histograms;
    for (const auto& [tag, histogram] : pipeline_->Latencies()) {
      histograms[ToPythonText(tag)] = nb::make_tuple(
          std::vector(histogram.buckets.begin(), histogram.buckets.end()),
          histogram.total_nanos);
    }
    return histograms;
  }

 private:
  Element Next() {
    Element element;
    absl::StatusOr<bool> found;
    {
      const WithoutGil without_gil;
      const std::lock_guard<std::mutex> turn(turn_);
      found = pipeline_->Next(element);
    }
    if (!ValueOrRaise(std::move(found))) throw nb::stop_iteration();
    return element;
  }

  const nb::object pack_;
  std::mutex turn_;  // Taken only without the GIL.
  std::unique_ptr<Pipeline> pipeline_;
};

// The type's own slot for `next`, which subclasses inherit. A method named
// `__next__` would be looked up and dispatched anew for each element.
PyObject* NextSlot(PyObject* self) {
  try {
    if (!nb::inst_ready(self)) throw nb::type_error("__init__ was not called");
    return nb::inst_ptr<Iterator>(self)->NextNumpy().release().ptr();
  } catch (nb::python_error& error) {
    error.restore();
  } catch (const nb::builtin_exception& error) {
    // The end is told by returning null with no exception set.
    if (error.type() != nb::exception_type::stop_iteration) {
      PyErr_SetString(PyExc_TypeError, error.what());
    }
  } catch (const std::bad_alloc&) {
    PyErr_NoMemory();
  } catch (const std::exception& error) {
    PyErr_SetString(PyExc_RuntimeError, error.what());
  }
  return nullptr;
}

const PyType_Slot kIteratorSlots[] = {
    {Py_tp_iternext, reinterpret_cast<void*>(NextSlot)}, {0, nullptr}};

}  // namespace

void BindData(nb::module_& module) {
  nb::class_<Iterator>(module, "Iterator", nb::type_slots(kIteratorSlots))
      .def(nb::init<const Tensor&, nb::object>(), nb::arg(), nb::arg().none())
      .def("_next_values", &Iterator::NextValues)
      .def("_tuned_values", &Iterator::TunedValues)
      .def("_report", &Iterator::Report)
      .def("_latencies", &Iterator::Latencies);
  nb::class_<proto::Report>(module, "Report")
      .def("format", [](const proto::Report& report,
                        const std::string& format) {
        const std::string bytes = ValueOrRaise(FormatReport(report, format));
        return nb::bytes(bytes.data(), bytes.size());
      });
  module.def("metadata_with_name", [](const std::string& name) {
    const std::string bytes = MetadataWithName(name);
    return nb::bytes(bytes.data(), bytes.size());
  });
}

}  // namespace headrace::python
