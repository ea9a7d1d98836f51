// What the registry knows about an op.

#ifndef HEADRACE_FRAMEWORK_OP_DEF_H_
#define HEADRACE_FRAMEWORK_OP_DEF_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <vector>

#include "absl/functional/any_invocable.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/attr_value.h"
#include "headrace/framework/types.h"

namespace headrace {

class InferenceContext;
class KernelContext;
class Node;

namespace batching {
class RunBuilder;
struct RunValue;
}  // namespace batching

// Passes, the compiler and the tuner ask for these, and never match names. Each
// allows something, so an op that declares none is treated with caution.
using OpTraits = uint64_t;
enum OpTrait : OpTraits {
  // Has an effect besides its outputs. It runs even if they are unused, in
  // program order, and is never folded, merged or run for a skipped element.
  kSideEffect = 1 << 0,
  // Its outputs depend on something outside the graph, such as a file.
  kExternal = 1 << 1,
  // Draws from its context's RandomState. Never folded or merged.
  kRandom = 1 << 2,
  // May wait for something other than the CPU, for an unbounded time.
  kBlocking = 1 << 3,
  // Each output element depends only on the same element of the broadcast
  // inputs.
  kElementwise = 1 << 4,
  // Output 0 has the elements of input 0 in the same order.
  kKeepsElements = 1 << 5,
  // Cannot fail on any inputs that have the static shapes of its node.
  kInfallible = 1 << 6,
  // Exists to fail, like an assertion. It runs even if its outputs are unused,
  // but has no other effect, so it may run in parallel or be run again.
  kCheck = 1 << 7,

  // Makes a dataset, from datasets among its inputs if it is no source.
  kDataset = 1 << 8,
  // Works ahead of its consumer on other threads.
  kAsync = 1 << 9,
  // A dataset that reads the files that its first input names.
  kReader = 1 << 10,
  // Result i of this dataset, element or error, comes from result i of its
  // input, so it has the same cardinality.
  kOneToOne = 1 << 11,
  // Yields its input's elements unchanged, in order and without omission. It
  // is there to buffer, check, measure or configure.
  kPassThrough = 1 << 12,
  // Yields what its function `f` makes of each element.
  kMaps = 1 << 13,
  // Picks, orders, repeats or groups its inputs' elements without copying them.
  kRearranges = 1 << 14,
  // Yields the elements of the datasets that its function `f` makes.
  kInterleaves = 1 << 15,
  // Goes on until its inputs have ended.
  kReadsToEnd = 1 << 16,
  // Reads its input as often as its argument `count` says.
  kRepeats = 1 << 17,
  // Keeps its input's results, which its argument `cache` holds or identifies.
  kCaches = 1 << 18,
  // Yields its input's elements in a random order.
  kShuffles = 1 << 19,
  // What it makes of an element depends on that element's neighbours.
  kGroups = 1 << 20,
  // Stacks as many neighbours as its argument `batch_size` says. If it has the
  // argument `drop_remainder`, that decides about the last ones.
  kBatches = 1 << 21,
  // Yields its inputs' results side by side, until one of them ends.
  kZips = 1 << 22,
  // Takes each result from one of its inputs. If it has the attribute
  // `stop_on_empty_dataset`, it ends with the first of them to end.
  kMixes = 1 << 23,
  // Keeps part `index` of `num_shards`, for one of that many hosts.
  kShards = 1 << 24,
  // Drops its input's errors.
  kHidesErrors = 1 << 25,
  // Holds finished results for its consumer.
  kBuffers = 1 << 26,
  // Its runs on the parts of its inputs yield, together, the examples of one
  // run on the whole, though in other orders and batches. So a pipeline may be
  // divided before it.
  kSeparable = 1 << 27,
  // Picks and orders its one input's elements by their positions alone. So a
  // map may as well follow it as precede it.
  kByPosition = 1 << 28,
  // Makes any number of elements of each one of its input.
  kSplits = 1 << 29,

  // A stateless random op: its outputs are draws that its inputs decide.
  kDrawsFromSeed = 1 << 30,
  // Its side effect is one that no op can observe, such as printing.
  kWriteOnly = 1U << 31,

