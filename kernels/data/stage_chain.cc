#include "headrace/kernels/data/stage_chain.h"

#include <algorithm>
#include <bit>
#include <numeric>
#include <utility>

#include "headrace/framework/tensor_util.h"
#include "headrace/framework/type_dispatch.h"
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

bool MakesStrings(const NodePtr& node) {
  // A function may make them within.
  if (node->function_depth() > 0) return true;
  return std::ranges::any_of(OutputsOf(node), [](const Output& output) {
    return output.dtype() == DataType::kString && output.constant() == nullptr;
  });
}

absl::StatusOr<Tensor> GatherRows(const Tensor& from,
                                  absl::Span<const int64_t> rows) {
  TensorShape shape = from.shape();
  shape.set_dim(0, std::ssize(rows));
  HR_ASSIGN_OR_RETURN(Tensor to, Tensor::Allocate(from.dtype(), shape));
  const int64_t width = from.size() / from.dim(0);
  DispatchBySize(from.dtype(), [&]<typename T>() {
    const T* in = from.bits<T>().data();
    T* out = to.mutable_bits<T>().data();
    if (width == 1) {
      for (const int64_t row : rows) *out++ = in[row];
    } else {
      for (const int64_t row : rows) {
        out = std::copy_n(in + row * width, width, out);
      }
    }
  });
  return to;
}

absl::StatusOr<Column> GatherRows(const Column& from,
                                  absl::Span<const int64_t> rows) {
  Column to;
  if (!from.is_ragged()) {
    HR_ASSIGN_OR_RETURN(to.values, GatherRows(from.values, rows));
    return to;
  }
  HR_RETURN_IF_ERROR(
      to.splits.Reallocate(DataType::kInt64, {std::ssize(rows) + 1}));
  const absl::Span<const int64_t> splits = from.splits.flat<int64_t>();
  const absl::Span<int64_t> kept = to.splits.mutable_flat<int64_t>();
  kept[0] = 0;
  for (size_t i = 0; i < rows.size(); ++i) {
    kept[i + 1] = kept[i] + splits[rows[i] + 1] - splits[rows[i]];
  }
  TensorShape shape = from.values.shape();
  const int64_t width = shape.Subshape(1).num_elements();
  shape.set_dim(0, kept.back());
  HR_RETURN_IF_ERROR(to.values.Reallocate(from.values.dtype(), shape));
  for (size_t i = 0; i < rows.size(); ++i) {
    CopyElements(from.values, splits[rows[i]] * width, to.values,
                 kept[i] * width, (kept[i + 1] - kept[i]) * width);
  }
  return to;
}

// Whether a function's result holds `count` elements.
bool Holds(const Column& column, int64_t count) {
  if (column.values.rank() == 0) return false;
  if (!column.is_ragged()) return column.values.dim(0) == count;
  return column.splits.size() == count + 1 &&
         column.splits.flat<int64_t>().back() == column.values.dim(0);
}

