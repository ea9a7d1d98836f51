// A vectorized op falls back on elements, which would hide a rule whose runs
// all fail. So these tests call the vectorized functions themselves.

#include <string>
#include <string_view>
#include <vector>

#include "absl/strings/escaping.h"
#include "absl/strings/str_cat.h"
#include "absl/strings/str_join.h"
#include "absl/strings/substitute.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/rewrite_testing.h"
#include "headrace/grappler/vectorization.h"

namespace headrace::grappler {
namespace {

// With as many rows as `v` has entries, a wrong broadcast would succeed.
constexpr int64_t kRows = 4;
constexpr std::string_view kColumns =
    R"([6, 22, 3, 54], )"
    R"([[0, 1, 2, 3], [7, 5, 6, 4], [8, 9, 9, 1], [12, 3, 14, 2]], )"
    R"(["a Bc", "", "one word that is longer than most is: \xc3\xa9", "7,8"])";

// `graph` is tensor slices and a map, of whose ops `looped` have no rule.
void ExpectSameRows(std::string_view graph, int64_t looped) {
  SCOPED_TRACE(graph);
  HR_ASSERT_OK_AND_ASSIGN(const Output map, ParseGraph(graph));
  const Function& function = *map.node->attr("f").function();
  const Output& slices = map.node->input(0);
  HR_ASSERT_OK_AND_ASSIGN(const Vectorized vectorized,
                          Vectorize(function, *slices.spec().element));
  EXPECT_EQ(vectorized.cost.looped, looped);

  std::vector<Tensor> stacks = {Tensor::Vector<int64_t>({0, 1, 2, 3})};
  for (const Output& column : slices.node->inputs()) {
    stacks.push_back(*column.constant());
  }
  HR_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> run,
                          CallFunction(*vectorized.function, stacks));
  for (int64_t row = 0; row < kRows; ++row) {
    std::vector<Tensor> arguments;
    for (const Tensor& stack : absl::MakeSpan(stacks).subspan(1)) {
      arguments.push_back(stack.Row(row));
    }
    HR_ASSERT_OK_AND_ASSIGN(const std::vector<Tensor> results,
                            CallFunction(function, arguments));
    auto next = run.begin();
    for (size_t i = 0; i < results.size(); ++i) {
      const Tensor& values = *next++;
      Tensor found;
      if (vectorized.results[i].shape.is_fully_defined()) {
        found = values.Row(row);
      } else {
        const absl::Span<const int64_t> splits = next++->flat<int64_t>();
        found = values.Rows(splits[row], splits[row + 1]);
      }
      EXPECT_EQ(testing::PrintToString(found),
                testing::PrintToString(results[i]))
          << "result " << i << " of row " << row;
    }
  }
}

// Of the scalar `s`, the vector `v`, the string `t` and the sequence `w`.
void ExpectRule(std::string_view body, int64_t looped = 0) {
  ExpectSameRows(
      absl::Substitute(
          "tensor_slice({$0}) | map(fn(s, v, t) { $1$2 })", kColumns,
          absl::StrContains(body, "(w") ? "w = _StringSplitToRagged(t, \"\"); "
                                        : "",
          body),
      looped);
}

TEST(BatchingRules, Broadcast) {
  ExpectRule("Sub(v, s), Mul(s, [1, 2, 3, 4]), Add(v, [[1], [2]])");
  ExpectRule("SelectV2(Less(s, 50), v, 7), Cast(v, DstT=float32)");
  ExpectRule("NotEqual(v, s, incompatible_shape_error=false)");
  ExpectRule("ClipByValue(v, 3, 20), AddN({v, v, [1, 2, 3, 4]}), s, 1");
  ExpectRule("CheckNumerics(Cast(v, DstT=float32), message=\"m\")");
  ExpectRule("Assert(Less(s, 999), {v}); Add(Size(v, out_type=int64), s)");
}

TEST(BatchingRules, Rearrange) {
  ExpectRule("Add(Reshape(v, [2, -1]), ExpandDims(s, 0))");
  ExpectRule("Squeeze(EnsureShape(ExpandDims(v, 1), shape=[4, 1]))");
  ExpectRule("Pack({v, Neg(v)}), Pack({v, v}, axis=1), Pack({s, 1}, axis=-1)");
  ExpectRule("u = Unpack(Reshape(v, [2, 2]), num=2, axis=1); u:1, u");
  ExpectRule("ConcatV2({[9], v, v}, 0), ConcatV2({v, [9]}, -1)");
  ExpectRule("u = Split(0, v, num_split=2); u:1");
  ExpectRule("u = SplitV(v, [1, -1], 0, num_split=2); u, u:1");
  ExpectRule("Pad(v, [[1, 2]]), PadV2(v, [[0, 1]], 7), Tile(v, [2])");
  ExpectRule("ReverseV2(v, [0]), Transpose(Reshape(v, [2, 2]), [1, 0])");
  ExpectRule("Slice(v, [1], [2]), StridedSlice(v, [-1], [0], [-2])");
  ExpectRule(
      "StridedSlice(v, [1], [0], [1], end_mask=1), "
      "StridedSlice(v, [2], [3], [1], shrink_axis_mask=1), "
      "StridedSlice(v, [0, 0], [0, 0], [1, 1], ellipsis_mask=1, "
      "new_axis_mask=2)");
  ExpectRule("GatherV2(v, [3, 0], 0), GatherV2([5, 6, 7], FloorMod(v, 3), 0)");
  ExpectRule(
      "Bitcast(v, type=int32), OneHot(v, 5, 1, 0), "
      "OneHot(v, 5, 1, 0, axis=0)");
}

TEST(BatchingRules, Reduce) {
  ExpectRule(
      "Sum(v, 0), Max(v, [-1], keep_dims=true), Min(v, 0), Prod(v, 0), "
      "Mean(v, 0), Any(Less(v, 1), 0), All(Less(v, 9), 0)");
  ExpectRule("ArgMax(v, 0), ArgMin(v, -1), Cumsum(v, 0), Cumprod(v, -1)");
  ExpectRule(
      "UpperBound([[2, 8]], ExpandDims(v, 0)), "
      "LowerBound([[2, 8]], ExpandDims(v, 0))");
  ExpectRule("ReduceJoin(AsString(v), 0, separator=\",\")");
}

TEST(BatchingRules, TakeStringsAndSequences) {
  ExpectRule(
      "StringLength(w), Size(w), Shape(w), w:1, UnicodeDecode(t, "
      "input_encoding=\"UTF-8\"):1");
  ExpectRule("n = StringLength(w); Add(Mul(n, n), Cast(s, DstT=int32))");
  ExpectRule("RegexReplace(w, \"[aeo]\", \"_\"), RegexFullMatch(t, \"a.*\")");
  ExpectRule("DecodeCSV(AsString(s), {[0.5]})");
}

TEST(BatchingRules, LoopOverRowsWhereThereIsNone) {
  ExpectRule("Neg(Range(0, s, 5))", 1);
  ExpectRule("Sum(Cast(v, DstT=float32), 0), ClipByValue(v, 0, s)", 2);
  ExpectRule("ConcatV2({ReverseV2(w, [0]), [\"end\"]}, 0)", 2);
}

// A length-delimited field of a protocol buffer, of under 128 bytes.
std::string Field(int number, std::string_view payload) {
  EXPECT_LT(payload.size(), 128);
  const char head[] = {static_cast<char>(number << 3 | 2),
                       static_cast<char>(payload.size())};
  return std::string(head, 2).append(payload);
}

// A quoted Example. The values of its int64 features are bytes, as varints.
std::string Example(std::string_view d, std::string_view p, std::string_view s,
                    std::string_view r) {
  const auto entry = [](std::string_view key, std::string_view varints) {
    return Field(1, Field(1, key) + Field(2, Field(3, Field(1, varints))));
  };
  return absl::StrCat(
      "\"",
      absl::CEscape(Field(
          1, entry("d", d) + entry("p", p) + entry("s", s) + entry("r", r))),
      "\"");
}

// In `body`, `e` has the sparse "s" (0 to 2), the dense "d" (3), the padded "p"
// (4) and the ragged "r" (5 and 6).
std::string Parsing(std::string_view body, std::string_view last_record) {
  return absl::Substitute(
      R"(tensor_slice({[$0, $1, $2, $3]}) | map(fn(x) {
           e = ParseExampleV2(x, string([], [0]), ["s"], ["d", "p"], ["r"],
                              {int64([], [0]), 0}, num_sparse=1,
                              sparse_types=[int64], dense_shapes=[[2], [-1]],
                              ragged_value_types=[int64],
                              ragged_split_types=[int32]);
           $4 }))",
      Example("ab", "c", "de", ""), Example("fg", "", "", "hij"),
      Example("kl", "mno", "p", "q"), last_record, body);
}

