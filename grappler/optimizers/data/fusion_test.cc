// The passes that remove or join stages.

#include <string>

#include "absl/strings/escaping.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/grappler/optimizers/data/rewrite_testing.h"

namespace headrace::grappler {
namespace {

const std::string kDraw = "RandomUniformInt([], 0, 99, seed=1)";

TEST(NoopElimination, RemovesWhatDoesNothing) {
  for (const std::string stage :
       {"take(-1)", "take(-2)", "skip(0)", "repeat(1)", "shard(1, 0)",
        "map(fn(x) { x })", "parallel_map(fn(x) { Identity(Identity(x)) })",
        "take(-1) | skip(0) | repeat(1)"}) {
    ExpectRewrite("noop_elimination", "range(5) | " + stage, "range(5)");
    ExpectRewrite("noop_elimination", "range(5) | " + stage + " | batch(2)",
                  "range(5) | batch(2)");
  }
}

TEST(NoopElimination, KeepsWhatDoesSomething) {
  for (const std::string stage :
       {"take(0)", "skip(-1)", "repeat(0)", "shard(2, 0)", "shard(1, 1)",
        "shard(1, 0, require_non_empty=true)", "prefetch(0)",
        "map(fn(x) { Touch(x) })", "map(fn(x) { FloorDiv(1, x); x })",
        "map(fn(x, y) { x }, {7})",
        "flat_map(fn(x) { range(3) | repeat(x) })"}) {
    ExpectUnchanged("noop_elimination", "range(5) | " + stage);
  }
  const std::string pairs = "zip({range(3), range(1, 4)}) | ";
  ExpectUnchanged("noop_elimination", pairs + "map(fn(x, y) { y, x })");
  ExpectUnchanged("noop_elimination", pairs + "map(fn(x, y) { x })");
}

TEST(NoopElimination, ServesEveryConsumer) {
  ExpectRewrite("noop_elimination", "a = range(3) | skip(0); zip({a, a})",
                "a = range(3); zip({a, a})");
}

TEST(ShuffleAndRepeatFusion, KeepsTheSeededOrder) {
  ExpectRewrite("shuffle_and_repeat_fusion",
                "range(9) | shuffle(4, 1, 2) | repeat(3)",
                "range(9) | shuffle_and_repeat(4, 1, 2, 3)");
  ExpectRewrite(
      "shuffle_and_repeat_fusion",
      "range(9) | shuffle(4, 1, reshuffle_each_iteration=false) | repeat(-1)",
      "range(9) | shuffle_and_repeat(4, 1, 0, -1, "
      "reshuffle_each_iteration=false)");
  ExpectUnchanged("shuffle_and_repeat_fusion",
                  "range(9) | repeat(3) | shuffle(4)");
  ExpectUnchanged("shuffle_and_repeat_fusion",
                  "range(9) | shuffle(4) | batch(2) | repeat(3)");
}

TEST(MapFusion, CollapsesChains) {
  ExpectRewrite("map_fusion",
                "range(5) | map(fn(x) { Add(x, 1) }) | map(fn(x) { x, Neg(x) })"
                "| map(fn(x, y) { Mul(x, y) })",
                "range(5) | map(fn(x) { a = Add(x, 1); Mul(a, Neg(a)) })");
  ExpectRewrite("map_fusion",
                "range(5) | parallel_map(fn(x) { Add(x, 1) })"
                "| parallel_map(fn(x) { Neg(x) })",
                "range(5) | parallel_map(fn(x) { Neg(Add(x, 1)) })");
}

TEST(MapFusion, CombinesAttributes) {
  ExpectRewrite("map_fusion",
                "range(5) | map(fn(x) { Neg(x) }, preserve_cardinality=true, "
                "force_synchronous=true) | map(fn(x) { x }, "
                "use_inter_op_parallelism=false)",
                "range(5) | map(fn(x) { Neg(x) }, force_synchronous=true)");
  ExpectRewrite(
      "map_fusion",
      R"(range(5) | parallel_map(fn(x) { Neg(x) }, deterministic="true")
                  | parallel_map(fn(x) { x }))",
      R"(range(5) | parallel_map(fn(x) { Neg(x) }, deterministic="true"))");
}

TEST(MapFusion, KeepsAnOpThatCanFailThoughItsResultIsDropped) {
  ExpectRewrite("map_fusion",
                "range(3) | map(fn(x) { x, FloorDiv(6, x) })"
                "| map(fn(x, y) { x })",
                "range(3) | map(fn(x) { FloorDiv(6, x); x })");
}

TEST(MapFusion, KeepsTheDrawsOfOneFunction) {
  const std::string draw = "map(fn(x) { Add(x, " + kDraw + ") })";
  const std::string negate = "map(fn(x) { Neg(x) })";
  ExpectRewrite("map_fusion", "range(5) | " + draw + " | " + negate,
                "range(5) | map(fn(x) { Neg(Add(x, " + kDraw + ")) })");
  ExpectRewrite("map_fusion", "range(5) | " + negate + " | " + draw,
                "range(5) | map(fn(x) { Add(Neg(x), " + kDraw + ") })");
  ExpectUnchanged("map_fusion", "range(5) | " + draw + " | " + draw);
}

TEST(MapFusion, KeepsASideEffectOutOfAMapThatWillBeParallel) {
  const std::string_view graph =
      "range(5) | map(fn(x) { Neg(x) }) | map(fn(x) { Touch(x) })";
  ExpectRewrite("map_fusion", graph, "range(5) | map(fn(x) { Touch(Neg(x)) })");
  ExpectRewrite(
      "map_fusion map_parallelization", graph,
      R"(range(5) | parallel_map(fn(x) { Neg(x) }, deterministic="true")
                            | map(fn(x) { Touch(x) }))");
}

TEST(MapFusion, KeepsACallbackOutOfAMapThatWillBeParallel) {
  ExpectRewrite(
      "map_fusion map_parallelization",
      "range(5) | map(fn(x) { Neg(x) }) | map(fn(x) { Callback(x) })",
      R"(range(5) | parallel_map(fn(x) { Neg(x) }, deterministic="true")
                            | map(fn(x) { Callback(x) }))");
}

TEST(MapFusion, Guards) {
  const std::string first = "range(5) | parallel_map(fn(x) { Neg(x) }) | ";
  for (const std::string second :
       {"map(fn(x) { Neg(x) })", "parallel_map(fn(x) { Neg(x) }, 4)",
        "parallel_map(fn(x, y) { Add(x, y) }, {7})",
        R"(parallel_map(fn(x) { Neg(x) }, deterministic="false"))",
        "parallel_map(fn(x) { Neg(x) }, use_unbounded_threadpool=true)",
        "parallel_map(fn(x) { Callback(x) })",
        "take(3) | parallel_map(fn(x) { Neg(x) })"}) {
    ExpectUnchanged("map_fusion", first + second);
  }
  ExpectUnchanged("map_fusion map_fusion:autotune:false",
                  first + "parallel_map(fn(x) { Neg(x) })");
}

TEST(FilterFusion, CallsTheSecondPredicateOnlyWhereTheFirstHolds) {
  ExpectRewrite("filter_fusion",
                "range(9) | filter(fn(x) { Greater(x, 0) })"
                "| filter(fn(x) { Less(FloorDiv(8, x), 3) })",
                R"(range(9) | filter(fn(x) {
                     StatelessIf(fn(x: int64[]) { Less(FloorDiv(8, x), 3) },
                                 fn(x: int64[]) { false },
                                 Greater(x, 0), {x}, Tout=[bool]) }))");
}

