#include <algorithm>
#include <deque>
#include <limits>
#include <vector>

#include "headrace/framework/compactor.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/queue/marker.h"
#include "headrace/kernels/data/held_dataset.h"

namespace headrace {
namespace {

// Window i has the input's results i * shift + j * stride, for j < size. It is
// a dataset for each component, or else the first error among those results.
class WindowDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(const int64_t size, Positive("size"));
    HR_ASSIGN_OR_RETURN(shift_, Positive("shift"));
    HR_ASSIGN_OR_RETURN(stride_, Positive("stride"));
    HR_ASSIGN_OR_RETURN(drop_remainder_, Scalar<bool>("drop_remainder"));
    span_ = AddDims(MultiplyDims(size - 1, stride_), 1);
    if (span_ < 0) span_ = std::numeric_limits<int64_t>::max();
    const ElementSpec& spec = *input().element_spec();
    for (int i = 0; i < std::ssize(spec); ++i) {
      HR_ASSIGN_OR_RETURN(makers_.emplace_back(),
                          HeldDatasetMaker::Create(spec, i));
    }
    return absl::OkStatus();
  }

  // How many results there must be from a window's start on.
  int64_t least_span() const { return drop_remainder_ ? span_ : 1; }

  int64_t ComputeCardinality() const override {
    const int64_t size = input().cardinality();
    if (size < 0) return size;
    return size < least_span() ? 0 : (size - least_span()) / shift_ + 1;
  }

  class Iterator final : public UnaryIterator<WindowDataset> {
    struct Result {
      IteratorState mark;  // The input's state before it.
      absl::Status status;
      Element element;
    };

    absl::StatusOr<bool> Next(Element& window) override {
      HR_RETURN_IF_ERROR(Fill());
      const WindowDataset& op = dataset();
      if (std::ssize(buffer_) < op.least_span()) return false;

      const int64_t count = (std::ssize(buffer_) - 1) / op.stride_ + 1;
      std::vector<Element> elements;
      elements.reserve(count);
      absl::Status status;
      for (int64_t i = 0; i < count; ++i) {
        Result& result = buffer_[i * op.stride_];
        status.Update(result.status);
        if (i * op.stride_ < op.shift_) {
          elements.push_back(std::move(result.element));
        } else {
          elements.push_back(result.element);
        }
      }
      const int64_t dropped = std::min(op.shift_, std::ssize(buffer_));
      buffer_.erase(buffer_.begin(), buffer_.begin() + dropped);
      gap_ = op.shift_ - dropped;
      HR_RETURN_IF_ERROR(status);

      window.origin = elements[0].origin;
      window.origin.batch_size = MultiplyDims(window.origin.batch_size, count);
      window.components.resize(op.makers_.size());
      const Tensor held = HoldElements(std::move(elements));
      for (size_t i = 0; i < op.makers_.size(); ++i) {
        HR_RETURN_IF_ERROR(op.makers_[i].Make(held, window.components[i]));
      }
      return true;
    }

    absl::Status Fill() {
      while (std::ssize(buffer_) < dataset().span_) {
        Result& result = buffer_.emplace_back();
        result.mark = marker_.Mark(input());
        const absl::StatusOr<bool> found = input().GetNext(result.element);
        result.status = found.status();
        if (found.ok() ? !*found : cancelled()) {
          buffer_.pop_back();
          return found.status();
        }
        if (gap_ > 0) {
          --gap_;
          buffer_.pop_back();
        } else {
          compactor_.Keep(absl::MakeSpan(result.element.components));
        }
      }
      return absl::OkStatus();
    }

    // A restored iterator reads the next window from its start.
    void State(Archive& archive) override {
      archive.Field("gap", gap_);
      if (buffer_.empty()) return archive.Input(input());
      archive.Field("input", buffer_.front().mark);
      archive.Update(input().Save().refusal());
    }

    std::deque<Result> buffer_;  // From the start of the next window.
    int64_t gap_ = 0;            // The results still to drop before that.
    Marker marker_;
    Compactor compactor_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  int64_t span_ = 1;  // From a window's first result to its last.
  int64_t shift_ = 1;
  int64_t stride_ = 1;
  bool drop_remainder_ = false;
  std::vector<HeldDatasetMaker> makers_;
};

absl::StatusOr<ElementSpec> WindowElement(InferenceContext& c) {
  ElementSpec element;
  for (const TensorSpec& component : InputElement(c)) {
    element.push_back(TensorSpec::Dataset({component}));
  }
  return element;
}

HR_REGISTER_OP(
    "WindowDataset(input_dataset: variant, size: int64, shift: int64, "
    "stride: int64, drop_remainder: bool) -> (handle: variant)")
    .Traits(kRearranges | kGroups | kReadsToEnd)
    .With(DatasetOp<WindowDataset>(WindowElement));

}  // namespace
}  // namespace headrace
