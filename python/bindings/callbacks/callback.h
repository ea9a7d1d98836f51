#ifndef HEADRACE_PYTHON_BINDINGS_CALLBACKS_CALLBACK_H_
#define HEADRACE_PYTHON_BINDINGS_CALLBACKS_CALLBACK_H_

#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/tensor.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/python/bindings/callbacks/interpreter.h"

namespace headrace::python {

// A Python function as a value of the graph. See `callback` in _core.pyi.
class Callback final : public VariantValue, public UserCode {
 public:
  // Requires the GIL.
  Callback(nb::object function, nb::object identity, bool takes_numpy);

  // The callback in a scalar resource tensor, which must outlive the result.
  static absl::StatusOr<const Callback*> FromTensor(const Tensor& tensor);

  std::string_view type_name() const override { return "Python callback"; }
  std::optional<std::string> Identity() const override;
  const std::vector<Part>& parts() const override { return parts_; }
  const std::string& doubt() const override { return doubt_; }
  std::optional<std::string> IdentityOfFormat1() const override;

  // What it was made from. Requires the GIL.
  nb::tuple Arguments() const;

  // The Python objects that it holds, which the GIL guards. See anchor.h.
  struct Held {
    // As a type's tp_traverse.
    int Traverse(visitproc visit, void* arg) const;
    // Lets go of them all. Calls fail from then on.
    void Release();

    PythonRef function;
    PythonRef identity;
    // What calls have returned and iterators keep, by the iterator.
    absl::flat_hash_map<const void*, PythonRef> generators = {};
    PyObject* anchor = nullptr;  // Not owned.
  };
  Held& held() const { return held_; }
  // Throws if the collector has released it. Requires the GIL.
  void CheckHeld() const;

  // Only within RunInPython.
  nb::object Invoke(absl::Span<const Tensor* const> arguments) const;

 private:
  std::vector<Part> parts_;
  std::string doubt_;
  mutable Held held_;
  bool takes_numpy_;
};

// Checks that what a callback made is a list of `count` results.
absl::Status CheckResultCount(nb::handle results, size_t count);

// Result `index` of that list: a copy of an array, or a share of a tensor. Only
// within RunInPython.
absl::StatusOr<Tensor> TakeResult(nb::handle results, size_t index,
                                  DataType dtype);

}  // namespace headrace::python

#endif  // HEADRACE_PYTHON_BINDINGS_CALLBACKS_CALLBACK_H_
