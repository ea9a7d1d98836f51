#include "headrace/python/bindings/module.h"

namespace headrace::python {

void BindFiles(nanobind::module_& module) {}

}  // namespace headrace::python
