// How Python's collector sees through a pipeline.
//
// Any number of graphs, datasets and iterators share a Callback, but the
// collector must be told of each reference just once. So a callback has one
// anchor, a Python object that answers for what it holds, and each Python
// object that can reach the callback through C++ holds the anchor. When the
// collector finds the anchor unreachable, the callback lets go of everything.

#ifndef HEADRACE_PYTHON_BINDINGS_CALLBACKS_ANCHOR_H_
#define HEADRACE_PYTHON_BINDINGS_CALLBACKS_ANCHOR_H_

#include "nanobind/nanobind.h"

namespace headrace::python {

// Defines `anchors`, which _core.pyi documents.
void BindAnchors(nanobind::module_& module);

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_CALLBACKS_ANCHOR_H_
