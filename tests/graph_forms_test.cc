// The text form and stored graphs, with real ops and with bad input.

#include <fstream>
#include <iterator>
#include <string>
#include <vector>

#include "absl/strings/str_format.h"
#include "absl/strings/str_join.h"
#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/proto/graph_def.h"
#include "headrace/framework/random.h"
#include "headrace/framework/text/graph_text.h"
#include "headrace/grappler/optimizers/data/meta_optimizer.h"
#include "headrace/kernels/data/dataset_testing.h"
#include "headrace/kernels/data/hash_utils.h"
#include "headrace/kernels/data/runtime/explain.h"

namespace headrace {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

// The source of testdata/graph_format_1.pb.
constexpr std::string_view kSample = R"(
  numbers = range(6) | filter(fn(x) { NotEqual(x, 2) });
  words = tensor_slice({["a", "b\n"], [0.5, -1.5]}) | repeat(-1);
  zip({numbers, words, numbers})
    | map(fn(a, b, c, d, e) { Assert(Less(a, 9), {a}); Add(a, e), b, c }, {10})
    | flat_map(fn(x, y, z) { tensor({x, y, z}) | take(-1) })
    | shuffle(3, 1, 2) | batch(2, name="pairs"))";

std::string Results(const absl::StatusOr<Output>& graph) {
  if (!graph.ok()) return graph.status().ToString();
  const absl::StatusOr<DatasetPtr> dataset = InstantiateDataset(*graph);
  if (!dataset.ok()) return dataset.status().ToString();
  return absl::StrJoin(CheckedResults(*dataset), " ");
}

std::string Repeated(std::string_view text, int count) {
  return absl::StrJoin(std::vector(count, text), "");
}

TEST(TextForm, PrintsWhatItParses) {
  for (const std::string_view text : {
           "range(2, 9, 3) | batch(2, true, name=\"a\\\"b\")",
           "v0 = range(3); zip({v0, v0 | skip(1)})",
           "tensor({uint8([1, 2]), float64(0.1), [true], int32([], [0, 3])})",
           "tensor({[inf, -0.0, 1e+20], \"\\x00\\xff\"})",
           "range(3) | map(fn(x, y) { FloorDiv(1, x); Add(x, y) }, {7})",
           "range(3) | map(fn(x: int64<unknown>) { Cast(x, DstT=float32) })",
           "range(3) | map(fn(x) { Unpack(Pack({x, x}), num=2):1 })",
       }) {
    HR_ASSERT_OK_AND_ASSIGN(const Output graph, ParseGraph(text));
    EXPECT_EQ(PrintGraph(graph), text);
  }
}

