#include "headrace/python/bindings/gil.h"

#include <chrono>
#include <thread>

namespace headrace::python {

bool Gate::open() const {
  return !closed_ || (is_exiting_thread_ && Py_IsInitialized() != 0);
}

void Gate::Close() {
  is_exiting_thread_ = true;
  closed_ = true;
  const ReleasedGil released;
  while (passing_ > 0)
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
}

bool WithoutGil::SignalHandlerRaised() {
  const InEngine in_engine(false);
  PyGILState_STATE state;
  {
    const Gate gate;
    if (!gate.open()) return false;
    state = PyGILState_Ensure();
  }
  bool raised = false;
  ParkIfEnded([&] {
    raised = PyErr_Occurred() != nullptr || PyErr_CheckSignals() != 0;
  });
  PyGILState_Release(state);
  return raised;
}

}  // namespace headrace::python