TEST(FilterFusion, Guards) {
  const std::string first = "range(9) | filter(fn(x) { Greater(x, 0) }) | ";
  ExpectUnchanged("filter_fusion",
                  first + "filter(fn(x, y) { Less(x, y) }, {7})");
  ExpectUnchanged("filter_fusion",
                  first + "filter(fn(x) { Less(x, " + kDraw + ") })");
  ExpectUnchanged("filter_fusion",
                  "range(9) | filter(fn(x: int64<unknown>) { Greater(x, 0) })"
                  "| filter(fn(x) { Less(x, 5) })");
}

const std::string kVerdict =
    "| filter(fn(x, y) { y }) | map(fn(x, y) { x }, force_synchronous=true, "
    "preserve_cardinality=true)";

TEST(MapAndFilterFusion, KeepsACallbackOutOfAParallelMap) {
  ExpectUnchanged("map_and_filter_fusion",
                  "range(5) | parallel_map(fn(x) { Neg(x) }, 4)"
                  "| filter(fn(x) { Less(Callback(x), -1) })");
}

TEST(MapAndFilterFusion, MovesThePredicateIntoTheMap) {
  ExpectRewrite(
      "map_and_filter_fusion",
      "range(9) | map(fn(x) { FloorDiv(8, x) }) | filter(fn(x) { Less(x, 3) })",
      "range(9) | map(fn(x) { y = FloorDiv(8, x); y, Less(y, 3) })" + kVerdict);
}