TEST(TextForm, SaysWhereAnErrorIs) {
  const std::pair<std::string, std::string_view> cases[] = {
      {"", "expected a value"},
      {"range(3) |\n  take(n)", "line 2, column 8: 'n' is not defined"},
      {"range(3) | take()", "needs its input count"},
      {"range(3) | take(1, 2)", "too many inputs"},
      {"range(3, speed=1)", "no attribute speed"},
      {"range(3):1", "no output 1"},
      {"range(3), range(3)", "one result"},
      {"tensor({[[1], [2, 3]]})", "one length"},
      {"tensor({uint8(256)})", "'256' is no uint8"},
      {"tensor({uint8([1], [2])})", "do not fill"},
      {"tensor({\"open})", "closing quote"},
      {"range(3) | map(fn(x, y) { x })", "type of x"},
      {"tensor({1}, output_shapes=[[-7]])", "sizes"},
      {Repeated("[", 100'000), "text_nesting=200"},
      {Repeated("range(1) | flat_map(fn(x) {", 70) + "range(1)" +
           Repeated("})", 70),
       "function_depth=64"},
  };
  for (const auto& [text, message] : cases) {
    EXPECT_THAT(ParseGraph(text), FailsWith(kInvalid, message))
        << text.substr(0, 80);
  }
}

TEST(StoredGraph, OfFormatOneLoadsInEveryRelease) {
  std::ifstream file("tests/testdata/graph_format_1.pb", std::ios::binary);
  const std::string bytes(std::istreambuf_iterator<char>(file), {});
  HR_ASSERT_OK_AND_ASSIGN(const Output graph, ImportGraph(bytes));
  EXPECT_EQ(PrintGraph(graph), PrintGraph(*ParseGraph(kSample)));
  EXPECT_EQ(Results(graph),
            R"(([11,14],["b\n","b\n"],[-1.5,-1.5]) )"
            R"(([13,10],["a","a"],[0.5,0.5]) ([15],["a"],[0.5]))");
}

TEST(StoredGraph, HasTheSameBytesEachTime) {
  EXPECT_EQ(ExportGraph(*ParseGraph(kSample)).value(),
            ExportGraph(*ParseGraph(kSample)).value());
}

// Pieces of a GraphDef as text.

std::string Op(std::string_view name, std::string_view op,
               const std::vector<std::string>& inputs = {},
               std::string_view attrs = "") {
  std::string text = absl::StrFormat("node { name: '%s' op: '%s'", name, op);
  for (const std::string& input : inputs) text += " input: '" + input + "'";
  return absl::StrCat(text, " ", attrs, " }\n");
}

std::string Attr(std::string_view name, std::string_view value) {
  return absl::StrFormat("attr { key: '%s' value { %s } }", name, value);
}

std::string Const(std::string_view name, std::string_view type,
                  std::string_view fields) {
  return Op(name, "Const", {},
            Attr("dtype", absl::StrCat("type: ", type)) +
                Attr("value",
                     absl::StrFormat("tensor { dtype: %s %s }", type, fields)));
}

// A function of no arguments that returns what the function `callee` does.
std::string Caller(int number, int callee) {
  return absl::StrFormat(
      "function { signature { name: 'f%d' output_arg { name: 'r' } } "
      "node_def { name: 'n' op: 'PartitionedCall' %s } "
      "ret { key: 'r' value: 'n:output:0' } }",
      number, Attr("f", absl::StrCat("func { name: 'f", callee, "' }")));
}

// The graph's result is the node "out".
absl::StatusOr<Output> Load(const std::string& nodes) {
  return ImportGraph(nodes + Op("sink", "_Retval", {"out"}),
                     GraphEncoding::kProtoText);
}

const std::string kPair = "tensor_shape { dim { size: 2 } } ";
const std::string kSource = Const("two", "DT_INT64", "int64_val: 2") +
                            Const("all", "DT_INT64", kPair + "int64_val: 7") +
                            Op("in", "TensorSliceDataset", {"all"});

TEST(StoredGraph, NamesWhatIsWrong) {
  const std::string call =
      Op("out", "PartitionedCall", {}, Attr("f", "func { name: 'f0' }"));
  std::string chain;
  for (int i = 0; i < 5000; ++i) chain += Caller(i, i + 1);
  const std::pair<std::string, std::string_view> cases[] = {
      {Op("out", "Identity", {"gone"}), "'gone' names no node"},
      {Op("out", "Identity", {"a"}) + Op("a", "Identity", {"out"}), "cycle"},
      {Op("out", "NoOp", {"^out"}), "cycle"},
      {kSource + kSource, "two nodes are named 'two'"},
      {kSource + Op("out", "Identity", {"in:1"}), "no output 'in:1'"},
      {kSource + Op("out", "TakeDataset", {"in"}), "node 'out'"},
      {kSource + Op("out", "TakeDataset", {"two", "in"}), "node 'out'"},
      {Op("out", "_Arg"), "cannot stand in a graph"},
      {Op("second", "_Retval", {"out"}), "one _Retval"},
      {Const("out", "DT_INT32", kPair + "tensor_content: 'abc'"), "3 bytes"},
      {Const("out", "DT_STRING", kPair + "tensor_content: 'abc'"), "cut short"},
      {Const("out", "DT_INT32", "int_val: [1, 2]"), "do not fit"},
      {Const("out", "DT_INT32", "tensor_shape { dim { size: 1099511627776 } }"),
       "repeated_bytes"},
      {call + "library {" + Caller(0, 0) + "}", "calls itself"},
      {call + "library {" + chain + "}", "function_depth=64"},
      {"node {", "line "},
  };
  for (const auto& [nodes, message] : cases) {
    EXPECT_THAT(Load(nodes), FailsWith(kInvalid, message))
        << nodes.substr(0, 200);
  }
  EXPECT_THAT(Load(Op("out", "TeleportDataset")),
              FailsWith(absl::StatusCode::kNotFound, "TeleportDataset"));
  EXPECT_THAT(Load(call), FailsWith(absl::StatusCode::kNotFound, "f0"));
  EXPECT_THAT(Load("headrace_format: 2 "),
              FailsWith(absl::StatusCode::kFailedPrecondition, "later"));
  EXPECT_THAT(ImportGraph("\xff\xff"), FailsWith(kInvalid, "damaged"));
}

TEST(GraphFromTensorFlow, MayUseOlderOps) {
  EXPECT_EQ(Results(Load(kSource + Const("memory", "DT_STRING", "") +
                         Op("a", "CacheDataset", {"in", "memory"}) +
                         Op("b", "ShuffleDataset", {"a", "two", "two", "two"}) +
                         Op("seeds", "DummySeedGenerator") +
                         Op("c", "ShuffleDatasetV2", {"b", "two", "seeds"}) +
                         Op("d", "BatchDataset", {"c", "two"}) +
                         Op("out", "ExperimentalIgnoreErrorsDataset", {"d"}))),
            "[7,7]");
}

TEST(GraphFromTensorFlow, MayFillATableFromAFile) {
  EXPECT_EQ(Results(Load(
                Op("table", "HashTableV2", {},
                   Attr("key_dtype", "type: DT_STRING") +
                       Attr("value_dtype", "type: DT_INT64")) +
                Const("file", "DT_STRING",
                      "string_val: " + QuotedTempFile("words", "a\nb\n")) +
                Op("fill", "InitializeTableFromTextFileV2", {"table", "file"},
                   Attr("key_index", "i: -2") + Attr("value_index", "i: -1") +
                       Attr("delimiter", "s: ','")) +
                Op("full", "Identity", {"table", "^fill"}) +
                Op("size", "LookupTableSizeV2", {"full"}) +
                Op("out", "TensorDataset", {"size"}))),
            "2");
}

TEST(GraphFromTensorFlow, MayBatchIntoSparseTensors) {
  const std::string rows = "range(4) | map(fn(x) { Range(0, x, 1) }) | ";
  const std::string dense = R"( | map(fn(x) {
      s = DeserializeSparse(x, dtype=int64); SparseToDense(s, s:2, s:1, 9) }))";
  ExpectDataset(rows + "dense_to_sparse_batch(3, [-1])" + dense,
                "[[9,9],[0,9],[0,1]] [[0,1,2]]");
  ExpectDataset(rows + "dense_to_sparse_batch(2, [1])" + dense,
                "[[9],[0]] !INVALID_ARGUMENT");
  EXPECT_THAT(FirstError(rows + "dense_to_sparse_batch(2, [-2])"),
              FailsWith(kInvalid, "row_shape"));
}

