// The parts of the extension module `headrace._core`. headrace/_core.pyi
// documents what they define.

#ifndef HEADRACE_PYTHON_BINDINGS_MODULE_H_
#define HEADRACE_PYTHON_BINDINGS_MODULE_H_

#include "nanobind/nanobind.h"

namespace headrace::python {

void BindGraph(nanobind::module_& module);
void BindData(nanobind::module_& module);
void BindRewriting(nanobind::module_& module);
void BindSharding(nanobind::module_& module);
void BindCallbacks(nanobind::module_& module);
void BindInterchange(nanobind::module_& module);
void BindFiles(nanobind::module_& module);
void BindRemoteFiles(nanobind::module_& module);
void BindLimits(nanobind::module_& module);

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_MODULE_H_
