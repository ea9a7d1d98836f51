#include "headrace/framework/dataset.h"

#include <algorithm>
#include <iterator>

#include "headrace/framework/function.h"
#include "headrace/framework/node_attrs.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/platform/waiting.h"

namespace headrace {
namespace {

// The tag of `bytes name = 1`, the one field of the Metadata message.
constexpr char kNameTag = 0x0a;

}  // namespace

// As with nodes, a long chain is freed by a loop in its outermost destructor.
DatasetBase::~DatasetBase() {
  static thread_local std::vector<DatasetPtr>* pending = nullptr;
  std::vector<DatasetPtr> own;
  const bool outermost = pending == nullptr;
  if (outermost) pending = &own;
  for (DatasetPtr& input : inputs_) pending->push_back(std::move(input));
  arguments_.clear();
  node_.reset();
  if (!outermost) return;
  while (!own.empty()) {
    const DatasetPtr last = std::move(own.back());
    own.pop_back();
  }
  pending = nullptr;
}

absl::StatusOr<DatasetPtr> DatasetBase::FromTensor(const Tensor& tensor) {
  if (tensor.dtype() == DataType::kVariant && tensor.rank() == 0) {
    if (DatasetPtr dataset = std::dynamic_pointer_cast<const DatasetBase>(
            tensor.scalar<Variant>())) {
      return dataset;
    }
  }
  return InvalidArgument("expected one dataset, got ",
                         TensorSpec::Of(tensor).ToString());
}

const std::shared_ptr<Lineage>& DatasetBase::shared_lineage() const {
  std::call_once(lineage_once_, [this] {
    lineage_ = std::make_shared<Lineage>(LastingLineageOf(*node_));
  });
  return lineage_;
}

absl::StatusOr<DatasetPtr> DatasetBase::WithArguments(
    std::vector<Tensor> values) const {
  Node::Args args = node_->ToArgs();
  for (size_t i = 0; i < values.size(); ++i) {
    args.inputs[i] = Node::Constant(values[i]);
  }
  args.attrs.Erase(kLineageAttr);
  // These describe the elements that it had before.
  for (const std::string_view name : {"output_types", "output_shapes"}) {
    if (node_->op().Is(kByPosition)) args.attrs.Erase(name);
  }
  HR_ASSIGN_OR_RETURN(const NodePtr node, Node::Create(std::move(args)));
  HR_ASSIGN_OR_RETURN(const std::vector<Tensor> results,
                      RunKernel(*node, values, {}));
  HR_ASSIGN_OR_RETURN(DatasetPtr twin, FromTensor(results[0]));
  std::call_once(twin->lineage_once_,
                 [&] { twin->lineage_ = shared_lineage(); });
  return twin;
}

absl::StatusOr<DatasetPtr> DatasetBase::WithInputs(
    absl::Span<const DatasetPtr> inputs) const {
  std::vector<Tensor> values = arguments_;
  std::ranges::transform(inputs, values.begin(), ToTensor);
  return WithArguments(std::move(values));
}

Tensor DatasetBase::ToTensor(DatasetPtr dataset) {
  return Tensor::Scalar(Variant(std::move(dataset)));
}

absl::Status DatasetBase::Build(std::shared_ptr<DatasetBase> dataset,
                                KernelContext& ctx) {
  HR_RETURN_IF_ERROR(dataset->Bind(ctx));
  const WaitingFor waiting(ctx.call().cancellation);
  HR_RETURN_IF_ERROR(dataset->Initialize());
  dataset->cardinality_ = dataset->ComputeCardinality();
  const OpDef& op = dataset->node().op();
  dataset->yields_runs_ =
      op.Is(kMakesRuns) ||
      (op.Is(kPassesRuns) &&
       std::ranges::all_of(dataset->inputs(), &DatasetBase::yields_runs));
  ctx.set_output(0, ToTensor(std::move(dataset)));
  return absl::OkStatus();
}

absl::Status DatasetBase::Bind(const KernelContext& ctx) {
  node_ = ctx.node().shared_from_this();
  traits_ = node_->traits();
  arguments_.reserve(ctx.num_inputs());
  for (const Tensor* value : ctx.inputs()) arguments_.push_back(*value);

  const auto inherit = [this](const std::vector<DatasetPtr>& held) {
    for (const DatasetPtr& dataset : held) traits_ |= dataset->traits_;
  };
  inherit(DatasetsHeldBy(*node_));
  bool inferred = element_spec() != nullptr;
  int index = 0;
  for (const ArgDef& arg : node_->op().inputs) {
    for (int n = ArgSize(arg, node_->attrs()); n > 0; --n, ++index) {
      if (arg.type != DataType::kVariant) {
        inherit(DatasetsIn(arguments_[index]));
        continue;
      }
      HR_ASSIGN_OR_RETURN(DatasetPtr input, FromTensor(arguments_[index]));
      traits_ |= input->traits_;
      const ElementSpec* expected = node_->input(index).spec().element.get();
      if (expected != nullptr)
        HR_RETURN_IF_ERROR(CheckDtypes(*input, *expected));
      inferred &= expected != nullptr;
      inputs_.push_back(std::move(input));
    }
  }
  traits_ &= kInheritedTraits;
  if (inferred) return absl::OkStatus();

  // The inputs' elements were not known when the node was made, so nothing has
  // checked that they suit the op.
  Node::Args args = node_->ToArgs();
  for (size_t i = 0; i < arguments_.size(); ++i) {
    args.inputs[i] = Node::Constant(arguments_[i]);
  }
  HR_ASSIGN_OR_RETURN(node_, Node::Create(std::move(args)));
  if (element_spec() == nullptr) {
    return InvalidArgument("the dtypes of the elements are not known");
  }
  return absl::OkStatus();
}

absl::Span<const Tensor> DatasetBase::arguments(std::string_view name) const {
  const ArgRange range = node_->input_range(name);
  return arguments().subspan(range.begin, range.size);
}

int64_t DatasetBase::ComputeCardinality() const {
  return node_->op().Is(kOneToOne) ? input().cardinality()
                                   : kUnknownCardinality;
}

absl::StatusOr<int64_t> DatasetBase::Positive(std::string_view name,
                                              bool tunable) const {
  HR_ASSIGN_OR_RETURN(const int64_t value, Scalar<int64_t>(name));
  if (value > 0 || (tunable && value == kAutoTune)) return value;
  return InvalidArgument(name, " must be greater than zero",
                         tunable ? " or AUTOTUNE" : "", ", not ", value);
}

absl::Status DatasetBase::NotScalar(std::string_view name,
                                    const Tensor& value) {
  return InvalidArgument(name, " must be a scalar, but has shape ",
                         value.shape());
}

std::string_view LastingLineageOf(const Node& node) {
  const AttrValue* value = node.attrs().Find(kLineageAttr);
  if (value == nullptr || value->kind() != AttrKind::kString) return "";
  return value->s();
}

std::vector<DatasetPtr> DatasetsIn(const Tensor& value) {
  std::vector<DatasetPtr> datasets;
  if (value.dtype() != DataType::kVariant) return datasets;
  for (const Variant& item : value.flat<Variant>()) {
    datasets.push_back(std::dynamic_pointer_cast<const DatasetBase>(item));
    if (datasets.back() == nullptr) return {};
  }
  return datasets;
}

std::vector<DatasetPtr> DatasetsHeldBy(const Node& node) {
  std::vector<DatasetPtr> datasets;
  if (node.function_depth() == 0) return datasets;
  for (const FunctionPtr& function : FunctionsIn(node.attrs())) {
    for (const Node* held : function->held_datasets()) {
      std::ranges::move(DatasetsIn(*held->output(0).constant),
                        std::back_inserter(datasets));
    }
  }
  return datasets;
}

absl::Status CheckDtypes(const DatasetBase& dataset,
                         const ElementSpec& expected) {
  const ElementSpec& actual = *dataset.element_spec();
  if (std::ranges::equal(actual, expected, {}, &TensorSpec::dtype,
                         &TensorSpec::dtype)) {
    return absl::OkStatus();
  }
  return InvalidArgument("expected a dataset of (", ToString(expected),
                         "), got one of (", ToString(actual), ")");
}

std::string StageName(const Node& node) {
  const AttrValue* metadata = node.attrs().Find("metadata");
  if (metadata == nullptr || !metadata->s().starts_with(kNameTag)) {
    return node.op().name;
  }
  const std::string& bytes = metadata->s();
  size_t at = 1;
  size_t size = 0;
  for (int shift = 0; at < bytes.size() && shift < 32; shift += 7) {
    size |= static_cast<size_t>(bytes[at] & 0x7f) << shift;
    if ((bytes[at++] & 0x80) == 0) break;
  }
  return size == 0 ? node.op().name : bytes.substr(at, size);
}

bool HasOwnName(const Node& node) {
  const std::string name = StageName(node);
  const size_t colon = name.find_last_not_of("0123456789");
  const bool is_generated = colon != std::string::npos && name[colon] == ':' &&
                            name.find("Dataset") < colon;
  return name != node.op().name && !is_generated;
}

std::string MetadataWithName(std::string_view name) {
  std::string bytes(1, kNameTag);
  size_t size = name.size();
  for (; size >= 0x80; size >>= 7) bytes += static_cast<char>(size | 0x80);
  bytes += static_cast<char>(size);
  return bytes.append(name);
}

}  // namespace headrace
