#include "headrace/python/bindings/module.h"

#include "headrace/python/bindings/numpy.h"

NB_MODULE(_core, module) {
  // Tensors that a program's globals hold at exit are no leak.
  nanobind::set_leak_warnings(false);
  headrace::python::ImportNumpy();
  headrace::python::BindGraph(module);
  headrace::python::BindData(module);
  headrace::python::BindRewriting(module);
  headrace::python::BindSharding(module);
  headrace::python::BindCallbacks(module);
  headrace::python::BindInterchange(module);
  headrace::python::BindFiles(module);
  headrace::python::BindRemoteFiles(module);
  headrace::python::BindLimits(module);
}