TEST(BatchingRules, ParseExamples) {
  const std::string last = Example("rs", "tu", "vwx", "yz");
  ExpectSameRows(Parsing("e, e:1, e:2, e:3, e:4, e:5, e:6", last), 0);
  ExpectSameRows(Parsing("SparseToDense(e, e:2, e:1, 0)", last), 0);
}

constexpr std::string_view kUnused = "unused_feature_elimination";

TEST(UnusedFeatureElimination, KeepsResultsAndErrors) {
  const std::string overlong = std::string(10, '\x80') + "a";
  for (const std::string& last :
       {Example("rs", "tu", "vwx", "yz"), Example("r", "", "", ""),
        Example("r" + overlong, "", "", ""), Example("rs", overlong, "", ""),
        Example("rs", "", overlong, ""), Example("rs", "", "", "\x80"),
        std::string("\"\""), std::string("\"text\"")}) {
    for (std::string_view body : {"e:3", "e:1, e:6", "e:2, e:4", "e:2"}) {
      const std::string graph = Parsing(body, last);
      SCOPED_TRACE(graph);
      HR_ASSERT_OK_AND_ASSIGN(const Optimized result,
                              OptimizeText(kUnused, graph));
      EXPECT_EQ(result.reports[0].changes, 1);
      EXPECT_EQ(RunAsIs(result.graph), RunAsIs(ParseGraph(graph).value()));
    }
  }
}

TEST(UnusedFeatureElimination, NamesTheKeysThatNothingReads) {
  HR_ASSERT_OK_AND_ASSIGN(
      const Optimized result,
      OptimizeText(kUnused, Parsing("e, Shape(e:4), e:6", "\"\"")));
  EXPECT_THAT(PrintGraph(result.graph),
              testing::HasSubstr(R"(unused_keys=["d", "r"])"));
  ExpectUnchanged(kUnused, Parsing("e:1, e:3, e:4, e:5", "\"\""));
}

}  // namespace
}  // namespace headrace::grappler
