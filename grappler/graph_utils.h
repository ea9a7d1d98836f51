// Reading and making nodes by the names of their arguments.

#ifndef HEADRACE_GRAPPLER_GRAPH_UTILS_H_
#define HEADRACE_GRAPPLER_GRAPH_UTILS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/node.h"
#include "headrace/framework/random.h"

namespace headrace::grappler {

// The ops that passes make, or whose very meaning a rewrite rests on. To
// recognise a class of ops, use traits.
namespace ops {
inline constexpr std::string_view kBatch = "BatchDatasetV2";
inline constexpr std::string_view kFilter = "FilterDataset";
inline constexpr std::string_view kFlatMap = "FlatMapDataset";
inline constexpr std::string_view kGlobalShard = "_GlobalShardDataset";
inline constexpr std::string_view kGlobalShuffle = "GlobalShuffleDataset";
inline constexpr std::string_view kIdentity = "Identity";
inline constexpr std::string_view kInterleave = "InterleaveDataset";
inline constexpr std::string_view kMap = "MapDataset";
inline constexpr std::string_view kMapAndBatch = "MapAndBatchDataset";
inline constexpr std::string_view kModel = "ModelDataset";
inline constexpr std::string_view kOptions = "OptionsDataset";
inline constexpr std::string_view kPaddedBatch = "PaddedBatchDatasetV2";
inline constexpr std::string_view kParallelBatch = "ParallelBatchDataset";
inline constexpr std::string_view kParallelFilter = "ParallelFilterDataset";
inline constexpr std::string_view kParallelMap = "ParallelMapDatasetV2";
inline constexpr std::string_view kParseExample = "ParseExampleV2";
inline constexpr std::string_view kParseUsedFeatures = "_ParseUsedFeatures";
inline constexpr std::string_view kPrefetch = "PrefetchDataset";
inline constexpr std::string_view kRepeat = "RepeatDataset";
inline constexpr std::string_view kShard = "ShardDataset";
inline constexpr std::string_view kShuffle = "ShuffleDatasetV3";
inline constexpr std::string_view kSkip = "SkipDataset";
inline constexpr std::string_view kTake = "TakeDataset";
inline constexpr std::string_view kVectorizedMap = "_VectorizedMapDataset";
inline constexpr std::string_view kIntraOpLimit =
    "MaxIntraOpParallelismDataset";
inline constexpr std::string_view kPrivatePool = "PrivateThreadPoolDataset";
}  // namespace ops

inline bool IsOp(const Node& node, std::string_view op) {
  return node.op().name == op;
}

// The inputs of one named argument; none if the op lacks it.
absl::Span<const Output> Argument(const Node& node, std::string_view name);
// The value of an int64 scalar argument, if it is known.
std::optional<int64_t> ConstantArgument(const Node& node,
                                        std::string_view name);
bool HasCaptures(const Node& node);
// The inputs that are the datasets a dataset op reads.
std::vector<Output> InputDatasets(const Node& node);

// Whether the node allows its results to come out of order.
bool IsUnordered(const Node& node);

// The same node with one attribute changed.
absl::StatusOr<Output> WithAttr(const Node& node, std::string_view name,
                                AttrValue value);

// The same kRandom node with other seeds, whether those are its attributes or
// its arguments.
absl::StatusOr<Output> WithSeeds(const Node& node, Seeds seeds);

// `input | prefetch(AUTOTUNE)`.
absl::StatusOr<Output> AutoPrefetch(const Output& input);

//   NodeBuilder(ops::kParallelMap).Like(map).Set("num_parallel_calls",
//   4).Build()
//
// Later calls override earlier ones. A list argument that is not set is empty.
class NodeBuilder {
 public:
  explicit NodeBuilder(std::string_view op);

  // Takes the arguments and attributes that the op has in common with `node`,
  // and its location, name and random keys.
  NodeBuilder& Like(const Node& node);
  NodeBuilder& Set(std::string_view argument, Output value);
  NodeBuilder& Set(std::string_view argument, int64_t value);
  NodeBuilder& SetList(std::string_view argument,
                       absl::Span<const Output> values);
  NodeBuilder& Attr(std::string_view name, AttrValue value);
  // Joins the titles of these stages, and any names that users gave them.
  NodeBuilder& NameAfter(absl::Span<const Node* const> stages);
  // Makes the node draw the random numbers that `node` did.
  NodeBuilder& DrawLike(const Node& node);

  absl::StatusOr<Output> Build() const;

 private:
  absl::StatusOr<const OpDef*> op_;
  absl::flat_hash_map<std::string, std::vector<Output>> arguments_;
  AttrMap attrs_;
  std::string location_;
};

}  // namespace headrace::grappler

#endif  // HEADRACE_GRAPPLER_GRAPH_UTILS_H_
