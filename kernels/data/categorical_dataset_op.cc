// The choices of sample_from_datasets. Each two numbers of its first input seed
// one draw, which is that of a stateless categorical on the logarithms of the
// weights. The weights are those of `weights`, or else each element of a second
// input has its own.

#include <algorithm>
#include <array>
#include <bit>
#include <cmath>
#include <limits>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/philox.h"

namespace headrace {
namespace {

// Running sums of the weights, rounded just as they are in TensorFlow.
template <typename T>
std::vector<double> Accumulate(absl::Span<const double> weights) {
  std::vector<double> sums;
  double largest = std::numeric_limits<double>::lowest();
  for (const double weight : weights) {
    sums.push_back(std::log(static_cast<T>(weight)));
    if (std::isfinite(sums.back())) largest = std::max(largest, sums.back());
  }
  double total = 0;
  for (double& logit : sums) {
    if (std::isfinite(logit)) total += std::exp(logit - largest);
    logit = total;
  }
  return sums;
}

int64_t Choose(uint64_t seed, uint64_t seed2, const std::vector<double>& sums) {
  constexpr uint64_t kOne = std::bit_cast<uint64_t>(1.0);
  const Philox::Block block = Philox::OfStatelessSeeds(seed, seed2).At(0);
  const double unit =
      std::bit_cast<double>(kOne | Philox::Join(block[1], block[0] & 0xfffff)) -
      1;
  return std::ranges::upper_bound(sums, unit * sums.back()) - sums.begin();
}

class CategoricalDataset final : public DatasetBase {
  absl::Status Initialize() override {
    if (inputs().size() == 1) {
      HR_ASSIGN_OR_RETURN(sums_, SumsOf(arguments("weights")[0]));
    }
    return absl::OkStatus();
  }

  absl::StatusOr<std::vector<double>> SumsOf(const Tensor& weights) const {
    std::vector<double> values;
    if (weights.dtype() == DataType::kFloat32) {
      values.assign(weights.flat<float>().begin(), weights.flat<float>().end());
    } else if (weights.dtype() == DataType::kFloat64) {
      values.assign(weights.flat<double>().begin(),
                    weights.flat<double>().end());
    }
    std::vector<double> sums = attr("precision").type() == DataType::kFloat32
                                   ? Accumulate<float>(values)
                                   : Accumulate<double>(values);
    const auto is_valid = [](double x) { return x >= 0 && std::isfinite(x); };
    if (weights.rank() != 1 || !std::ranges::all_of(values, is_valid) ||
        sums.empty() || sums.back() == 0) {
      return InvalidArgument(
          "the weights must be a vector of floats that are finite, not "
          "negative and not all zero");
    }
    return sums;
  }

  int64_t ComputeCardinality() const override {
    return input().cardinality() == kInfiniteCardinality
               ? inputs().back()->cardinality()
               : kUnknownCardinality;
  }

  class Iterator final : public UnaryIterator<CategoricalDataset> {
    absl::Status Initialize() override {
      if (dataset().inputs().size() > 1) {
        HR_ASSIGN_OR_RETURN(weights_,
                            Create(dataset().inputs()[1], InputContext(1)));
      }
      return UnaryIterator::Initialize();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      std::array<uint64_t, 2> seeds;
      for (uint64_t& seed : seeds) {
        HR_ASSIGN_OR_RETURN(const bool found, input().GetNext(element));
        if (!found) return false;
        seed = element.components[0].scalar<int64_t>();
      }
      // The seeds are below 2^32. So each lane chooses for itself.
      seeds[0] += static_cast<uint64_t>(context().random.lane) << 32;
      if (weights_ != nullptr) {
        HR_ASSIGN_OR_RETURN(const bool found, weights_->GetNext(element));
        if (!found) return false;
        auto sums = dataset().SumsOf(element.components[0]);
        HR_RETURN_IF_ERROR(Describe(sums.status()));
        sums_ = *std::move(sums);
      }
      element.SetScalar(
          Choose(seeds[0], seeds[1], weights_ ? sums_ : dataset().sums_));
      return true;
    }

    void State(Archive& archive) override {
      archive.Input(input());
      if (weights_ != nullptr) archive.Input(*weights_);
    }

    std::unique_ptr<IteratorBase> weights_;
    std::vector<double> sums_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  std::vector<double> sums_;
};

absl::StatusOr<ElementSpec> ChoiceElement(InferenceContext& c) {
  const ElementSpec choice = {{DataType::kInt64, TensorShape()}};
  const int datasets = c.num_inputs() - 1;
  if (datasets < 1 || datasets > 2 || InputElement(c) != choice ||
      InputElement(c, datasets - 1).size() != 1) {
    return InvalidArgument(
        "expected a dataset of int64 scalars, and at most one of weights");
  }
  return choice;
}

HR_REGISTER_OP(
    "_CategoricalDataset(input_datasets: N*variant, weights: float64) -> "
    "(handle: variant)")
    .Attr("precision: {float32, float64} = float32")
    .With(DatasetOp<CategoricalDataset>(ChoiceElement));

}  // namespace
}  // namespace headrace
