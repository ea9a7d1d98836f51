#include "headrace/kernels/data/row_batcher.h"

#include <algorithm>
#include <utility>
#include <vector>

#include "headrace/kernels/data/run_batch_builder.h"

namespace headrace {
namespace {

const Origin& OriginOf(const Rows& rows, int64_t row, InputRun& run) {
  return run.origins().Get(rows.positions.flat<int64_t>()[row] -
                           run.position());
}

class StackingBatcher final : public RowBatcher {
  void Start() override { builder_.Start(); }

  void Add(const Rows& rows, int64_t begin, int64_t end,
           InputRun& run) override {
    while (begin < end) {
      const int64_t count = EndOfLikeShapes(rows, begin, end) - begin;
      for (const Column& column : rows.columns) {
        stacks_.push_back(Stack(column, begin, count));
      }
      if (run.origins().empty()) {
        builder_.Add(stacks_, 0, count, Origin());
      } else {
        builder_.AddEach(stacks_, 0, count, [&](int64_t i) -> const Origin& {
          return OriginOf(rows, begin + i, run);
        });
      }
      stacks_.clear();
      begin += count;
    }
  }

  absl::Status Finish(Element& batch) override {
    return builder_.Finish(batch);
  }

  static int64_t EndOfLikeShapes(const Rows& rows, int64_t begin, int64_t end) {
    for (const Column& column : rows.columns) {
      if (!column.is_ragged()) continue;
      const absl::Span<const int64_t> splits = column.splits.flat<int64_t>();
      const int64_t length = splits[begin + 1] - splits[begin];
      for (int64_t row = begin + 1; row < end; ++row) {
        if (splits[row + 1] - splits[row] != length) end = row;
      }
    }
    return end;
  }

  // Requires that the elements have one shape.
  static Tensor Stack(const Column& column, int64_t begin, int64_t count) {
    if (!column.is_ragged()) return column.values.Rows(begin, begin + count);
    const absl::Span<const int64_t> splits = column.splits.flat<int64_t>();
    TensorShape shape = column.values.shape();
    shape.set_dim(0, splits[begin + 1] - splits[begin]);
    shape.InsertDim(0, count);
    return column.values.Rows(splits[begin], splits[begin + count])
        .Reshaped(std::move(shape));
  }

  RunBatchBuilder builder_;
  std::vector<Tensor> stacks_;
};

class PaddingBatcher final : public RowBatcher {
 public:
  PaddingBatcher(const Padder& padder, const IteratorContext& context)
      : padder_(padder), context_(context) {}

 private:
  struct Part {
    Rows rows;
    int64_t begin;
    int64_t end;
  };

  void Start() override {
    parts_.clear();
    count_ = 0;
  }

  void Add(const Rows& rows, int64_t begin, int64_t end,
           InputRun& run) override {
    if (parts_.empty()) origin_.Start(OriginOf(rows, begin, run), end - begin);
    for (int64_t row = begin; row < end; ++row) {
      origin_.Add(OriginOf(rows, row, run));
    }
    parts_.push_back({rows, begin, end});
    count_ += end - begin;
  }

  absl::Status Finish(Element& batch) override {
    batch.origin = origin_.Finish();
    batch.components.resize(parts_[0].rows.columns.size());
    for (size_t i = 0; i < batch.components.size(); ++i) {
      ListRows(i);
      HR_ASSIGN_OR_RETURN(batch.components[i],
                          padder_.Pad(context_, i, rows_, [&](int64_t row) {
                            return batch.origin.Row(row, count_);
                          }));
    }
    parts_.clear();
    return absl::OkStatus();
  }

  void ListRows(size_t component) {
    size_t most_sizes = 0;
    for (const Part& part : parts_) {
      most_sizes +=
          (part.end - part.begin) * part.rows.columns[component].values.rank();
    }
    sizes_.resize(most_sizes);
    int64_t* sizes = sizes_.data();
    rows_.clear();
    for (const auto& [rows, begin, end] : parts_) {
      const auto& [values, splits] = rows.columns[component];
      const absl::Span<const int64_t> dims = values.shape().dims();
      const size_t step = values.byte_size() / std::max<int64_t>(1, dims[0]);
      for (int64_t row = begin; row < end; ++row) {
        if (!rows.columns[component].is_ragged()) {
          rows_.push_back({values.data() + row * step, dims.subspan(1)});
          continue;
        }
        const int64_t* split = &splits.flat<int64_t>()[row];
        rows_.push_back({values.data() + *split * step, {sizes, dims.size()}});
        *sizes++ = split[1] - split[0];
        for (const int64_t size : dims.subspan(1)) *sizes++ = size;
      }
    }
  }

  const Padder& padder_;
  const IteratorContext& context_;
  std::vector<Part> parts_;
  int64_t count_ = 0;
  BatchOrigin origin_;
  std::vector<Padder::Row> rows_;
  std::vector<int64_t> sizes_;  // What the ragged ones among `rows_` point to.
};

}  // namespace

std::unique_ptr<RowBatcher> RowBatcher::Stacking() {
  return std::make_unique<StackingBatcher>();
}

std::unique_ptr<RowBatcher> RowBatcher::Padding(
    const Padder& padder, const IteratorContext& context) {
  return std::make_unique<PaddingBatcher>(padder, context);
}

}  // namespace headrace
