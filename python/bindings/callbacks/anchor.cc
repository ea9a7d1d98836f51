#include "headrace/python/bindings/callbacks/anchor.h"

#include <memory>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_set.h"
#include "headrace/framework/dataset.h"
#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/storable_value.h"
#include "headrace/python/bindings/callbacks/callback.h"

namespace headrace::python {
namespace {

using CallbackPtr = std::shared_ptr<const Callback>;

struct Anchor {
  PyObject header;
  CallbackPtr callback;
};

PyTypeObject* anchor_type = nullptr;

CallbackPtr& CallbackOf(PyObject* anchor) {
  return reinterpret_cast<Anchor*>(anchor)->callback;
}

int Traverse(PyObject* self, visitproc visit, void* arg) {
  Py_VISIT(Py_TYPE(self));
  return CallbackOf(self)->held().Traverse(visit, arg);
}

// Only the collector calls this. In tp_clear it would be too late: a worker
// could call a function that the collector has already taken apart.
void Finalize(PyObject* self) { CallbackOf(self)->held().Release(); }

void Deallocate(PyObject* self) {
  PyObject_GC_UnTrack(self);
  CallbackOf(self)->held().anchor = nullptr;
  std::destroy_at(&CallbackOf(self));
  PyObject_GC_Del(self);
  Py_DECREF(anchor_type);
}

nb::object AnchorOf(CallbackPtr callback) {
  PyObject*& known = callback->held().anchor;
  if (known != nullptr) return nb::borrow(known);
  // Before Python 3.12 this may run the collector, and so other threads.
  Anchor* const anchor = PyObject_GC_New(Anchor, anchor_type);
  if (anchor == nullptr) throw nb::python_error();
  if (known != nullptr) {
    PyObject_GC_Del(anchor);
    Py_DECREF(anchor_type);
    return nb::borrow(known);
  }
  known = &anchor->header;
  std::construct_at(&anchor->callback, std::move(callback));
  PyObject_GC_Track(anchor);
  return nb::steal(&anchor->header);
}

class Finder {
 public:
  // It does not recurse over datasets, which may be thousands deep.
  std::vector<CallbackPtr> Find(const Tensor& value) && {
    Add(value);
    while (!pending_.empty()) {
      const Variant next = std::move(pending_.back());
      pending_.pop_back();
      LookInto(next);
    }
    return std::move(found_);
  }

 private:
  void Add(const Tensor& value) {
    if (!IsIn(value.dtype(), kHandleTypes)) return;
    for (const Variant& each : value.flat<Variant>()) {
      // Other resources, such as tables, hold only data.
      const bool matters = value.dtype() == DataType::kVariant ||
                           dynamic_cast<const Callback*>(each.get()) != nullptr;
      if (matters && seen_.insert(each).second) pending_.push_back(each);
    }
  }

  void AddFunctionsOf(const Node& node) {
    for (const FunctionPtr& function : FunctionsIn(node.attrs())) {
      if (!seen_.insert(function).second) continue;
      for (const NodePtr& inner : function->body()) {
        if (inner->is_constant()) Add(*inner->output(0).constant);
        if (inner->function_depth() > 0) AddFunctionsOf(*inner);
      }
    }
  }

  void LookInto(const Variant& value) {
    if (auto callback = std::dynamic_pointer_cast<const Callback>(value)) {
      found_.push_back(std::move(callback));
    } else if (const auto* dataset =
                   dynamic_cast<const DatasetBase*>(value.get())) {
      // Every op that takes a callback has this trait.
      if (!dataset->Involves(kBlocking)) return;
      for (const Tensor& argument : dataset->arguments()) Add(argument);
      AddFunctionsOf(dataset->node());
    } else if (const auto* whole =
                   dynamic_cast<const StorableValue*>(value.get())) {
      for (const Tensor& part : whole->Parts()) Add(part);
    }
  }

  absl::flat_hash_set<std::shared_ptr<const void>> seen_;
  std::vector<Variant> pending_;
  std::vector<CallbackPtr> found_;
};

}  // namespace

void BindAnchors(nb::module_& module) {
  PyType_Slot slots[] = {{Py_tp_traverse, reinterpret_cast<void*>(Traverse)},
                         {Py_tp_finalize, reinterpret_cast<void*>(Finalize)},
                         {Py_tp_dealloc, reinterpret_cast<void*>(Deallocate)},
                         {0, nullptr}};
  PyType_Spec spec = {"headrace._core.Anchor", sizeof(Anchor), 0,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC |
                          Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  anchor_type = reinterpret_cast<PyTypeObject*>(PyType_FromSpec(&spec));
  if (anchor_type == nullptr) throw nb::python_error();
  module.def("anchors", [](const Tensor& value) {
    nb::list anchors;
    for (CallbackPtr& callback : Finder().Find(value)) {
      anchors.append(AnchorOf(std::move(callback)));
    }
    return anchors;
  });
}

}  // namespace headrace::python
