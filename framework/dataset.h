// Datasets: immutable descriptions from which iterators are made.

#ifndef HEADRACE_FRAMEWORK_DATASET_H_
#define HEADRACE_FRAMEWORK_DATASET_H_

#include <cstdint>
#include <memory>
#include <mutex>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "absl/types/span.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/lineage.h"
#include "headrace/framework/node.h"

namespace headrace {

class DatasetBase;
class IteratorBase;
class KernelContext;
class RandomAccess;
struct RandomAccessOptions;
using DatasetPtr = std::shared_ptr<const DatasetBase>;

inline constexpr int64_t kInfiniteCardinality = -1;
inline constexpr int64_t kUnknownCardinality = -2;
// As a parallelism or a buffer size: let the tuner choose.
inline constexpr int64_t kAutoTune = -1;

// A dataset is a node of the graph together with the values of its inputs. So
// it can be turned back into a graph, printed or fingerprinted without any help
// from its op (see dataset_graph.h). Thread-safe.
//
// An op derives from this class and registers with DatasetOp (dataset_op.h).
class DatasetBase : public HasElementSpec {
 public:
  DatasetBase(const DatasetBase&) = delete;
  DatasetBase& operator=(const DatasetBase&) = delete;
  ~DatasetBase() override;

  // The dataset in a scalar variant tensor.
  static absl::StatusOr<DatasetPtr> FromTensor(const Tensor& tensor);
  static Tensor ToTensor(DatasetPtr dataset);

  // Completes `dataset` from a kernel's inputs, and makes it the output.
  static absl::Status Build(std::shared_ptr<DatasetBase> dataset,
                            KernelContext& ctx);

  std::string_view type_name() const final { return "dataset"; }
  const std::shared_ptr<const ElementSpec>& element_spec() const final {
    return node_->output(0).spec.element;
  }

  const Node& node() const { return *node_; }
  const AttrValue& attr(std::string_view name) const {
    return node_->attr(name);
  }
  // The values of all the node's inputs, and those of one named argument.
  absl::Span<const Tensor> arguments() const { return arguments_; }
  absl::Span<const Tensor> arguments(std::string_view name) const;
  // The datasets among them, in order.
  absl::Span<const DatasetPtr> inputs() const { return inputs_; }
  const DatasetBase& input() const { return *inputs_[0]; }

  // The number of elements if none fails, or one of the constants above.
  int64_t cardinality() const { return cardinality_; }
  // Whether this dataset, or any that it reads or holds, has one of `wanted`,
  // which are among kInheritedTraits.
  bool Involves(OpTraits wanted) const { return (traits_ & wanted) != 0; }
  // Whether its iterator moves runs faster than single elements.
  bool yields_runs() const { return yields_runs_; }

  // Whether it yields just what its first input does, as take(-1) does. It
  // then gets no iterator of its own.
  virtual bool IsNoOp() const { return false; }
  // Use IteratorBase::Create, which calls this.
  virtual std::unique_ptr<IteratorBase> NewIterator() const = 0;
  // Use OpenRandomAccess (random_access.h), which calls this. By default only
  // an op that passes its input through supports it.
  virtual absl::StatusOr<std::unique_ptr<const RandomAccess>> NewRandomAccess(
      const RandomAccessOptions& options) const;

  virtual Lineage& lineage() const { return *shared_lineage(); }
  // Where all the pipelines that read this very dataset may keep its results.
  // The first caller makes it, and it lives as long as the dataset.
  const Variant& Shelf(Variant (*make)()) const {
    std::call_once(shelf_once_, [&] { shelf_ = make(); });
    return shelf_;
  }

  // Whether it keeps its input's results in memory, for every later iterator.
  virtual bool IsMemoryCache() const { return false; }

  // Whether its draws must be those that a pipeline gives it, also within a
  // function. See ValueToFunctionGraph.
  virtual bool NeedsKeys() const { return false; }

  // This stage on other arguments. The two have one lineage, so what a
  // checkpoint brings to one holds for the other too.
  absl::StatusOr<DatasetPtr> WithArguments(std::vector<Tensor> values) const;
  // The same, with only the first arguments replaced, which are datasets.
  absl::StatusOr<DatasetPtr> WithInputs(
      absl::Span<const DatasetPtr> inputs) const;

 protected:
  DatasetBase() = default;

  // Reads and checks the arguments. Everything above but cardinality() works.
  virtual absl::Status Initialize() { return absl::OkStatus(); }
  // By default, the input's if the op is kOneToOne, and otherwise unknown.
  virtual int64_t ComputeCardinality() const;

  // The value of an argument that must be a scalar.
  template <typename T>
  absl::StatusOr<T> Scalar(std::string_view name) const {
    const Tensor& value = arguments(name)[0];
    if (value.rank() != 0) return NotScalar(name, value);
    return value.scalar<T>();
  }
  // An int64 scalar that is at least 1, or else kAutoTune if `tunable`.
  absl::StatusOr<int64_t> Positive(std::string_view name,
                                   bool tunable = false) const;

 private:
  static absl::Status NotScalar(std::string_view name, const Tensor& value);
  absl::Status Bind(const KernelContext& ctx);
  const std::shared_ptr<Lineage>& shared_lineage() const;

  NodePtr node_;
  std::vector<Tensor> arguments_;
  std::vector<DatasetPtr> inputs_;
  int64_t cardinality_ = kUnknownCardinality;
  OpTraits traits_ = 0;
  bool yields_runs_ = false;
  // Most datasets that functions make never need one.
  mutable std::once_flag lineage_once_;
  mutable std::shared_ptr<Lineage> lineage_;
  mutable std::once_flag shelf_once_;
  mutable Variant shelf_;
};

// Whether the op keeps some of its input's elements by position, as take does.
inline bool Selects(const Node& node) {
  return node.op().Is(kByPosition) &&
         !node.op().Is(kShuffles | kRepeats | kPassThrough);
}

// Where a copy of a dataset's graph has Lineage::Lasting().
inline constexpr std::string_view kLineageAttr = "_lineage";
std::string_view LastingLineageOf(const Node& node);

// The datasets in `value`, if it has nothing else.
std::vector<DatasetPtr> DatasetsIn(const Tensor& value);
// Those that are constants of the node's functions, at any depth.
std::vector<DatasetPtr> DatasetsHeldBy(const Node& node);

// Checks that a dataset which came as a value has the dtypes that its consumer
// was built for. Kernels rely on those.
absl::Status CheckDtypes(const DatasetBase& dataset,
                         const ElementSpec& expected);

// What the user passed as `name=` to a dataset's op, or else the op's name.
std::string StageName(const Node& node);

// Whether the user chose that name. TensorFlow writes one for every stage.
bool HasOwnName(const Node& node);

// The value of a `metadata` attribute that holds this name.
std::string MetadataWithName(std::string_view name);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_DATASET_H_
