#include <algorithm>
#include <limits>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/type_dispatch.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

template <typename T>
T Convert(int64_t value) {
  return static_cast<T>(static_cast<ComputeType<T>>(value));
}

class RangeDataset final : public DatasetBase {
 public:
  void Get(int64_t index, Element& element) const {
    set_(static_cast<int64_t>(start_ + step_ * index), element);
    element.origin.Clear();
  }

 private:
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(const int64_t start, Scalar<int64_t>("start"));
    HR_ASSIGN_OR_RETURN(const int64_t stop, Scalar<int64_t>("stop"));
    HR_ASSIGN_OR_RETURN(const int64_t step, Scalar<int64_t>("step"));
    if (step == 0) return InvalidArgument("step must not be zero");
    start_ = start;
    step_ = step;
    // A counter is a range that stops at the end of int64.
    endless_ = stop == (step > 0 ? std::numeric_limits<int64_t>::max()
                                 : std::numeric_limits<int64_t>::min());
    const __int128_t count =
        (__int128_t{stop} - start + step - (step > 0 ? 1 : -1)) / step;
    count_ = static_cast<int64_t>(
        std::clamp<__int128_t>(count, 0, std::numeric_limits<int64_t>::max()));
    return Dispatch<kRealTypes>((*element_spec())[0].dtype, [&]<typename T>() {
      set_ = [](int64_t value, Element& element) {
        element.SetScalar(Convert<T>(value));
      };
      fill_ = [](uint64_t value, uint64_t step, Tensor& to) {
        for (T& out : to.mutable_flat<T>()) {
          out = Convert<T>(static_cast<int64_t>(value));
          value += step;
        }
      };
      return absl::OkStatus();
    });
  }

  int64_t ComputeCardinality() const override {
    return endless_ ? kInfiniteCardinality : count_;
  }

  class Iterator final : public IndexedIterator<RangeDataset> {
    int64_t size() const override { return dataset().count_; }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      dataset().Get(position(), element);
      return true;
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      constexpr int64_t kMostAtOnce = 1 << 20;
      const RangeDataset& range = dataset();
      const int64_t count = std::min({limit, size() - position(), kMostAtOnce});
      if (count == 0) return false;
      absl::StatusOr<Tensor> values =
          Tensor::Allocate((*range.element_spec())[0].dtype, {count});
      if (!values.ok()) return IteratorBase::NextRun(limit, run);
      range.fill_(range.start_ + range.step_ * position(), range.step_,
                  *values);
      run.Add({count, {{*std::move(values)}}});
      return true;
    }
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions&) const override {
    return AccessByGet(*this, cardinality());
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  // Unsigned, since the product on the way to a value may wrap.
  uint64_t start_ = 0;
  uint64_t step_ = 0;
  int64_t count_ = 0;
  bool endless_ = false;
  void (*set_)(int64_t, Element&) = nullptr;
  void (*fill_)(uint64_t, uint64_t, Tensor&) = nullptr;
};

absl::StatusOr<ElementSpec> RangeElement(InferenceContext& c) {
  const absl::Span<const AttrValue> types = c.attr("output_types").list();
  if (types.size() != 1) return InvalidArgument("needs one output type");
  return ElementSpec{{types[0].type(), TensorShape()}};
}

HR_REGISTER_OP(
    "RangeDataset(start: int64, stop: int64, step: int64) -> (handle: variant)")
    .Attr("output_types: list(real) = [int64]")
    .Attr("replicate_on_split: bool = false")
    .Traits(kMakesRuns)
    .With(DatasetOp<RangeDataset>(RangeElement));

}  // namespace
}  // namespace headrace
