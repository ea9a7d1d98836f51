#include "headrace/kernels/data/batch_util.h"

#include <algorithm>
#include <limits>
#include <utility>

#include "headrace/framework/platform/thread_pool.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/kernels/data/access_util.h"

namespace headrace {
namespace {

// A batch size may be far larger than the input. Beyond these, storage doubles
// as rows arrive. Plain numbers' pages cost nothing until they are written.
constexpr int64_t kMaxFirstPlainBytes = int64_t{1} << 30;
constexpr int64_t kMaxFirstStringBytes = int64_t{1} << 22;

// Whether `row` is a record, for which `batch` has a place at `index`.
bool TakesOneString(const Tensor& batch, int64_t index, const Tensor& row) {
  return row.dtype() == DataType::kString && row.rank() == 0 &&
         batch.dtype() == DataType::kString && batch.rank() == 1 &&
         index < batch.size();
}

}  // namespace

int64_t BatchingDataset::expected_rows() const {
  const int64_t available = input().cardinality();
  return available > 0 ? std::min(available, batch_size_) : batch_size_;
}

absl::Status BatchingDataset::Initialize() {
  HR_ASSIGN_OR_RETURN(batch_size_, Positive("batch_size"));
  HR_ASSIGN_OR_RETURN(drop_remainder_, Scalar<bool>("drop_remainder"));
  return absl::OkStatus();
}

int64_t BatchingDataset::ComputeCardinality() const {
  return BatchesOf(input().cardinality());
}

int64_t BatchingDataset::BatchesOf(int64_t rows) const {
  if (rows < 0) return rows;
  return rows / batch_size_ + (!drop_remainder_ && rows % batch_size_ != 0);
}

absl::StatusOr<RandomAccessPtr> BatchingDataset::StackedAccess(
    const RandomAccessOptions& options) const {
  HR_ASSIGN_OR_RETURN(RandomAccessPtr rows,
                      OpenRandomAccess(input(), options.InOrder()));
  const int64_t size = BatchesOf(rows->size());
  const int64_t end =
      size < 0 ? std::numeric_limits<int64_t>::max() : rows->size();
  return MakeAccess(
      size,
      [this, end,
       rows = std::move(rows)](const IteratorContext& context) -> ReadFunction {
        return [this, end, reader = rows->NewReader(context)](int64_t index,
                                                              Element& batch) {
          const int64_t first = MultiplyDims(index, batch_size_);
          if (first < 0 || first == end)
            return OutOfRange("the index is too large");
          const int64_t count = std::min(batch_size_, end - first);
          BatchBuilder builder;
          builder.Start(count);
          Element row;
          while (builder.rows() < count) {
            HR_RETURN_IF_ERROR(reader->Read(first + builder.rows(), row));
            builder.Add(row);
          }
          return builder.Finish(batch);
        };
      });
}

ElementSpec BatchedElement(const InferenceContext& c, ElementSpec element) {
  const Tensor* drop =
      c.input_constant(c.node().input_range("drop_remainder").begin);
  const int64_t size =
      c.input_int(c.node().input_range("batch_size").begin).value_or(0);
  const bool fixed =
      size > 0 && drop != nullptr && drop->size() == 1 && drop->scalar<bool>();
  for (TensorSpec& component : element) {
    component.shape.InsertDim(0, fixed ? size : kUnknownDim);
  }
  return element;
}

void SplitCopy(const IteratorContext& context, int64_t count, size_t item_bytes,
               absl::FunctionRef<void(int64_t, int64_t)> copy) {
  const auto piece = std::max<int64_t>(
      1, kMinSplitBytes / 4 / std::max<size_t>(1, item_bytes));
  int threads = context.pool->permits();
  if (context.intra_op_parallelism > 0) {
    threads = std::min(threads, context.intra_op_parallelism);
  }
  context.pool->ParallelFor(
      (count + piece - 1) / piece, threads - 1,
      [&](int64_t i) { copy(i * piece, std::min(count, (i + 1) * piece)); });
}

void BatchBuilder::Start(int64_t expected_rows) {
  expected_rows_ = expected_rows;
  rows_ = 0;
  batch_.clear();
  status_ = absl::OkStatus();
}

void BatchBuilder::Add(Element& element) {
  if (rows_ == 0) {
    origin_.Start(element.origin, expected_rows_);
    batch_.resize(element.components.size());
  }
  origin_.Add(element.origin);
  for (size_t i = 0; i < batch_.size(); ++i) {
    if (TakesOneString(batch_[i], rows_, element.components[i])) {
      // Moving it touches no reference count.
      String& place = batch_[i].mutable_flat<String>()[rows_];
      place = std::move(element.components[i].mutable_flat<String>()[0]);
      compactor_.Keep(place);
    } else if (status_.ok()) {
      compactor_.Keep(element.components[i]);
      if (absl::Status status = AddComponent(i, element.components[i]);
          ABSL_PREDICT_FALSE(!status.ok())) {
        status_ = element.origin.Blame(status);
      }
    }
    element.components[i].Reset();
  }
  ++rows_;
}

absl::Status BatchBuilder::AddComponent(size_t index, const Tensor& row) {
  Tensor& batch = batch_[index];
  const bool fits = batch.dtype() == row.dtype() &&
                    batch.shape().dims().subspan(1) == row.shape().dims();
  if (ABSL_PREDICT_FALSE(!fits || rows_ == batch.dim(0))) {
    if (!fits && rows_ > 0) {
      const Origin& first = origin_.first();
      return InvalidArgument(
          "cannot batch tensors of different shapes: in component ", index,
          ", the first element",
          first.file.empty() ? "" : " (" + first.ToString() + ")",
          " has shape ", batch.shape().Subshape(1), " and element ", rows_,
          " has shape ", row.shape(),
          ". Use padded_batch or ragged_batch, or give them one size");
    }
    HR_RETURN_IF_ERROR(Grow(batch, row));
  }
  if (row.data() == batch.data() + rows_ * row.byte_size())
    return absl::OkStatus();
  const auto copy = [&](int64_t begin, int64_t end) {
    CopyElements(row, begin, batch, rows_ * row.size() + begin, end - begin);
  };
  if (splitter_ != nullptr && row.byte_size() >= kMinSplitBytes) {
    SplitCopy(*splitter_, row.size(), DataTypeSize(row.dtype()), copy);
  } else {
    copy(0, row.size());
  }
  return absl::OkStatus();
}

absl::Status BatchBuilder::Grow(Tensor& batch, const Tensor& row) const {
  const int64_t budget = IsIn(row.dtype(), kPlainTypes) ? kMaxFirstPlainBytes
                                                        : kMaxFirstStringBytes;
  const int64_t affordable = budget / std::max<int64_t>(1, row.byte_size());
  TensorShape shape = row.shape();
  shape.InsertDim(
      0, rows_ >= expected_rows_
             ? 2 * rows_
             : std::min(expected_rows_,
                        std::max({affordable, 2 * rows_, int64_t{1}})));
  HR_ASSIGN_OR_RETURN(Tensor larger,
                      Tensor::Allocate(row.dtype(), std::move(shape)));
  if (rows_ > 0) CopyElements(batch, 0, larger, 0, rows_ * row.size());
  batch = std::move(larger);
  return absl::OkStatus();
}

absl::Status BatchBuilder::Finish(Element& batch) {
  HR_RETURN_IF_ERROR(status_);
  for (Tensor& component : batch_) {
    if (component.dim(0) == rows_) continue;
    component = component.Rows(0, rows_);
    Compact(component);
  }
  batch.components = std::move(batch_);
  batch.origin = origin_.Finish();
  return absl::OkStatus();
}

}  // namespace headrace
