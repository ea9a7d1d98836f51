// Non-maximum suppression: a greedy choice of boxes by score, in which each
// chosen box rules out those that overlap it too much.

#include <algorithm>
#include <cmath>
#include <limits>
#include <queue>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/math/cast.h"

namespace headrace::image {
namespace {

struct Rules {
  int64_t max_count = 0;
  float max_overlap = 0;
  float min_score = -std::numeric_limits<float>::infinity();
  // If positive, an overlap lowers a box's score by a Gaussian of this
  // variance, and does not rule it out.
  float sigma = 0;
};

struct Candidate {
  bool operator<(const Candidate& other) const {
    return score != other.score ? score < other.score : index > other.index;
  }

  int32_t index;
  float score;
  // How many of the chosen boxes the score accounts for.
  size_t compared = 0;
};

absl::StatusOr<std::vector<Candidate>> Choose(
    absl::Span<const float> scores, const Rules& rules,
    absl::FunctionRef<float(int64_t, int64_t)> overlap_of,
    const CallContext& call) {
  std::priority_queue<Candidate> queue;
  for (size_t i = 0; i < scores.size(); ++i) {
    if (scores[i] > rules.min_score) {
      queue.push({static_cast<int32_t>(i), scores[i]});
    }
  }
  std::vector<Candidate> chosen;
  while (!queue.empty() && std::ssize(chosen) < rules.max_count) {
    HR_RETURN_IF_ERROR(call.CheckCancelled());
    Candidate next = queue.top();
    queue.pop();
    const float before = next.score;
    bool alive = true;
    // The boxes chosen last are the likeliest to overlap it.
    for (size_t i = chosen.size(); alive && i-- > next.compared;) {
      const float overlap = overlap_of(next.index, chosen[i].index);
      if (rules.sigma > 0) {
        next.score *= std::exp(-0.5f / rules.sigma * overlap * overlap);
        alive = next.score > rules.min_score;
      } else {
        alive = !(overlap > rules.max_overlap);
      }
    }
    if (!alive) continue;
    next.compared = chosen.size();
    next.score == before ? chosen.push_back(next) : queue.push(next);
  }
  return chosen;
}

// Each box is two opposite corners, as y, x, y, x.
float IntersectionOverUnion(const float* a, const float* b) {
  float area_a = 1, area_b = 1, shared = 1;
  for (int axis : {0, 1}) {
    const auto [a_low, a_high] = std::minmax(a[axis], a[axis + 2]);
    const auto [b_low, b_high] = std::minmax(b[axis], b[axis + 2]);
    area_a *= a_high - a_low;
    area_b *= b_high - b_low;
    shared *= std::max(std::min(a_high, b_high) - std::max(a_low, b_low), 0.0f);
  }
  return area_a > 0 && area_b > 0 ? shared / (area_a + area_b - shared) : 0;
}

bool IsPadded(const Node& node) {
  const AttrValue* padded = node.attrs().Find("pad_to_max_output_size");
  return padded != nullptr && padded->b();
}

// Later versions of the op add inputs at the end.
absl::StatusOr<Rules> ReadRules(const KernelContext& ctx) {
  Rules rules = {.max_count = ctx.input(2).scalar<int32_t>()};
  float* const fields[] = {&rules.max_overlap, &rules.min_score, &rules.sigma};
  for (int i = 3; i < ctx.num_inputs(); ++i) {
    HR_ASSIGN_OR_RETURN(const Tensor value,
                        math::Cast(ctx.input(i), DataType::kFloat32));
    *fields[i - 3] = value.scalar<float>();
  }
  if (!(rules.sigma >= 0)) {
    return InvalidArgument("soft_nms_sigma must be at least 0, not ",
                           rules.sigma);
  }
  return rules;
}

// The outputs are the indices, the scores if there are three outputs, and the
// count if there are two or three.
absl::Status WriteChoice(KernelContext& ctx, std::vector<Candidate> chosen,
                         int64_t max_count) {
  if (ctx.num_outputs() > 1) {
    ctx.output(ctx.num_outputs() - 1).SetScalar<int32_t>(chosen.size());
  }
  const int64_t size = IsPadded(ctx.node()) ? max_count : std::ssize(chosen);
  const auto write = [&]<typename T>(T Candidate::* field, absl::Span<T> out) {
    std::ranges::fill(out, T{0});
    std::ranges::transform(chosen, out.begin(), field);
    return absl::OkStatus();
  };
  if (ctx.num_outputs() == 3) {
    HR_ASSIGN_OR_RETURN(Tensor * scores, ctx.Allocate(1, {size}));
    HR_RETURN_IF_ERROR(
        math::ComputeAs(DataType::kFloat32, *scores, [&](Tensor& out) {
          return write(&Candidate::score, out.mutable_flat<float>());
        }));
  }
  HR_ASSIGN_OR_RETURN(const auto indices, ctx.Allocate<int32_t>(0, {size}));
  return write(&Candidate::index, indices);
}

// Input 0 is a matrix of overlaps, or else boxes.
template <bool kGivenOverlaps>
absl::Status Suppress(KernelContext& ctx) {
  HR_RETURN_IF_ERROR(ctx.InferShapes().status());
  HR_ASSIGN_OR_RETURN(const Rules rules, ReadRules(ctx));
  if (!kGivenOverlaps && !(rules.max_overlap >= 0 && rules.max_overlap <= 1)) {
    return InvalidArgument("iou_threshold must be in [0, 1], not ",
                           rules.max_overlap);
  }
  HR_ASSIGN_OR_RETURN(const Tensor matrix,
                      math::Cast(ctx.input(0), DataType::kFloat32));
  HR_ASSIGN_OR_RETURN(const Tensor scores,
                      math::Cast(ctx.input(1), DataType::kFloat32));
  const float* rows = matrix.flat<float>().data();
  const auto overlap = [&](int64_t i, int64_t j) {
    return kGivenOverlaps ? rows[i * scores.size() + j]
                          : IntersectionOverUnion(rows + 4 * i, rows + 4 * j);
  };
  HR_ASSIGN_OR_RETURN(std::vector<Candidate> chosen,
                      Choose(scores.flat<float>(), rules, overlap, ctx.call()));
  return WriteChoice(ctx, std::move(chosen), rules.max_count);
}

template <bool kGivenOverlaps>
absl::Status ChoiceShape(InferenceContext& c) {
  HR_ASSIGN_OR_RETURN(const TensorShape scores, c.WithRank(1, 1));
  const TensorShape wanted = {scores.dim(0),
                              kGivenOverlaps ? scores.dim(0) : 4};
  if (!c.input(0).IsCompatibleWith(wanted)) {
    return InvalidArgument(kGivenOverlaps ? "overlaps" : "boxes",
                           " must have shape ", wanted, ", not ", c.input(0));
  }
  for (int i = 2; i < c.num_inputs(); ++i) {
    HR_RETURN_IF_ERROR(c.WithRank(i, 0).status());
  }
  const std::optional<int64_t> max_count = c.input_int(2);
  if (max_count && *max_count < 0) {
    return InvalidArgument("max_output_size must be at least 0, not ",
                           *max_count);
  }
  const TensorShape list = {IsPadded(c.node()) ? max_count.value_or(kUnknownDim)
                                               : kUnknownDim};
  for (int i = 0; i < c.num_outputs(); ++i) {
    c.set_output(i, i > 0 && i == c.num_outputs() - 1 ? TensorShape() : list);
  }
  return absl::OkStatus();
}

void OfBoxes(OpBuilder& op) {
  op.Attr("T: {float16, float32} = float32")
      .Shape(ChoiceShape<false>)
      .Compute(Suppress<false>);
}

HR_REGISTER_OP(
    "NonMaxSuppressionV2(boxes: T, scores: T, max_output_size: int32, "
    "iou_threshold: T_threshold) -> (selected_indices: int32)")
    .Attr("T_threshold: {float16, float32} = float32")
    .With(OfBoxes);

HR_REGISTER_OP(
    "NonMaxSuppressionV3(boxes: T, scores: T, max_output_size: int32, "
    "iou_threshold: T_threshold, score_threshold: T_threshold) -> "
    "(selected_indices: int32)")
    .Attr("T_threshold: {float16, float32} = float32")
    .With(OfBoxes);

HR_REGISTER_OP(
    "NonMaxSuppressionV4(boxes: T, scores: T, max_output_size: int32, "
    "iou_threshold: T_threshold, score_threshold: T_threshold) -> "
    "(selected_indices: int32, valid_outputs: int32)")
    .Attr("T_threshold: {float16, float32} = float32")
    .Attr("pad_to_max_output_size: bool = false")
    .With(OfBoxes);

HR_REGISTER_OP(
    "NonMaxSuppressionV5(boxes: T, scores: T, max_output_size: int32, "
    "iou_threshold: T, score_threshold: T, soft_nms_sigma: T) -> "
    "(selected_indices: int32, selected_scores: T, valid_outputs: int32)")
    .Attr("pad_to_max_output_size: bool = false")
    .With(OfBoxes);

HR_REGISTER_OP(
    "NonMaxSuppressionWithOverlaps(overlaps: float32, scores: float32, "
    "max_output_size: int32, overlap_threshold: float32, "
    "score_threshold: float32) -> (selected_indices: int32)")
    .Shape(ChoiceShape<true>)
    .Compute(Suppress<true>);

}  // namespace
}  // namespace headrace::image
