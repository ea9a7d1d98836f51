// The limits on input for Python.

#include "headrace/framework/limits.h"

#include <cstdint>
#include <string>

#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/status.h"
#include "nanobind/stl/string.h"

namespace headrace::python {

void BindLimits(nb::module_& module) {
  module.def("limits", [] {
    nb::dict limits;
    for (int i = 0; i < kNumLimits; ++i) {
      const auto limit = static_cast<Limit>(i);
      limits[ToPythonText(LimitName(limit))] = GetLimit(limit);
    }
    return limits;
  });
  module.def("set_limit", [](const std::string& name, int64_t value) {
    const Limit limit = ValueOrRaise(FindLimit(name), Phase::kTracing);
    RaiseIfError(SetLimit(limit, value), Phase::kTracing);
  });
}

}  // namespace headrace::python
