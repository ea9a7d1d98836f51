// Datasets and their iterators for Python.

#include <atomic>
#include <chrono>
#include <cstdint>
#include <exception>
#include <memory>
#include <mutex>
#include <new>
#include <string>
#include <string_view>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/attributes.h"
#include "headrace/framework/compactor.h"
#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/report/report.h"
#include "headrace/kernels/data/checkpoint/resume.h"
#include "headrace/kernels/data/runtime/pipeline.h"
#include "headrace/kernels/data/runtime/pipeline_keys.h"
#include "headrace/python/bindings/callbacks/interpreter.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/numpy.h"
#include "nanobind/stl/pair.h"
#include "nanobind/stl/string.h"
#include "nanobind/stl/vector.h"

namespace headrace::python {
namespace {

// A lock for whose turn Ctrl-C can stop waiting. Take it only without the GIL.
class Turn {
 public:
  struct Releaser {
    void operator()(Turn* turn) const { turn->Release(); }
  };
  using Lock = std::unique_ptr<Turn, Releaser>;

  absl::StatusOr<Lock> Take() {
    if (ABSL_PREDICT_FALSE(!mu_.try_lock())) HR_RETURN_IF_ERROR(Wait());
    holder_.store(std::this_thread::get_id(), std::memory_order_relaxed);
    return Lock(this);
  }

  // As in a signal handler or a callback that the holder has run.
  bool IsHeldByThisThread() const {
    return holder_.load(std::memory_order_relaxed) ==
           std::this_thread::get_id();
  }

 private:
  absl::Status Wait() {
    if (IsHeldByThisThread()) {
      return FailedPrecondition(
          "the iterator is used from within its own call");
    }
    const BlockingScope blocking;
    while (!mu_.try_lock_for(std::chrono::milliseconds(20))) {
      if (ThreadInterrupted()) return absl::CancelledError("interrupted");
    }
    return absl::OkStatus();
  }

  void Release() {
    holder_.store({}, std::memory_order_relaxed);
    mu_.unlock();
  }

