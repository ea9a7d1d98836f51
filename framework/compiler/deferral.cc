#include "headrace/framework/compiler/deferral.h"

#include <algorithm>
#include <memory>
#include <string>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_set.h"
#include "headrace/framework/titles.h"

namespace headrace {
namespace {

using Role = DeferralRule::Role;

// Smaller tensors gain nothing, and larger ones may be beyond a kernel's
// limits.
constexpr int64_t kMinDeferredSize = 4096;
constexpr int64_t kMaxDeferredSize = int64_t{1} << 30;

// A placeholder's elements seem to lie here.
alignas(64) constexpr char kNowhere[1] = {};

absl::flat_hash_map<std::string, DeferralFinder>& Finders() {
  static absl::NoDestructor<absl::flat_hash_map<std::string, DeferralFinder>>
      map;
  return *map;
}

template <typename Run>
absl::StatusOr<Tensor> RunOn(const Node& node, absl::Span<const Tensor> inputs,
                             const CallContext& call, const Run& run) {
  absl::InlinedVector<const Tensor*, 4> pointers;
  for (const Tensor& input : inputs) pointers.push_back(&input);
  Tensor result;
  Tensor* const outputs[] = {&result};
  KernelContext::Binding binding = {&node, pointers, outputs};
  KernelContext ctx(binding, call);
  HR_RETURN_IF_ERROR(run(ctx));
  return result;
}

absl::Status RunWhole(const Kernel& whole, KernelContext& ctx) {
  std::vector<Tensor> inputs;
  for (const Tensor* input : ctx.inputs()) {
    inputs.push_back(*input);
    if (const Deferred* deferred = Deferred::Of(*input)) {
      HR_ASSIGN_OR_RETURN(
          inputs.back(),
          deferred->Part(Box::Whole(input->shape()), ctx.call()));
    }
  }
  HR_ASSIGN_OR_RETURN(ctx.output(0),
                      RunOn(ctx.node(), inputs, ctx.call(), whole));
  return absl::OkStatus();
}

}  // namespace

bool RegisterDeferral(std::string_view op, DeferralFinder find) {
  return Finders().emplace(op, std::move(find)).second;
}

const Deferred* Deferred::Of(const Tensor& value) {
  if (value.data() != kNowhere) return nullptr;
  return static_cast<const Deferred*>(value.buffer()->owner());
}

absl::StatusOr<Tensor> Deferred::Part(const Box& box,
                                      const CallContext& call) const {
  // Reports give its time to the op that does the work.
  if (call.timer != nullptr) call.timer->Begin();
  absl::StatusOr<Tensor> part =
      RunOn(node_, inputs_, call,
            [&](KernelContext& ctx) { return part_(ctx, box); });
  if (call.timer != nullptr) call.timer->End(OpsTitle({&node_}));
  return part;
}

absl::flat_hash_map<const Node*, DeferralRule> FindDeferrals(
    absl::Span<const Node* const> nodes, absl::Span<const Output> results,
    absl::FunctionRef<const Node*(const Output&)> producer) {
  absl::flat_hash_map<const Node*, DeferralRule> deferred;
  absl::flat_hash_set<const Node*> needed_whole;
  absl::flat_hash_map<const Node*, int> parts_asked;
  for (const Output& result : results) needed_whole.insert(producer(result));
  for (auto at = nodes.rbegin(); at != nodes.rend(); ++at) {
    const Node& node = **at;
    const auto find = Finders().find(node.op().name);
    std::optional<DeferralRule> rule =
        find == Finders().end() ? std::nullopt : find->second(node);
    if (rule && rule->part != nullptr) {
      if (needed_whole.contains(&node) || parts_asked[&node] != 1 ||
          node.output(0).spec.shape.rank() < 2 ||
          !IsIn(node.output(0).spec.dtype, kPlainTypes)) {
        rule.reset();
      } else {
        deferred.emplace(&node, *rule);
      }
    }
    for (int i = 0; i < std::ssize(node.inputs()); ++i) {
      if (!rule || i >= rule->inputs) {
        needed_whole.insert(producer(node.input(i)));
      } else if (rule->role != Role::kMeasures) {
        ++parts_asked[producer(node.input(i))];
      }
    }
  }
  for (const Node* node : nodes) {
    const auto own = deferred.find(node);
    if (own != deferred.end() && own->second.role != Role::kSaves &&
        std::ranges::none_of(node->inputs(), [&](const Output& input) {
          return deferred.contains(producer(input));
        })) {
      deferred.erase(own);
    }
  }
  return deferred;
}

Kernel DeferringKernel(Kernel whole, DeferralRule rule) {
  return [whole = std::move(whole),
          rule = std::move(rule)](KernelContext& ctx) -> absl::Status {
    HR_ASSIGN_OR_RETURN(KernelContext::Shapes shapes, ctx.InferShapes());
    const int64_t size = shapes[0].num_elements();
    if (size < kMinDeferredSize || size > kMaxDeferredSize ||
        shapes[0].rank() < 2 ||
        std::ranges::any_of(ctx.inputs(), [](const Tensor* input) {
          return input->size() == 0 || input->size() > kMaxDeferredSize;
        })) {
      return RunWhole(whole, ctx);
    }
    std::vector<Tensor> inputs;
    for (const Tensor* input : ctx.inputs()) inputs.push_back(*input);
    HR_ASSIGN_OR_RETURN(
        ctx.output(0),
        Tensor::Borrow(ctx.node().output(0).spec.dtype, std::move(shapes[0]),
                       kNowhere,
                       std::make_shared<Deferred>(ctx.node(), rule.part,
                                                  std::move(inputs))));
    return absl::OkStatus();
  };
}

}  // namespace headrace
