#include <algorithm>
#include <vector>

#include "headrace/framework/dataset_op.h"
#include "headrace/framework/element_run.h"
#include "headrace/framework/limits.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/element_specs.h"

namespace headrace {
namespace {

// Yields the results of its first input, and then those of its second, which
// is not opened before.
class ConcatenateDataset final : public DatasetBase {
  // Later parts share this slot, so that tuning and reports stay small.
  static constexpr int64_t kLastSlot = 63;
  // More than will ever be read. A dataset that is joined to itself doubles.
  static constexpr int64_t kManyParts = int64_t{1} << 60;

  // A loop may nest concatenations thousands deep, so a whole tree of them is
  // read as one. Its leaves are the parts.
  struct Tree {
    int64_t parts = 1;
    uint64_t shape = 0;  // A hash.
  };

  absl::Status Initialize() override {
    const Tree first = TreeOf(inputs()[0]);
    const Tree second = TreeOf(inputs()[1]);
    tree_ = {std::min(first.parts + second.parts, kManyParts),
             MixKeys(MixKeys(1, first.shape), second.shape)};
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override {
    const int64_t first = inputs()[0]->cardinality();
    const int64_t second = inputs()[1]->cardinality();
    if (first == kInfiniteCardinality || second == kInfiniteCardinality) {
      return kInfiniteCardinality;
    }
    if (first < 0 || second < 0) return kUnknownCardinality;
    const int64_t total = AddDims(first, second);
    return total < 0 ? kUnknownCardinality : total;
  }

  // The concatenation that `dataset` comes down to, or null.
  static const ConcatenateDataset* AsConcatenation(const DatasetBase* dataset) {
    while (dataset->IsNoOp()) dataset = &dataset->input();
    return dynamic_cast<const ConcatenateDataset*>(dataset);
  }

  static Tree TreeOf(const DatasetPtr& dataset) {
    const ConcatenateDataset* both = AsConcatenation(dataset.get());
    return both == nullptr ? Tree() : both->tree_;
  }

  // Goes through the parts in order, without recursion.
  class Parts {
   public:
    void Start(const ConcatenateDataset& root) {
      later_ = {&root.inputs()[1], &root.inputs()[0]};
    }

    bool done() const { return later_.empty(); }

    // Passes over `count` parts and returns the next, which must exist.
    const DatasetPtr& Take(int64_t count = 0) {
      while (true) {
        const DatasetPtr& next = *later_.back();
        later_.pop_back();
        if (const int64_t parts = TreeOf(next).parts; parts <= count) {
          count -= parts;
        } else if (const auto* both = AsConcatenation(next.get())) {
          later_.push_back(&both->inputs()[1]);
          later_.push_back(&both->inputs()[0]);
        } else {
          return next;
        }
      }
    }

   private:
    // The subtrees that are left, from the last to the first.
    std::vector<const DatasetPtr*> later_;
  };

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    if (Exceeds(Limit::kGraphNodes, tree_.parts)) {
      return LimitError(Limit::kGraphNodes,
                        absl::StrCat(node().Describe(), " joins ", tree_.parts,
                                     " datasets for random access"));
    }
    std::vector<const DatasetBase*> reached;
    Parts parts;
    for (parts.Start(*this); !parts.done();) {
      reached.push_back(parts.Take().get());
      if (reached.back()->cardinality() == kInfiniteCardinality) break;
    }
    return ChainedAccess(std::ssize(reached), options, [&](int64_t part) {
      return OpenRandomAccess(*reached[part], options);
    });
  }

  class Iterator final : public DatasetIterator<ConcatenateDataset> {
    absl::Status Initialize() override { return Seek(0); }

    absl::StatusOr<bool> Next(Element& element) override {
      while (true) {
        absl::StatusOr<bool> result = input_->GetNext(element);
        if (!result.ok() || *result || parts_.done()) return result;
        HR_RETURN_IF_ERROR(OpenNext());
      }
    }

    absl::StatusOr<bool> NextRun(int64_t limit, ElementRun& run) override {
      for (const int64_t before = run.size();;) {
        HR_RETURN_IF_ERROR(input_->GetRun(limit, run).status());
        if (run.size() > before) return true;
        if (parts_.done()) return false;
        HR_RETURN_IF_ERROR(OpenNext());
      }
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      for (int64_t skipped = 0;;) {
        const int64_t before = input_->position();
        HR_RETURN_IF_ERROR(input_->Discard(count - skipped));
        skipped += input_->position() - before;
        if (skipped == count || parts_.done()) return skipped;
        HR_RETURN_IF_ERROR(OpenNext());
      }
    }

    void State(Archive& archive) override {
      const Tree& tree = dataset().tree_;
      auto shape = static_cast<int64_t>(tree.shape);
      archive.Field("shape", shape);
      if (static_cast<uint64_t>(shape) != tree.shape) {
        // A stage between two concatenations has come or gone, so the parts
        // are numbered otherwise.
        archive.Update(Skip(position()).status());
        return;
      }
      archive.Field("part", part_);
      if (archive.restoring() &&
          archive.Check("part", 0 <= part_ && part_ < tree.parts)) {
        archive.Update(Seek(part_));
      }
      archive.Input(*input_);
    }

    absl::Status Seek(int64_t part) {
      parts_.Start(dataset());
      part_ = part;
      return Open(parts_.Take(part));
    }

    absl::Status OpenNext() {
      HR_RETURN_IF_ERROR(context().cancellation->Check());
      ++part_;
      return Open(parts_.Take());
    }

    absl::Status Open(const DatasetPtr& part) {
      const int slot = static_cast<int>(std::min(part_, kLastSlot));
      HR_ASSIGN_OR_RETURN(input_, Create(part, InputContext(slot)));
      return absl::OkStatus();
    }

    Parts parts_;  // Those after the current one.
    int64_t part_ = 0;
    std::unique_ptr<IteratorBase> input_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  Tree tree_;
};

absl::StatusOr<ElementSpec> ConcatenatedElement(InferenceContext& c) {
  return CommonElement(InputElement(c, 0), InputElement(c, 1));
}

HR_REGISTER_OP(
    "ConcatenateDataset(input_dataset: variant, another_dataset: variant) -> "
    "(handle: variant)")
    .Traits(kPassesRuns | kRearranges | kPerElement)
    .With(DatasetOp<ConcatenateDataset>(ConcatenatedElement));

}  // namespace
}  // namespace headrace