  std::timed_mutex mu_;
  std::atomic<std::thread::id> holder_;
};

// Python threads may share it; they take turns.
class Iterator {
 public:
  // See Iterator in _core.pyi.
  Iterator(const Tensor& dataset, nb::object pack, bool as_numpy,
           nb::object check)
      : pack_(std::move(pack)), as_numpy_(as_numpy), check_(std::move(check)) {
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

  nb::object Next() {
    if (!check_.is_none()) check_();
    NoticeFork();
    Element element;
    absl::StatusOr<bool> found;
    uint64_t call = 0;
    {
      const WithoutGil without_gil;
      absl::StatusOr<Turn::Lock> turn = turn_.Take();
      found = turn.ok() ? Advance(element) : turn.status();
      if (turn.ok()) call = ++calls_;
    }
    if (!ValueOrRaise(std::move(found))) throw nb::stop_iteration();
    if (pack_.is_none()) return ToNumpy(std::move(element.components.at(0)));
    const nb::object leaves = ToTuple(element);
    try {
      return pack_(leaves);
    } catch (const nb::python_error&) {
      // A signal's handler runs in the first Python code after it.
      TakeBack(call);
      throw;
    }
  }

  nb::bytes Save() {
    NoticeFork();
    absl::StatusOr<std::string> saved;
    {
      const WithoutGil without_gil;
      if (turn_.IsHeldByThisThread()) {
        saved = SaveCheckpoint(*pipeline_, /*within_next=*/true);
      } else {
        const absl::StatusOr<Turn::Lock> turn = turn_.Take();
        saved = turn.ok() ? SaveCheckpoint(*pipeline_) : turn.status();
      }
    }
    const std::string bytes = ValueOrRaise(std::move(saved));
    return nb::bytes(bytes.data(), bytes.size());
  }

  void Restore(const std::vector<nb::bytes>& checkpoints, bool check_files,
               bool allow_paths, bool allow_functions, bool allow_weights) {
    NoticeFork();
    std::vector<std::string_view> bytes;
    for (const nb::bytes& each : checkpoints) {
      bytes.emplace_back(each.c_str(), each.size());
    }
    absl::StatusOr<Turn::Lock> turn;
    absl::StatusOr<std::unique_ptr<Pipeline>> other;
    {
      const WithoutGil without_gil;
      turn = turn_.Take();
      other = turn.ok() ? Resume(pipeline_->provenance().dataset, bytes,
                                 {allow_paths, allow_functions, !check_files,
                                  allow_weights})
                        : turn.status();
    }
    RaiseIfError(other.status());
    pipeline_.swap(*other);
    ++calls_;
    turn->reset();
    const ReleasedGil released;
    other->reset();
  }

  std::vector<std::pair<int64_t, int64_t>> RestoredSeeds() const {
    return WrittenAndRestoredSeeds(pipeline_->provenance().dataset);
  }

  nb::dict TunedValues() {
    nb::dict values;
    for (const auto& [name, value] : OwnPipeline().TunedValues())
      values[ToPythonText(name)] = value;
    return values;
  }

  proto::Report Report() { return OwnPipeline().Report(); }

  nb::dict Latencies() {
    nb::dict histograms;
    for (const auto& [tag, histogram] : OwnPipeline().Latencies()) {
      histograms[ToPythonText(tag)] = nb::make_tuple(
          std::vector(histogram.buckets.begin(), histogram.buckets.end()),
          histogram.total_nanos);
    }
    return histograms;
  }

 private:
  void NoticeFork() {
    if (ABSL_PREDICT_TRUE(forks_ == ForkCount())) return;
    forks_ = ForkCount();
    if (turn_.IsHeldByThisThread()) return;
    // The thread whose turn it was does not exist here.
    std::construct_at(&turn_);
    // A pipeline that had not started loses nothing by being made again.
    const absl::StatusOr<PipelinePosition> start = pipeline_->Save();
    if (!start.ok()) return;
    const absl::StatusOr<Turn::Lock> turn = turn_.Take();  // It is free.
    absl::StatusOr<std::unique_ptr<Pipeline>> own;
    {
      const WithoutGil without_gil;
      own = Pipeline::Create(pipeline_->provenance().dataset,
                             {.position = &*start});
    }
    pipeline_ = ValueOrRaise(std::move(own));
  }

  const Pipeline& OwnPipeline() {
    NoticeFork();
    if (pipeline_->inherited()) RaiseIfError(Pipeline::InheritedError());
    return *pipeline_;
  }

  // Requires the turn, and not the GIL.
  absl::StatusOr<bool> Advance(Element& element) {
    if (ABSL_PREDICT_FALSE(pipeline_->cancelled() && !pipeline_->inherited())) {
      HR_RETURN_IF_ERROR(StartAgain());
    }
    absl::StatusOr<bool> found = pipeline_->Next(element);
    // Tensors, unlike bytes, would go on holding their blocks.
    if (!as_numpy_) compactor_.Keep(absl::MakeSpan(element.components));
    return found;
  }

  // Replaces a pipeline that Ctrl-C or a lack of memory has stopped by one at
  // the same position. Requires the turn, and not the GIL.
  ABSL_ATTRIBUTE_NOINLINE absl::Status StartAgain() {
    const absl::StatusOr<std::string> saved = SaveCheckpoint(*pipeline_);
    if (!saved.ok()) {
      return Annotate(saved.status(),
                      "the iterator was interrupted, and cannot go on: ",
                      ". Make a new one");
    }
    HR_ASSIGN_OR_RETURN(
        std::unique_ptr<Pipeline> other,
        Resume(pipeline_->provenance().dataset, {*saved}, {.functions = true}));
    return RunInPython([&] {
      pipeline_.swap(other);
      return absl::OkStatus();
    });
  }

  // Makes the element of this call come again, unless another has come since.
  void TakeBack(uint64_t call) {
    const WithoutGil without_gil;
    const absl::StatusOr<Turn::Lock> turn = turn_.Take();
    if (turn.ok() && calls_ == call) pipeline_->TakeBack();
  }

  nb::object ToTuple(Element& element) const {
    nb::object leaves = nb::steal(PyTuple_New(element.components.size()));
    if (!leaves.is_valid()) throw nb::python_error();
    for (size_t i = 0; i < element.components.size(); ++i) {
      Tensor& component = element.components[i];
      nb::object leaf = as_numpy_ ? ToNumpy(std::move(component))
                                  : nb::cast(std::move(component));
      PyTuple_SET_ITEM(leaves.ptr(), i, leaf.release().ptr());
    }
    return leaves;
  }

  const nb::object pack_;
  const bool as_numpy_;
  const nb::object check_;
  int forks_ = ForkCount();  // Guarded by the GIL.
  Turn turn_;
  // Replacing it takes both the turn and the GIL, and using it either.
  std::unique_ptr<Pipeline> pipeline_;
  // Guarded by the turn.
  uint64_t calls_ = 0;  // Of Next and Restore.
  Compactor compactor_;
};

// The type's own slot for `next`, which subclasses inherit. A method named
// `__next__` would be looked up and dispatched anew for each element.
PyObject* NextSlot(PyObject* self) {
  try {
    if (!nb::inst_ready(self)) throw nb::type_error("__init__ was not called");
    return nb::inst_ptr<Iterator>(self)->Next().release().ptr();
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
      .def(nb::init<const Tensor&, nb::object, bool, nb::object>(), nb::arg(),
           nb::arg().none(), nb::arg(), nb::arg().none())
      .def("_save", &Iterator::Save)
      .def("_restore", &Iterator::Restore)
      .def("_restored_seeds", &Iterator::RestoredSeeds)
      .def("_tuned_values", &Iterator::TunedValues)
      .def("_report", &Iterator::Report)
      .def("_latencies", &Iterator::Latencies);
  nb::class_<proto::Report>(module, "Report")
      .def("format", [](const proto::Report& report,
                        const std::string& format) {
        const std::string bytes = ValueOrRaise(FormatReport(report, format));
        return nb::bytes(bytes.data(), bytes.size());
      });
  module.def("count_delegated_cpu", [](int64_t nanos) {
    ThreadTimes::Current().delegated_nanos += nanos;
  });
  module.def("metadata_with_name", [](const std::string& name) {
    const std::string bytes = MetadataWithName(name);
    return nb::bytes(bytes.data(), bytes.size());
  });
}

}  // namespace headrace::python