TEST(MapAndFilterFusion, Guards) {
  const std::string map = "range(9) | map(fn(x) { Add(x, " + kDraw + ") }) | ";
  for (const std::string& filter :
       std::vector<std::string>{"filter(fn(x, y) { Less(x, y) }, {7})",
                                "filter(fn(x) { Less(x, " + kDraw + ") })"}) {
    ExpectUnchanged("map_and_filter_fusion", map + filter);
  }
  ExpectUnchanged("map_and_filter_fusion",
                  "range(9) | parallel_map(fn(x) { Neg(x) })"
                  "| filter(fn(x) { Less(Touch(x), 7) })");
}

TEST(MapAndBatchFusion, TakesTheMapsParallelismCapturesAndState) {
  ExpectRewrite("map_and_batch_fusion",
                "range(7) | map(fn(x) { Touch(x) }) | batch(3)",
                "range(7) | map_and_batch(fn(x) { Touch(x) }, 3, 1)");
  ExpectRewrite(
      "map_and_batch_fusion",
      "range(7) | parallel_map(fn(x, y) { Add(x, y) }, {5}, 4) | batch(3, "
      "true)",
      "range(7) | map_and_batch(fn(x, y) { Add(x, y) }, {5}, 3, 4, true)");
  ExpectUnchanged("map_and_batch_fusion",
                  "range(7) | parallel_map(fn(x) { Neg(x) }, "
                  "use_unbounded_threadpool=true) | batch(3)");
}

std::string Jpeg() {
  Tensor image = Zeros(DataType::kUint8, {40, 40, 3}).value();
  uint8_t next = 0;
  for (uint8_t& value : image.mutable_flat<uint8_t>()) value = next += 7;
  const Tensor bytes = RunOp("EncodeJpeg", {image}).value()[0];
  return absl::StrCat("tensor({\"",
                      absl::CHexEscape(bytes.scalar<String>().view()), "\"})");
}

TEST(DecodeAndCropFusion, DecodesOnlyTheCrop) {
  const auto map = [](std::string_view body) {
    return absl::StrCat(Jpeg(), " | map(fn(x) { ", body, " })");
  };
  ExpectRewrite(
      "decode_and_crop_fusion",
      map("y = DecodeJpeg(x); Slice(y, [17, 18, 0], [3, 4, 3]), Shape(y)"),
      map("_DecodeJpegSlice(x, [17, 18, 0], [3, 4, 3]), _DecodeJpegShape(x)"));
  for (const char* body :
       {"y = DecodeJpeg(x); Slice(y, [0, 0, 0], [3, 4, 3]), y",
        "y = DecodeJpeg(x); Slice(y, [0, 0, 0], [3, 4, 3]), Neg(Size(y))",
        "y = DecodeJpeg(x); Touch(x); Slice(y, [0, 0, 0], [3, 4, 3])"}) {
    ExpectUnchanged("decode_and_crop_fusion", map(body));
  }
}

TEST(NarrowCopies, MovesTheNarrowerType) {
  const auto map = [](std::string_view body) {
    return absl::StrCat("range(12) | batch(4) | map(fn(x) { ", body, " })");
  };
  ExpectRewrite("narrow_copies", map("Cast(ReverseV2(x, [0]), DstT=uint8)"),
                map("ReverseV2(Cast(x, DstT=uint8), [0])"));
  ExpectRewrite("narrow_copies",
                map("ReverseV2(Cast(Less(x, 2), DstT=float32), [0])"),
                map("Cast(ReverseV2(Less(x, 2), [0]), DstT=float32)"));
  ExpectUnchanged("narrow_copies", map("ReverseV2(Cast(x, DstT=uint8), [0])"));
  ExpectUnchanged("narrow_copies",
                  map("y = ReverseV2(x, [0]); y, Cast(y, DstT=uint8)"));
}

