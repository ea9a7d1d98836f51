#include <algorithm>
#include <deque>
#include <iterator>
#include <utility>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/queue/run_input.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

// Either may be kInfiniteCardinality.
int64_t Shorter(int64_t a, int64_t b) {
  return a < 0 ? b : b < 0 ? a : std::min(a, b);
}

void Append(Element& part, Element& element) {
  for (Tensor& component : part.components) {
    element.components.push_back(std::move(component));
  }
  if (element.origin.file.empty()) element.origin = part.origin;
}

// Joins the components of its inputs' elements, until one of them ends. When
// one fails the others still advance, so that they stay in step.
class ZipDataset final : public DatasetBase {
  int64_t ComputeCardinality() const override {
    int64_t shortest = kInfiniteCardinality;
    for (const DatasetPtr& input : inputs()) {
      const int64_t size = input->cardinality();
      if (size == kUnknownCardinality) return size;
      shortest = Shorter(shortest, size);
    }
    return shortest;
  }

  class Iterator final : public DatasetIterator<ZipDataset> {
    absl::Status Initialize() override {
      for (const DatasetPtr& input : dataset().inputs()) {
        const IteratorContext context = InputContext(inputs_.size());
        HR_RETURN_IF_ERROR(inputs_.emplace_back().Open(input, context));
      }
      return absl::OkStatus();
    }

    absl::StatusOr<bool> Next(Element& element) override {
      element.components.clear();
      element.origin.Clear();
      absl::Status status;
      for (RunInput& input : inputs_) {
        const absl::StatusOr<bool> result = input.GetNext(part_);
        status.Update(result.status());
        if (!result.ok()) continue;
        // An error comes first. Later calls find the input ended again.
        if (!*result) return status.ok() ? result : status;
        Append(part_, element);
      }
      HR_RETURN_IF_ERROR(status);
      return true;
    }

    // An input may have been read further than another goes without an error.
    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      constexpr int64_t kMinRun = 16;
      if (const int64_t size = dataset().cardinality(); size >= 0) {
        limit = std::clamp<int64_t>(size - position(), 1, limit);
      }
      if (limit < kMinRun || !MayBeReadAhead(dataset())) {
        return IteratorBase::NextRun(limit, run);
      }
      RowBlock block = {.size = limit, .is_lasting = true};
      for (RunInput& input : inputs_) {
        if (!input.Fill(block.size) || input.held().block_size() == 0) {
          return IteratorBase::NextRun(1, run);
        }
        block.size = std::min(block.size, input.held().block_size());
      }
      for (RunInput& input : inputs_) {
        RowBlock part = input.held().TakeBlock(block.size);
        std::ranges::move(part.columns, std::back_inserter(block.columns));
        if (block.origins.empty()) block.origins = std::move(part.origins);
        block.is_lasting &= part.is_lasting;
      }
      run.Add(std::move(block));
      return true;
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      // Errors of one input go on beyond the end of a later one.
      if (context().any_failed != nullptr && *context().any_failed) {
        return IteratorBase::Skip(count);
      }
      int64_t skipped = count;
      for (RunInput& input : inputs_) {
        const int64_t before = input.position();
        HR_RETURN_IF_ERROR(input.Discard(count));
        skipped = std::min(skipped, input.position() - before);
      }
      return skipped;
    }

    void State(Archive& archive) override {
      for (RunInput& input : inputs_) {
        archive.Input(input);
      }
    }

    std::deque<RunInput> inputs_;
    Element part_;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    std::vector<RandomAccessPtr> parts;
    int64_t size = kInfiniteCardinality;
    for (const DatasetPtr& input : inputs()) {
      HR_ASSIGN_OR_RETURN(parts.emplace_back(),
                          OpenRandomAccess(*input, options.InOrder()));
      size = Shorter(size, parts.back()->size());
    }
    return MakeAccess(
        size,
        [parts =
             std::move(parts)](const IteratorContext& context) -> ReadFunction {
          std::vector<std::unique_ptr<ElementReader>> readers;
          readers.reserve(parts.size());
          for (const RandomAccessPtr& part : parts)
            readers.push_back(part->NewReader(context));
          return
              [readers = std::move(readers)](int64_t index, Element& element) {
                element = {};
                for (const std::unique_ptr<ElementReader>& reader : readers) {
                  Element part;
                  HR_RETURN_IF_ERROR(reader->Read(index, part));
                  Append(part, element);
                }
                return absl::OkStatus();
              };
        });
  }

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }
};

absl::StatusOr<ElementSpec> ZipElement(InferenceContext& c) {
  if (c.num_inputs() == 0) return InvalidArgument("there is nothing to zip");
  ElementSpec element;
  for (int i = 0; i < c.num_inputs(); ++i) {
    const ElementSpec& part = InputElement(c, i);
    element.insert(element.end(), part.begin(), part.end());
  }
  return element;
}

HR_REGISTER_OP("ZipDataset(input_datasets: N*variant) -> (handle: variant)")
    .Traits(kRearranges | kZips | kPassesRuns)
    .With(DatasetOp<ZipDataset>(ZipElement));

}  // namespace
}  // namespace headrace