TEST(GraphFromTensorFlow, MayGatherRaggedRows) {
  const auto gather = [](const Tensor& indices, int rank) {
    return RunOpToText("RaggedGather",
                       {Tensor::Vector<int64_t>({0, 2, 2, 3}),
                        Tensor::Vector<int32_t>({5, 6, 7}), indices},
                       {{"OUTPUT_RAGGED_RANK", rank}});
  };
  EXPECT_EQ(gather(Tensor::Vector<int32_t>({2, 1, 0}), 1),
            "int64[4] [0,1,1,3]; int32[3] [7,5,6]");
  EXPECT_EQ(gather(Tensor::Scalar(0), 0), "int32[2] [5,6]");
  EXPECT_EQ(gather(MakeTensor<int32_t>({2, 1}, {0, 2}), 2),
            "int64[3] [0,1,2]; int64[3] [0,2,3]; int32[3] [5,6,7]");
  EXPECT_THAT(gather(Tensor::Scalar(3), 0),
              testing::HasSubstr("not in [0, 3)"));
  EXPECT_THAT(gather(Tensor::Scalar(0), 2), testing::HasSubstr("do not give"));
}

// Does to a graph all that needs no running.
void Handle(const absl::StatusOr<Output>& graph) {
  if (!graph.ok()) return;
  PrintGraph(*graph);
  ExportGraph(*graph).IgnoreError();
  HashNode(*graph).IgnoreError();
  OutputKey(*graph).IgnoreError();
  Explain(*graph).IgnoreError();
  InstantiateDataset(*graph).IgnoreError();
}

std::string Damaged(std::string bytes, bool keep_length, RandomStream& draws) {
  const size_t at = draws.NextBelow(bytes.size());
  const size_t from = draws.NextBelow(bytes.size());
  const size_t size = 1 + draws.NextBelow(12);
  switch (draws.NextBelow(keep_length ? 2 : 4)) {
    case 0:
      bytes[at] ^= 1 << draws.NextBelow(8);
      return bytes;
    case 1:
      bytes[at] = bytes[from];
      return bytes;
    case 2:
      return bytes.erase(at, size);
    default:
      return bytes.insert(at, bytes.substr(from, size));
  }
}

TEST(DamagedInput, GivesAStatusAndNoCrash) {
  const Output graph = *ParseGraph(kSample);
  const std::string binary = *ExportGraph(graph);
  const std::string config = "auto_shard:num_workers:2";
  RandomStream draws(1);
  for (int i = 0; i < 1500; ++i) {
    Handle(ParseGraph(Damaged(std::string(kSample), false, draws)));
    Handle(ImportGraph(Damaged(binary, true, draws)));
    grappler::Optimize(
        graph,
        {{"auto_shard"}, {"auto_shard:index:1", Damaged(config, false, draws)}})
        .IgnoreError();
  }
}

TEST(DeepGraph, NeedsNoDeepStack) {
  HR_ASSERT_OK_AND_ASSIGN(
      const Output graph,
      ParseGraph("range(3)" + Repeated(" | skip(0) | take(5)", 5000)));
  Handle(ImportGraph(ExportGraph(graph).value()).value());
  EXPECT_THAT(Pipeline::Create(*InstantiateDataset(graph), {}),
              FailsWith(absl::StatusCode::kInvalidArgument, "pipeline_depth"));
}

}  // namespace
}  // namespace headrace
