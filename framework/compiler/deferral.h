// A picture that is resized, padded or joined only to be cropped is computed
// only within the crop. Each such op runs in its place and checks its inputs,
// so errors stay where they were, but it yields a placeholder that has just a
// shape. The crop then asks the placeholder for its part.

#ifndef HEADRACE_FRAMEWORK_COMPILER_DEFERRAL_H_
#define HEADRACE_FRAMEWORK_COMPILER_DEFERRAL_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/functional/function_ref.h"
#include "absl/status/statusor.h"
#include "headrace/framework/node.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/tensor.h"

namespace headrace {

// A block of a tensor.
struct Box {
  static Box Whole(const TensorShape& shape) {
    return {TensorShape::Dims(shape.rank(), 0), shape};
  }

  TensorShape::Dims begin;
  TensorShape shape;
};

// Sets output 0 to a part of what the op would give, with the same bits. The
// part is not empty, nor is an input that may be deferred.
using PartKernel = std::function<absl::Status(KernelContext&, const Box&)>;

struct DeferralRule {
  enum class Role {
    kMeasures,  // Reads only the shapes of its inputs.
    kCrops,     // Has the part that it needs of them computed.
    kPassesOn,  // May be deferred if one of its inputs is.
    kSaves,     // Is worth deferring by itself.
  };

  Role role;
  int inputs = 1;  // How many of the first ones may be deferred.
  // For the last two roles. The op's shape function must make all its checks of
  // inputs that are neither empty nor huge.
  PartKernel part = nullptr;
};

// As for ops, registration happens before any pipeline runs.
using DeferralFinder = std::function<std::optional<DeferralRule>(const Node&)>;
bool RegisterDeferral(std::string_view op, DeferralFinder find);

// What a placeholder stands for.
class Deferred {
 public:
  // Null unless `value` is a placeholder, whose elements must not be read.
  static const Deferred* Of(const Tensor& value);

  // `node` and `part` must outlive it.
  Deferred(const Node& node, const PartKernel& part, std::vector<Tensor> inputs)
      : node_(node), part_(part), inputs_(std::move(inputs)) {}

  absl::StatusOr<Tensor> Part(const Box& box, const CallContext& call) const;

 private:
  const Node& node_;
  const PartKernel& part_;
  const std::vector<Tensor> inputs_;
};

// Which of `nodes` are deferred. The arguments are as for FuseLoops.
absl::flat_hash_map<const Node*, DeferralRule> FindDeferrals(
    absl::Span<const Node* const> nodes, absl::Span<const Output> results,
    absl::FunctionRef<const Node*(const Output&)> producer);

// The kernel of such a node, given its own.
Kernel DeferringKernel(Kernel whole, DeferralRule rule);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_DEFERRAL_H_