  // A dataset whose iterator has a NextRun that is faster than gathering.
  kMakesRuns = OpTraits{1} << 32,
  // One for which that holds if it does for all of its inputs.
  kPassesRuns = OpTraits{1} << 33,

  // It kMixes, and its first input is no data, but says which to read next.
  kHasSelector = OpTraits{1} << 34,
  // It kGroups only to fill its results, which hold the examples of its input.
  kPacks = OpTraits{1} << 35,

  // Each call has a fixed cost far above a small op's, so a function with it
  // always gains from runs.
  kCostlyCalls = OpTraits{1} << 36,
  // Takes far longer than copying its output, as a decoder does, so its results
  // may be worth keeping.
  kWorthCaching = OpTraits{1} << 37,
};

// The traits that a function has from its nodes, and a node from its functions.
inline constexpr OpTraits kInheritedTraits =
    kSideEffect | kExternal | kRandom | kBlocking | kCheck;

// Computes a node's outputs. One kernel serves many threads at once.
using Kernel = absl::AnyInvocable<absl::Status(KernelContext&) const>;
// Does the work that depends only on the node's attributes and static inputs.
using KernelFactory =
    absl::AnyInvocable<absl::StatusOr<Kernel>(const Node&) const>;
using ShapeFunction = absl::AnyInvocable<absl::Status(InferenceContext&) const>;
// See batching/rules.h.
using BatchingRule = std::vector<batching::RunValue> (*)(
    const Node&, absl::Span<const batching::RunValue>, batching::RunBuilder&);

// One named input or output, which stands for one tensor or for a list.
struct ArgDef {
  std::string name;
  // Exactly one of these three gives the dtype.
  DataType type = DataType::kInvalid;
  std::string type_attr;
  std::string type_list_attr;
  // If not empty, the argument is this many tensors of that dtype.
  std::string number_attr;

  bool is_list() const {
    return !type_list_attr.empty() || !number_attr.empty();
  }
};

struct AttrDef {
  std::string name;
  AttrKind kind = AttrKind::kInt;  // Of the items, if it is a list.
  bool is_list = false;
  std::optional<AttrValue> default_value;
  TypeSet allowed_types = kAllTypes;
  std::vector<std::string> allowed_strings;  // Empty allows any.
  // Such an attribute may be left out, and shape inference stands in for it.
  bool optional = false;
};

struct OpDef {
  const AttrDef* FindAttr(std::string_view attr_name) const;
  bool Is(OpTraits wanted) const { return (traits & wanted) != 0; }

  std::string name;
  std::vector<ArgDef> inputs;
  std::vector<ArgDef> outputs;
  std::vector<AttrDef> attrs;
  OpTraits traits = 0;
  // Of a kAsync dataset: the op that yields the same on its consumer's thread.
  std::string sequential_op;
  // Of a dataset that draws from its arguments `seed` and `seed2`: the bool
  // attribute that says whether each pass draws anew. Without one, none does.
  std::string anew_attr;
  ShapeFunction shape_function;  // If null, the shapes are unknown.
  KernelFactory kernel_factory;  // If null, the op cannot run.
  // If null, a vectorized function runs the op for each element, unless it is
  // kElementwise.
  BatchingRule batching_rule = nullptr;
};

// Reads a signature such as
//
//   "Concat(values: N*T, axis: Tidx, extra: [Textra]) -> (output: T)"
//
// An argument's type is a dtype's name, a type attribute (T), a count and a
// type (N*T), or a list-of-types attribute in brackets. Those attributes are
// declared by being named, and are inferred from a node's inputs.
absl::Status ParseSignature(std::string_view signature, OpDef& op);

// Declares an attribute, or refines one that the signature named:
//
//   "axis: int = 0"                 "sizes: list(int) = [1, 2]"
//   "mode: {'a', 'b'} = 'a'"        "T: {float32, index} = float32"
//   "T: real"                       "shapes: list(shape)?"
//
// The kinds are int, float, bool, string, type, shape, tensor and func. Besides
// dtypes, a type may be limited to the sets index, signed, unsigned, integer,
// floating, complex, real, number and plain (see types.h). A final `?` makes
// the attribute optional.
absl::Status ParseAttr(std::string_view declaration, OpDef& op);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_OP_DEF_H_
