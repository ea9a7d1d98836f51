#include "headrace/python/bindings/module.h"

namespace headrace::python {

void BindData(nanobind::module_& module) {}

}  // namespace headrace::python