TEST(ReducedJpegDecoding, TakesImagesThatAreOnlyResized) {
  const auto map = [](std::string_view body) {
    return absl::StrCat(Jpeg(), " | map(fn(x) { ", body, " })");
  };
  ExpectRewrite(
      "reduced_jpeg_decoding",
      map("y = DecodeJpeg(x); "
          "ResizeBilinear(ExpandDims(y, int32(0)), int32([5, 5])), Shape(y)"),
      map("y = _DecodeReducedJpegSlice(x, int32([0, 0, 0]), "
          "int32([-1, -1, -1]), int32([5, 5])); "
          "ResizeBilinear(ExpandDims(y, int32(0)), int32([5, 5])), "
          "_DecodeJpegSliceShape(x, int32([0, 0, 0]), int32([-1, -1, -1]))"));
  for (const char* uses :
       {"ResizeBilinear(y, s), y", "ResizeNearestNeighbor(y, s)",
        "ResizeBilinear(y, s), ResizeArea(y, s)",
        "ResizeBilinear(Cast(y, DstT=int8), s)"}) {
    ExpectUnchanged("reduced_jpeg_decoding",
                    map(absl::StrCat("y = ExpandDims(DecodeJpeg(x), 0); "
                                     "s = int32([5, 5]); ",
                                     uses)));
  }
}

// Each of these is a defect of TensorFlow's optimizer.

TEST(Pitfall, FusionsDoNotIgnoreFanOut) {
  const std::string shuffles =
      "range(1) | flat_map(fn(x) { s = range(3) | shuffle(3, 1); "
      "s | repeat(2) | concatenate(s) })";
  ExpectUnchanged("shuffle_and_repeat_fusion", shuffles);
  EXPECT_EQ(CheckedResults(shuffles).size(), 9);

  const std::string map = "m = range(4) | map(fn(x) { Neg(x) }); ";
  ExpectUnchanged("map_and_batch_fusion", map + "zip({m | batch(2), m})");
  ExpectUnchanged("map_fusion", map + "zip({m | map(fn(x) { Abs(x) }), m})");
  ExpectUnchanged("map_and_filter_fusion",
                  map + "zip({m | filter(fn(x) { Less(x, 0) }), m})");
  ExpectUnchanged("filter_fusion",
                  "f = range(4) | filter(fn(x) { Less(x, 3) }); "
                  "zip({f | filter(fn(x) { Less(x, 2) }), f})");
  // A function's result is a consumer too.
  ExpectUnchanged("map_and_batch_fusion",
                  "range(1) | map(fn(x) { " + map + "m, m | batch(2) })");
}

TEST(Pitfall, MapAndBatchKeepsBatchBoundariesAfterAnError) {
  const std::string f = "fn(x) { FloorDiv(1, Sub(x, 2)); x }";
  const std::string fused =
      "range(1, 8) | map_and_batch(" + f + ", 3) | ignore_errors()";
  ExpectRewrite(
      "map_and_batch_fusion",
      "range(1, 8) | parallel_map(" + f + ") | batch(3) | ignore_errors()",
      fused);
  ExpectDataset(fused, "[3,4,5] [6,7]");
}

TEST(Pitfall, MapAndBatchRespectsForceSynchronous) {
  ExpectUnchanged(
      "map_and_batch_fusion",
      "range(7) | map(fn(x) { Neg(x) }, force_synchronous=true) | batch(3)");
}

TEST(Pitfall, MapAndFilterFusionKnowsEveryMap) {
  ExpectRewrite("map_and_filter_fusion",
                "range(9) | parallel_map(fn(x) { Neg(x) }) | filter(fn(x) { "
                "Less(x, 0) })",
                "range(9) | parallel_map(fn(x) { y = Neg(x); y, Less(y, 0) })" +
                    kVerdict);
}

}  // namespace
}  // namespace headrace::grappler
