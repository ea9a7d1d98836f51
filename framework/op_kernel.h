// What a kernel sees while it runs.

#ifndef HEADRACE_FRAMEWORK_OP_KERNEL_H_
#define HEADRACE_FRAMEWORK_OP_KERNEL_H_

#include <cstddef>
#include <cstdint>
#include <limits>
#include <memory>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/inlined_vector.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/cancellation.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/node.h"
#include "headrace/framework/origin.h"
#include "headrace/framework/random.h"

namespace headrace {

class IteratorContext;

// Is told of each op of a call, and of those in the functions that they call.
class OpTimer {
 public:
  virtual void Begin() = 0;
  virtual void End(std::string_view title) = 0;

 protected:
  ~OpTimer() = default;
};

// The circumstances of one function call.
struct CallContext {
  absl::Status CheckCancelled() const {
    return cancellation == nullptr ? absl::OkStatus() : cancellation->Check();
  }

  // Already includes the element's position.
  RandomState random;
  // Each of these may be null, as in an eager call.
  const Cancellation* cancellation = nullptr;
  // The element's origin. A kernel that reads a whole file sets it.
  Origin* origin = nullptr;
  // The calling stage, for kernels that iterate over a dataset.
  const IteratorContext* stage = nullptr;
  OpTimer* timer = nullptr;
  // A larger output is an error. Constant folding lowers this.
  size_t max_output_bytes = std::numeric_limits<size_t>::max();
};

// State that a kernel keeps from call to call. See KernelContext::scratch.
class KernelScratch {
 public:
  virtual ~KernelScratch() = default;
};

// A kernel reads its inputs and sets every output. Their dtypes are those of
// the node, and have been checked. Their shapes and values come from users, so
// the kernel checks them itself or through InferShapes.
class KernelContext {
 public:
  // Where the tensors of one node live during a call.
  struct Binding {
    const Node* node = nullptr;
    absl::Span<const Tensor* const> inputs;
    absl::Span<Tensor* const> outputs;
    // Bit i is set if input i is not needed after this kernel.
    uint64_t expiring = 0;
    // If not null, memory that output 0 should use when dtype and size match.
    const Tensor* destination = nullptr;
    std::unique_ptr<KernelScratch> scratch;
  };

  KernelContext(Binding& binding, const CallContext& call)
      : binding_(binding), call_(call) {}

  const Node& node() const { return *binding_.node; }
  // Searches by name. A hot kernel reads its attributes once, in its factory.
  const AttrValue& attr(std::string_view name) const {
    return node().attr(name);
  }
  const CallContext& call() const { return call_; }

  int num_inputs() const { return static_cast<int>(binding_.inputs.size()); }
  int num_outputs() const { return static_cast<int>(binding_.outputs.size()); }
  const Tensor& input(int index) const { return *binding_.inputs[index]; }
  absl::Span<const Tensor* const> inputs() const { return binding_.inputs; }

  // The value of an input that must have exactly one element.
  template <typename T>
  absl::StatusOr<T> ScalarInput(int index) const {
    if (input(index).size() != 1) return NotScalar(index);
    return input(index).scalar<T>();
  }
  // The same for an int32 or int64 input.
  absl::StatusOr<int64_t> IntInput(int index) const;

  // Runs the op's shape function on the actual inputs, with all its checks. It
  // costs a fraction of a microsecond, which matters only to scalar kernels.
  using Shapes = absl::InlinedVector<TensorShape, 2>;
  absl::StatusOr<Shapes> InferShapes() const;

  // Makes output `index`, of the node's dtype, for the kernel to fill. Numbers
  // are uninitialized. The memory may be a row of the batch being assembled.
  absl::StatusOr<Tensor*> Allocate(int index, TensorShape shape);
  template <typename T>
  absl::StatusOr<absl::Span<T>> Allocate(int index, TensorShape shape) {
    HR_ASSIGN_OR_RETURN(Tensor * output, Allocate(index, std::move(shape)));
    return output->mutable_flat<T>();
  }
  // Allocates every output at the shape that InferShapes gives, and returns
  // the first.
  absl::StatusOr<Tensor*> AllocateInferred();
  // Like Allocate(0, shape), but may share the memory of an input of the same
  // dtype and size that is no longer needed. The kernel must then read each
  // input element before it writes the same element of the output.
  absl::StatusOr<Tensor*> AllocateInPlace(TensorShape shape);

  Tensor& output(int index) { return *binding_.outputs[index]; }
  void set_output(int index, Tensor value) { output(index) = std::move(value); }

  // The draws of an op with the kRandom trait, for this element. The first
  // form takes the seeds from the attributes `seed` and `seed2`, and the
  // DrawKind from the op's name.
  RandomStream Random() const;
  RandomStream Random(Seeds seeds, uint64_t kind = 0) const;

  // An object that lasts across calls of this node by one caller, such as a
  // decoder or a nested function's frame. No other thread uses it meanwhile.
  template <typename T, typename... Args>
  T& scratch(Args&&... args) {
    if (binding_.scratch == nullptr) {
      binding_.scratch = std::make_unique<T>(std::forward<Args>(args)...);
    }
    return static_cast<T&>(*binding_.scratch);
  }

 private:
  absl::Status NotScalar(int index) const;

  Binding& binding_;
  const CallContext& call_;
};

// The attribute that tells apart the unseeded random ops, the call sites and
// the datasets of one function. Function::Create assigns it.
inline constexpr std::string_view kSiteAttr = "_site";
uint64_t SiteOf(const Node& node);

absl::StatusOr<Kernel> MakeKernel(const Node& node);

// Runs one node once. This is what an eager call does.
absl::StatusOr<std::vector<Tensor>> RunKernel(const Node& node,
                                              absl::Span<const Tensor> inputs,
                                              const CallContext& call);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_OP_KERNEL_H_
