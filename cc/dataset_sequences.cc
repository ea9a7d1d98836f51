// The methods of Dataset for sequences of many lengths.

#include <algorithm>
#include <map>
#include <string>
#include <utility>
#include <vector>

#include "headrace/cc/dataset.h"
#include "headrace/cc/ops.h"
#include "headrace/framework/tensor_util.h"

namespace headrace::data {
namespace {

// Appends `padding` to an op's inputs, or else a zero for each component.
void AddPadding(const ElementSpec& element, const Values& padding,
                Values& inputs) {
  for (size_t i = 0; i < (padding.empty() ? element.size() : padding.size());
       ++i) {
    const DataType dtype = element[std::min(i, element.size() - 1)].dtype;
    if (!padding.empty()) {
      inputs.push_back(dtype == DataType::kString ? padding[i]
                                                  : Cast(padding[i], dtype));
    } else if (absl::StatusOr<Tensor> zero = Zeros(dtype, {}); zero.ok()) {
      inputs.emplace_back(*std::move(zero));
    } else {
      inputs.emplace_back(zero.status());
    }
  }
}

}  // namespace

Dataset Dataset::WithSizes(const Fn& size) const {
  return Map(Fn(std::in_place, [&](absl::Span<const Value> element) -> Values {
    const Values result = size.body_(element);
    if (result.size() != 1) return {InvalidArgument("a size is one number")};
    Values sized(element.begin(), element.end());
    sized.push_back(Cast(result[0], DataType::kInt64));
    return sized;
  }));
}

Dataset Dataset::Mix(const std::map<std::string, Dataset>& sources,
                     const std::map<std::string, double>& weights,
                     const MixOptions& options) {
  for (const auto& [name, weight] : weights) {
    if (sources.contains(name)) continue;
    return Dataset(InvalidArgument("there is no source ", name, " to weigh"));
  }
  Values inputs;
  std::vector<AttrValue> names;
  std::vector<double> each;
  for (const auto& [name, source] : sources) {
    inputs.push_back(options.size ? source.WithSizes(*options.size) : source);
    names.emplace_back(name);
    each.push_back(weights.contains(name) ? weights.at(name) : 0);
  }
  inputs.emplace_back(Tensor::Vector<double>(each));
  return Dataset(Apply("_MixDataset", inputs,
                       {{"names", std::move(names)},
                        {"sized", options.size.has_value()},
                        {"stop_on_empty_dataset", options.stop_when_ended}}));
}

Dataset Dataset::BatchBySize(const Fn& size, const Value& max_size,
                             const Values& padding,
                             const Value& max_wait) const {
  if (!status().ok()) return *this;
  const ElementSpec& element = *value_.graph()->spec().element;
  if (element.empty()) return Dataset(InvalidArgument("nothing to batch"));
  Values inputs = {WithSizes(size), max_size, max_wait};
  for (const TensorSpec& part : element) {
    if (part.shape.rank() < 0) {
      return Dataset(InvalidArgument("the rank of a component is unknown"));
    }
    inputs.emplace_back(Tensor::Vector<int64_t>(part.shape.dims()));
  }
  AddPadding(element, padding, inputs);
  return Dataset(
      Apply("_BatchBySizeDataset", inputs, {{"N", std::ssize(element)}}));
}

Dataset Dataset::Pack(const std::vector<int64_t>& lengths,
                      const PackOptions& options) const {
  if (!status().ok()) return *this;
  const ElementSpec& element = *value_.graph()->spec().element;
  if (element.empty()) return Dataset(InvalidArgument("nothing to pack"));
  Values inputs = {value_};
  AddPadding(element, options.padding, inputs);
  return Dataset(Apply(
      "_PackDataset", inputs,
      {{"lengths", std::vector<AttrValue>(lengths.begin(), lengths.end())},
       {"mode", options.mode},
       {"overlong", options.overlong},
       {"open_rows", options.open_rows},
       {"drop_remainder", options.drop_remainder}}));
}

}  // namespace headrace::data
