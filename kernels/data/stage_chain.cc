#include "headrace/kernels/data/stage_chain.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "headrace/grappler/vectorization.h"

namespace headrace {
namespace {

// A shorter run is cheaper element by element.
constexpr int64_t kMinRunRows = 4;
// What a run computes stays in a core's own cache.
constexpr int64_t kMaxRunBytes = 512 << 10;
constexpr int64_t kMaxRunRows = 4096;
// Shapes do not tell how long strings are. A run that makes some is kept to
// about this much, since it is weighed only once it exists.
constexpr uint64_t kMaxAllocatedBytes = 8 << 20;
// A few rows say little about many.
constexpr int64_t kMaxRunGrowth = 8;
// Where no batch gives their length, runs start short, so that a consumer of a
// few elements does not wait for many.
constexpr int64_t kFirstRunLength = 8;
constexpr int64_t kLastRunLength = 256;

// Or sequences from them, such as tokens, which are as long as the strings are.
bool MakesStrings(const NodePtr& node) {
  // A function may make them within.
  if (node->function_depth() > 0) return true;
  const auto is_string = [](const Output& value) {
    return value.dtype() == DataType::kString && value.constant() == nullptr;
  };
  const bool takes_strings = std::ranges::any_of(node->inputs(), is_string);
  return std::ranges::any_of(OutputsOf(node), [&](const Output& output) {
    return is_string(output) ||
           (takes_strings && !output.shape().is_fully_defined());
  });
}

// Whether a function's result holds `count` elements.
bool Holds(const RowBlock::Column& column, int64_t count) {
  if (column.values.rank() == 0) return false;
  if (!column.is_ragged()) return column.values.dim(0) == count;
  return column.splits.size() == count + 1 &&
         column.splits.flat<int64_t>().back() == column.values.dim(0);
}

// Passes a run to a vectorized function. It takes the columns.
void SetArguments(Frame& frame, const Tensor& positions,
                  absl::Span<RowBlock::Column> columns) {
  int index = 0;
  frame.argument(index++) = positions;
  for (RowBlock::Column& column : columns) {
    const bool ragged = column.is_ragged();
    frame.argument(index++) = std::move(column.values);
    if (ragged) frame.argument(index++) = std::move(column.splits);
  }
}

}  // namespace

absl::StatusOr<ElementSpec> StageChain::ResultElement(InferenceContext& c) {
  const absl::Span<const AttrValue> functions = c.attr("functions").list();
  const absl::Span<const AttrValue> filters = c.attr("filters").list();
  if (functions.size() != filters.size()) {
    return InvalidArgument("`filters` needs ", functions.size(),
                           " entries, not ", filters.size());
  }
  ElementSpec element = InputElement(c);
  for (size_t i = 0; i < functions.size(); ++i) {
    const FunctionPtr function = functions[i].function();
    if (function->Is(kSideEffect)) {
      return InvalidArgument("function ", i, " has side effects");
    }
    HR_RETURN_IF_ERROR(function->CheckArguments(element));
    ElementSpec results = function->result_specs();
    if (!filters[i].b()) {
      element = std::move(results);
    } else if (results.size() != 1 || results[0].dtype != DataType::kBool) {
      return InvalidArgument("the predicate must return a scalar bool, not (",
                             ToString(results), ")");
    }
  }
  return element;
}

absl::StatusOr<std::shared_ptr<const StageChain>> StageChain::Compile(
    const Node& node) {
  const absl::Span<const AttrValue> functions = node.attr("functions").list();
  const absl::Span<const AttrValue> filters = node.attr("filters").list();
  auto chain = std::make_shared<StageChain>();
  chain->batch_size_ = node.attr("batch_size").i();
  for (size_t i = 0; i < std::min(functions.size(), filters.size()); ++i) {
    chain->stages_.push_back({filters[i].b(), functions[i].function()});
    HR_RETURN_IF_ERROR(functions[i].function()->Compiled().status());
  }
  if (const auto& element = node.input(0).spec().element) {
    chain->Vectorize(*element);
  }
  return chain;
}

void StageChain::Vectorize(const ElementSpec& element) {
  if (!std::ranges::all_of(element, &TensorShape::is_fully_defined,
                           &TensorSpec::shape)) {
    return;
  }
  ElementSpec row = element;
  int64_t bytes = 1;
  for (Stage& stage : stages_) {
    absl::StatusOr<grappler::Vectorized> vectorized =
        grappler::Vectorize(*stage.on_element, row);
    if (!vectorized.ok() || !vectorized->function->Compiled().ok()) return;
    if (stage.filters && !vectorized->results[0].shape.is_scalar()) return;
    for (const TensorSpec& result : vectorized->results) {
      stage.ragged_results.push_back(!result.shape.is_fully_defined());
    }
    if (!stage.filters) row = std::move(vectorized->results);
    makes_strings_ |=
        std::ranges::any_of(stage.on_element->body(), MakesStrings);
    stage.on_run = std::move(vectorized->function);
    bytes = std::max(bytes, vectorized->cost.bytes);
  }
  if (stages_.empty()) return;
  row_spec_ = element;
  // A power of two divides the usual batch sizes.
  max_rows_by_shapes_ = static_cast<int64_t>(std::bit_floor<uint64_t>(
      std::clamp(kMaxRunBytes / bytes, kMinRunRows, kMaxRunRows)));
  max_rows_ = makes_strings_ ? kMinRunRows : max_rows_by_shapes_;
}

int64_t StageChain::RunLength(int64_t position) const {
  return std::min(max_rows_.load(std::memory_order_relaxed),
                  batch_size_ > 0
                      ? batch_size_ - position % batch_size_
                      : std::clamp(position, kFirstRunLength, kLastRunLength));
}

bool StageChain::Takes(const RowBlock& rows) const {
  return rows.size >= kMinRunRows && !row_spec_.empty() &&
         std::ranges::equal(
             rows.columns, row_spec_,
             [](const RowBlock::Column& column, const TensorSpec& spec) {
               return !column.is_ragged() &&
                      column.values.shape().dims().subspan(1) ==
                          spec.shape.dims();
             });
}

void StageChain::NoteRun(int64_t rows, uint64_t bytes) const {
  if (!makes_strings_ || row_spec_.empty() || rows == 0) return;
  const int64_t before = max_rows_.load(std::memory_order_relaxed);
  const auto most = static_cast<uint64_t>(
      std::min(max_rows_by_shapes_, std::max(before, kMaxRunGrowth * rows)));
  const auto fitting = static_cast<int64_t>(std::bit_floor(
      std::clamp<uint64_t>(kMaxAllocatedBytes * rows / (bytes + 1), 1, most)));
  if (fitting != before) max_rows_.store(fitting, std::memory_order_relaxed);
}

ChainCaller::ChainCaller(const StageChain& chain, const RandomState& random,
                         const IteratorContext& context)
    : chain_(chain), random_(random), sampler_(context.consumer) {
  call_.cancellation = context.cancellation;
  for (const StageChain::Stage& stage : chain.stages_) {
    element_frames_.emplace_back(**stage.on_element->Compiled());
    if (chain.row_spec_.empty()) continue;
    run_frames_.emplace_back(**stage.on_run->Compiled());
  }
}

void ChainCaller::ApplyToRun(Backlog& run) {
  std::vector<Piece>& pieces = run.pieces();
  inputs_.clear();
  inputs_.swap(pieces);
  call_.timer = sampler_.ForNextCall();
  const uint64_t allocated = Buffer::AllocatedByThisThread();
  const auto keep = [&](Piece& piece) {
    for (RowBlock::Column& column : piece.rows.columns) {
      compactor_.Keep(column.values);
    }
    if (piece.size() > 0) pieces.push_back(std::move(piece));
  };
  for (Piece& in : inputs_) {
    if (!in.status.ok()) {
      keep(in);
    } else if (Piece all; chain_.Takes(in.rows) && ApplyToBlock(in, all).ok()) {
      keep(all);
    } else {
      for (int64_t row = 0; row < in.rows.size; ++row) {
        Piece one = {.first = in.first + row};
        one.status = ApplyToElement(in, row, one);
        keep(one);
      }
    }
  }
  chain_.NoteRun(run.span(), Buffer::AllocatedByThisThread() - allocated);
  inputs_.clear();
}

absl::Status ChainCaller::ApplyToElement(const Piece& in, int64_t row,
                                         Piece& out) {
  HR_RETURN_IF_ERROR(in.rows.Get(row, element_));
  call_.random = random_.At(out.first);
  const absl::StatusOr<bool> passes = CallStages(element_.components);
  if (!passes.ok()) return element_.origin.Blame(passes.status());
  if (*passes) out.rows.Take(element_);
  return absl::OkStatus();
}

absl::StatusOr<bool> ChainCaller::CallStages(Components& components) {
  auto frame = element_frames_.begin();
  for (const StageChain::Stage& stage : chain_.stages_) {
    int index = 0;
    if (!stage.filters) {
      for (Tensor& value : components) {
        frame->argument(index++) = std::move(value);
      }
      components.resize(stage.on_element->results().size());
      HR_RETURN_IF_ERROR(frame++->Run(call_, absl::MakeSpan(components)));
      continue;
    }
    for (const Tensor& value : components) frame->argument(index++) = value;
    Tensor verdict;
    HR_RETURN_IF_ERROR(frame++->Run(call_, {&verdict, 1}));
    if (verdict.rank() != 0) {
      return InvalidArgument("a predicate must return a scalar, not shape ",
                             verdict.shape());
    }
    if (!verdict.scalar<bool>()) return false;
  }
  return true;
}

absl::Status ChainCaller::ApplyToBlock(const Piece& in, Piece& out) {
  // It shares the tensors, so no kernel overwrites what a second try needs.
  out.rows = in.rows;
  out.rows.is_lasting = false;
  HR_RETURN_IF_ERROR(
      out.positions.Reallocate(DataType::kInt64, {in.rows.size}));
  const absl::Span<int64_t> positions = out.positions.mutable_flat<int64_t>();
  std::iota(positions.begin(), positions.end(), in.first);
  call_.random = random_;
  auto frame = run_frames_.begin();
  for (const StageChain::Stage& stage : chain_.stages_) {
    if (out.rows.size == 0) break;
    HR_RETURN_IF_ERROR(stage.filters ? FilterRun(*frame++, out)
                                     : MapRun(stage, *frame++, out));
  }
  return absl::OkStatus();
}

absl::Status ChainCaller::MapRun(const StageChain::Stage& stage, Frame& frame,
                                 Piece& piece) {
  auto& columns = piece.rows.columns;
  SetArguments(frame, piece.positions, absl::MakeSpan(columns));
  results_.resize(stage.on_run->results().size());
  HR_RETURN_IF_ERROR(frame.Run(call_, absl::MakeSpan(results_)));
  columns.resize(stage.ragged_results.size());
  auto result = results_.begin();
  for (size_t i = 0; i < columns.size(); ++i) {
    columns[i] = {std::move(*result++)};
    if (stage.ragged_results[i]) columns[i].splits = std::move(*result++);
    if (!Holds(columns[i], piece.rows.size))
      return Internal("a run lost its rows");
  }
  return absl::OkStatus();
}

absl::Status ChainCaller::FilterRun(Frame& frame, Piece& piece) {
  auto arguments = piece.rows.columns;
  SetArguments(frame, piece.positions, absl::MakeSpan(arguments));
  Tensor verdicts;
  HR_RETURN_IF_ERROR(frame.Run(call_, {&verdicts, 1}));
  if (verdicts.size() != piece.rows.size)
    return Internal("a run lost its rows");
  const absl::Span<const uint8_t> passes = verdicts.bits<uint8_t>();
  if (kept_.size() < passes.size()) kept_.resize(passes.size());
  // Without a branch, since verdicts are often unpredictable.
  int64_t* const kept = kept_.data();
  size_t count = 0;
  for (size_t row = 0; row < passes.size(); ++row) {
    kept[count] = static_cast<int64_t>(row);
    count += passes[row] != 0;
  }
  if (count == passes.size()) return absl::OkStatus();
  HR_ASSIGN_OR_RETURN(piece.rows, piece.rows.Pick({kept, count}));
  HR_ASSIGN_OR_RETURN(Tensor positions,
                      Tensor::Allocate(DataType::kInt64, {piece.rows.size}));
  CopyRows(piece.positions, {kept, count}, positions, 0);
  piece.positions = std::move(positions);
  return absl::OkStatus();
}

}  // namespace headrace