// Passes a run to a vectorized function. It takes the columns.
void SetArguments(Frame& frame, Rows& rows) {
  int index = 0;
  frame.argument(index++) = rows.positions;
  for (Column& column : rows.columns) {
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

void StageChain::NoteRun(int64_t rows, uint64_t bytes) const {
  if (!makes_strings_ || row_spec_.empty() || rows == 0) return;
  const int64_t before = max_rows();
  const auto most = static_cast<uint64_t>(
      std::min(max_rows_by_shapes_, std::max(before, kMaxRunGrowth * rows)));
  const auto fitting = static_cast<int64_t>(std::bit_floor(
      std::clamp<uint64_t>(kMaxAllocatedBytes * rows / (bytes + 1), 1, most)));
  if (fitting != before) max_rows_.store(fitting, std::memory_order_relaxed);
}

ChainCaller::ChainCaller(const StageChain& chain, const RandomState& random,
                         const IteratorContext& context)
    : chain_(chain), random_(random) {
  call_.cancellation = context.cancellation;
  for (const StageChain::Stage& stage : chain.stages_) {
    element_frames_.emplace_back(**stage.on_element->Compiled());
    if (chain.row_spec().empty()) continue;
    run_frames_.emplace_back(**stage.on_run->Compiled());
  }
}

void ChainCaller::Apply(InputRun& run, std::vector<Piece>& pieces) {
  pieces.clear();
  const uint64_t allocated = Buffer::AllocatedByThisThread();
  int64_t done = 0;
  if (Rows rows; run.rows() >= kMinRunRows && ApplyToRun(run, rows).ok()) {
    if (rows.size() > 0) pieces.push_back({absl::OkStatus(), std::move(rows)});
    done = run.rows();
  }
  for (; done < run.size(); ++done) {
    Piece& piece = pieces.emplace_back();
    piece.rows.positions = Tensor::Vector<int64_t>({run.position() + done});
    piece.status = ApplyToElement(run, done, piece.rows);
    if (piece.rows.size() == 0) pieces.pop_back();
  }
  chain_.NoteRun(run.rows(), Buffer::AllocatedByThisThread() - allocated);
  run.Release();
  for (Piece& piece : pieces) {
    for (Column& column : piece.rows.columns) compactor_.Keep(column.values);
  }
}

absl::Status ChainCaller::ApplyToElement(InputRun& run, int64_t index,
                                         Rows& rows) {
  HR_RETURN_IF_ERROR(run.Get(index, element_));
  call_.random = random_.At(run.position() + index);
  const absl::StatusOr<bool> passes = CallStages(element_.components);
  if (!passes.ok()) return element_.origin.Blame(passes.status());
  if (!*passes) {
    rows = {};
    return absl::OkStatus();
  }
  for (Tensor& component : element_.components) {
    if (component.rank() == kMaxRank) {
      return InvalidArgument("a batch's rank would be too high");
    }
    rows.columns.push_back(
        {component.Reshaped(TensorShape{1}.Concatenate(component.shape()))});
    component.Reset();
  }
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

absl::Status ChainCaller::ApplyToRun(const InputRun& run, Rows& rows) {
  HR_RETURN_IF_ERROR(rows.positions.Reallocate(DataType::kInt64, {run.rows()}));
  const absl::Span<int64_t> positions = rows.positions.mutable_flat<int64_t>();
  std::iota(positions.begin(), positions.end(), run.position());
  for (const Tensor& stack : run.stacks()) {
    rows.columns.push_back({stack.Rows(0, run.rows())});
  }
  call_.random = random_;
  auto frame = run_frames_.begin();
  for (const StageChain::Stage& stage : chain_.stages_) {
    if (rows.size() == 0) break;
    HR_RETURN_IF_ERROR(stage.filters ? FilterRun(*frame++, rows)
                                     : MapRun(stage, *frame++, rows));
  }
  return absl::OkStatus();
}

absl::Status ChainCaller::MapRun(const StageChain::Stage& stage, Frame& frame,
                                 Rows& rows) {
  SetArguments(frame, rows);
  results_.resize(stage.on_run->results().size());
  HR_RETURN_IF_ERROR(frame.Run(call_, absl::MakeSpan(results_)));
  rows.columns.clear();
  auto result = results_.begin();
  for (const bool ragged : stage.ragged_results) {
    Column& column = rows.columns.emplace_back(Column{std::move(*result++)});
    if (ragged) column.splits = std::move(*result++);
    if (!Holds(column, rows.size())) return Internal("a run lost its rows");
  }
  return absl::OkStatus();
}

absl::Status ChainCaller::FilterRun(Frame& frame, Rows& rows) {
  Rows arguments = rows;
  SetArguments(frame, arguments);
  Tensor verdicts;
  HR_RETURN_IF_ERROR(frame.Run(call_, {&verdicts, 1}));
  if (verdicts.size() != rows.size()) return Internal("a run lost its rows");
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
  for (Column& column : rows.columns) {
    HR_ASSIGN_OR_RETURN(column, GatherRows(column, {kept, count}));
  }
  HR_ASSIGN_OR_RETURN(rows.positions,
                      GatherRows(rows.positions, {kept, count}));
  return absl::OkStatus();
}

}  // namespace headrace
