#include "headrace/python/bindings/module.h"

namespace headrace::python {

void BindCallbacks(nanobind::module_& module) {}

}  // namespace headrace::python
