#include "headrace/kernels/data/access_util.h"

#include <algorithm>
#include <limits>
#include <memory>
#include <utility>
#include <vector>

#include "headrace/framework/platform/thread_pool.h"

namespace headrace {
namespace {

// Opening a part is mostly waiting for files.
constexpr int kMaxOpeners = 16;

class FunctionReader final : public ElementReader {
 public:
  explicit FunctionReader(ReadFunction read) : read_(std::move(read)) {}

  absl::Status Read(int64_t index, Element& element) override {
    return read_(index, element);
  }

 private:
  ReadFunction read_;
};

class FunctionAccess final : public RandomAccess {
 public:
  using Factory =
      absl::AnyInvocable<ReadFunction(const IteratorContext&) const>;

  FunctionAccess(int64_t size, Factory factory)
      : size_(size), factory_(std::move(factory)) {}

  int64_t size() const override { return size_; }
  std::unique_ptr<ElementReader> NewReader(
      const IteratorContext& context) const override {
    return std::make_unique<FunctionReader>(factory_(context));
  }

 private:
  const int64_t size_;
  const Factory factory_;
};

struct Chain {
  std::vector<RandomAccessPtr> parts;
  std::vector<int64_t> starts;
};

class ChainReader {
 public:
  ChainReader(const Chain& chain, const IteratorContext& context)
      : chain_(chain), context_(context) {}

  absl::Status operator()(int64_t index, Element& element) {
    const size_t part = std::ranges::upper_bound(chain_.starts, index) -
                        chain_.starts.begin() - 1;
    if (reader_ == nullptr || part != part_) {
      part_ = part;
      reader_ = chain_.parts[part]->NewReader(context_);
    }
    return reader_->Read(index - chain_.starts[part], element);
  }

 private:
  const Chain& chain_;
  const IteratorContext context_;
  size_t part_ = 0;
  std::unique_ptr<ElementReader> reader_;
};

// The dataset that `flat_map` made of its input's element `position`.
absl::StatusOr<RandomAccessPtr> InnerAccess(
    const DatasetBase& flat_map, int64_t position, const Element& made,
    const RandomAccessOptions& options) {
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset,
                      DatasetBase::FromTensor(made.components[0]));
  HR_RETURN_IF_ERROR(CheckDtypes(*dataset, *flat_map.element_spec()));
  HR_ASSIGN_OR_RETURN(RandomAccessPtr access,
                      OpenRandomAccess(*dataset, options));
  struct Inner {
    DatasetPtr dataset;
    RandomAccessPtr access;
    Origin origin;
  };
  const int64_t size = access->size();
  return MakeAccess(
      size,
      [&flat_map, position,
       inner = Inner{std::move(dataset), std::move(access), made.origin}](
          IteratorContext context) -> ReadFunction {
        context.random = StageRandom(flat_map.node(), context).At(position);
        return [&inner, reader = inner.access->NewReader(context)](
                   int64_t index, Element& element) {
          HR_RETURN_IF_ERROR(inner.origin.Blame(reader->Read(index, element)));
          if (element.origin.file.empty()) element.origin = inner.origin;
          return absl::OkStatus();
        };
      });
}

}  // namespace

RandomAccessPtr MakeAccess(int64_t size, FunctionAccess::Factory new_reader) {
  return std::make_unique<FunctionAccess>(size, std::move(new_reader));
}

absl::StatusOr<RandomAccessPtr> StridedAccess(
    const DatasetBase& input, const RandomAccessOptions& options, int64_t first,
    int64_t stride, int64_t limit) {
  HR_ASSIGN_OR_RETURN(RandomAccessPtr all,
                      OpenRandomAccess(input, options.InOrder()));
  const bool endless = all->size() == kInfiniteCardinality;
  const int64_t end =
      endless ? std::numeric_limits<int64_t>::max() : all->size();
  const int64_t available = first < end ? (end - first - 1) / stride + 1 : 0;
  const int64_t size = limit >= 0 ? std::min(limit, available)
                       : endless  ? kInfiniteCardinality
                                  : available;
  return MakeAccess(size,
                    [=, all = std::move(all)](
                        const IteratorContext& context) -> ReadFunction {
                      return [=, reader = all->NewReader(context)](
                                 int64_t index, Element& element) {
                        if (index >= available)
                          return OutOfRange("the index is too large");
                        return reader->Read(first + index * stride, element);
                      };
                    });
}

absl::StatusOr<RandomAccessPtr> ChainedAccess(
    int64_t parts, const RandomAccessOptions& options,
    absl::FunctionRef<absl::StatusOr<RandomAccessPtr>(int64_t)> open_part) {
  std::vector<absl::StatusOr<RandomAccessPtr>> opened(parts);
  options.context.pool->ParallelFor(
      parts, kMaxOpeners, [&](int64_t i) { opened[i] = open_part(i); });
  Chain chain;
  int64_t size = 0;
  for (absl::StatusOr<RandomAccessPtr>& part : opened) {
    HR_RETURN_IF_ERROR(part.status());
    const int64_t part_size = (*part)->size();
    chain.starts.push_back(size);
    chain.parts.push_back(*std::move(part));
    if (part_size == kInfiniteCardinality ||
        __builtin_add_overflow(size, part_size, &size)) {
      size = kInfiniteCardinality;
      break;
    }
  }
  return MakeAccess(size,
                    [chain = std::move(chain)](
                        const IteratorContext& context) -> ReadFunction {
                      return ChainReader(chain, context);
                    });
}

absl::StatusOr<RandomAccessPtr> MappedAccess(
    const DatasetBase& map, const CapturedFunction& function,
    const RandomAccessOptions& options) {
  HR_ASSIGN_OR_RETURN(RandomAccessPtr input,
                      OpenRandomAccess(map.input(), options));
  const int64_t size = input->size();
  return MakeAccess(size,
                    [&map, &function, input = std::move(input)](
                        const IteratorContext& context) -> ReadFunction {
                      return [reader = input->NewReader(context),
                              caller = std::make_unique<FunctionCaller>(
                                  function, StageRandom(map.node(), context),
                                  context)](int64_t index, Element& element) {
                        HR_RETURN_IF_ERROR(reader->Read(index, element));
                        return caller->Apply(index, element);
                      };
                    });
}

absl::StatusOr<RandomAccessPtr> FlattenedAccess(
    const DatasetBase& flat_map, const CapturedFunction& function,
    const RandomAccessOptions& options) {
  HR_ASSIGN_OR_RETURN(const RandomAccessPtr outer,
                      MappedAccess(flat_map, function, options));
  if (outer->size() == kInfiniteCardinality) {
    return FailedPrecondition(flat_map.node().Describe(),
                              " has an endless input, so it does not support "
                              "random access. Call repeat() after it");
  }
  const std::unique_ptr<ElementReader> reader =
      outer->NewReader(options.context);
  std::vector<Element> made;
  for (int64_t i = 0; i < outer->size(); ++i) {
    HR_RETURN_IF_ERROR(options.context.cancellation->Check());
    HR_RETURN_IF_ERROR(reader->Read(i, made.emplace_back()));
  }
  return ChainedAccess(std::ssize(made), options, [&](int64_t i) {
    return InnerAccess(flat_map, i, made[i], options);
  });
}

}  // namespace headrace
