#include "headrace/python/bindings/callbacks/interpreter.h"

#include <atomic>
#include <chrono>
#include <exception>
#include <memory>
#include <new>
#include <string>
#include <string_view>
#include <thread>
#include <utility>

#include "absl/cleanup/cleanup.h"
#include "absl/strings/cord.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/model/stopwatch.h"
#include "headrace/framework/platform/system.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/python/bindings/gil.h"

namespace headrace::python {
namespace {

// os.fork() holds the GIL, so each of the other threads stops when it next asks
// for that: to return, or to look for a signal.
void WaitForThreadsInEngine() {
  using std::chrono::milliseconds;
  const auto deadline = std::chrono::steady_clock::now() + milliseconds(500);
  while (InEngine::AnyOtherThread() &&
         std::chrono::steady_clock::now() < deadline) {
    std::this_thread::sleep_for(milliseconds(1));
  }
}

void Release(PyObject* object) {
  ParkIfEnded([object] { Py_DECREF(object); });
}

// References that were dropped without the GIL: a stack that needs no lock, so
// that a forked child finds it usable.
struct Dropped {
  PyObject* object;
  Dropped* next;
};
std::atomic<Dropped*> dropped{nullptr};

void ReleaseDropped() {
  if (dropped.load(std::memory_order_relaxed) == nullptr) return;
  for (Dropped* rest = dropped.exchange(nullptr); rest != nullptr;) {
    const std::unique_ptr<Dropped> first(rest);
    rest = first->next;
    Release(first->object);
  }
}

// Keeps the Python state of an engine thread between calls. Making it anew
// costs microseconds, and would forget the values of each threading.local.
class KeptThreadState {
 public:
  ~KeptThreadState() {
    const Gate gate;
    if (!kept_ || !gate.open()) return;
    PyGILState_Ensure();
    PyGILState_Release(PyGILState_LOCKED);  // Undoes Keep.
    PyGILState_Release(
        PyGILState_UNLOCKED);  // The last, so it frees the state.
  }

  // Requires the GIL.
  void Keep() {
    PyGILState_Ensure();
    kept_ = true;
  }
  bool kept() const { return kept_; }

 private:
  bool kept_ = false;
};
thread_local KeptThreadState engine_thread;

// Requires an open Gate.
PyGILState_STATE TakeGil() {
  const bool is_new = PyGILState_GetThisThreadState() == nullptr;
  const PyGILState_STATE state = PyGILState_Ensure();
  if (is_new) engine_thread.Keep();
  return state;
}

absl::Status Exiting() {
  absl::Status status = absl::CancelledError("Python is exiting");
  status.SetPayload(kExitPayload, absl::Cord());
  return status;
}

absl::Status ToStatus(nb::python_error& error) {
  if (!error.matches(PyExc_Exception) && !engine_thread.kept()) {
    error.restore();
    return Interrupted();
  }
  const nb::object exception = ExceptionOf(error);
  absl::Status status = absl::UnknownError("a Python callback failed");
  try {
    const nb::object described =
        Call(nb::module_::import_("headrace.errors").attr("_describe"),
             nb::make_tuple(exception));
    const nb::bytes message(described[1]);
    status =
        absl::Status(static_cast<absl::StatusCode>(nb::cast<int>(described[0])),
                     std::string_view(message.c_str(), message.size()));
  } catch (const std::exception&) {
    // The cause still tells what happened.
  }
  auto cause = std::make_unique<std::pair<PyObject*, PythonRef>>(
      exception.ptr(), PythonRef(exception));
  const std::string_view address(reinterpret_cast<const char*>(&cause->first),
                                 sizeof(cause->first));
  status.SetPayload(
      kExceptionPayload,
      absl::MakeCordFromExternal(address, [cause = std::move(cause)] {}));
  return status;
}

absl::Status Catching(absl::FunctionRef<absl::Status()> body) {
  if (PyErr_Occurred() != nullptr) return Interrupted();
  ReleaseDropped();
  try {
    return body();
  } catch (nb::python_error& error) {
    return ToStatus(error);
  } catch (const std::bad_alloc&) {
    return absl::ResourceExhaustedError("out of memory");
  } catch (const std::exception& error) {
    return InvalidArgument(error.what());
  }
}

}  // namespace

void WatchForExit() {
  nb::module_::import_("atexit").attr("register")(
      nb::cpp_function(&Gate::Close));
  AroundForks(WaitForThreadsInEngine, [] {
    Gate::ForgetOtherThreads();
    InEngine::ForgetOtherThreads();
  });
}

absl::Status RunInPython(absl::FunctionRef<absl::Status()> body) {
  model::CallbackScope scope;
  const InEngine in_engine(false);
  PyGILState_STATE state;
  {
    const Gate gate;
    if (!gate.open()) return Exiting();
    state = TakeGil();
  }
  scope.Locked();
  const absl::Cleanup release = [state] { PyGILState_Release(state); };
  return Catching(body);
}

absl::Status ComputeInPython(absl::FunctionRef<absl::Status()> body) {
  const Gate gate;
  if (!gate.open()) return Exiting();
  const InEngine in_engine(false);
  const PyGILState_STATE state = TakeGil();
  const absl::Cleanup release = [state] { PyGILState_Release(state); };
  return Catching(body);
}

nb::object Call(nb::handle function, nb::handle arguments) {
  PyObject* result = nullptr;
  ParkIfEnded([&] {
    result = PyObject_Call(function.ptr(), arguments.ptr(), nullptr);
  });
  if (result == nullptr) throw nb::python_error();
  return nb::steal(result);
}

nb::object NextItem(nb::handle iterator) {
  PyObject* item = nullptr;
  ParkIfEnded([&] { item = PyIter_Next(iterator.ptr()); });
  if (item == nullptr && PyErr_Occurred() != nullptr) throw nb::python_error();
  return nb::steal(item);
}

PythonRef::~PythonRef() {
  // During the exit, whatever is left may as well leak.
  if (object_ == nullptr || Gate::closed()) return;
  if (PyGILState_Check() != 0) {
    Release(object_);
    return;
  }
  const Gate gate;
  if (!gate.open()) return;
  Dropped* next = dropped.load();
  auto* entry = new (std::nothrow) Dropped{object_, next};
  if (entry == nullptr) return;
  while (!dropped.compare_exchange_weak(next, entry)) entry->next = next;
  if (next != nullptr) return;
  Py_AddPendingCall(
      [](void*) {
        ReleaseDropped();
        return 0;
      },
      nullptr);
}

}  // namespace headrace::python
