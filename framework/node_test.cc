// What happens when a node is made: checks, shape inference and folding.

#include "headrace/framework/node.h"

#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

HR_REGISTER_OP("Checked(values: N*T, axis: int32) -> (output: N*T)")
    .Attr("T: floating")
    .Attr("mode: {'a', 'b'} = 'a'")
    .Attr("shapes: list(shape)?")
    .Shape(BroadcastShape);

HR_REGISTER_OP("TwoLists(a: [Ta], b: [Tb]) -> (output: M*int32)");

// Zeros of a given shape.
void ZerosOp(OpBuilder& op) {
  op.Shape([](InferenceContext& c) {
      HR_ASSIGN_OR_RETURN(TensorShape shape, c.input_as_shape(0));
      c.set_output(0, std::move(shape));
      return absl::OkStatus();
    }).Compute([](KernelContext& ctx) {
    HR_ASSIGN_OR_RETURN(Tensor * zeros, ctx.AllocateInferred());
    if (zeros->size() == 13) return InvalidArgument("unlucky");
    FillElements(Tensor::Scalar(0), *zeros, 0, zeros->size());
    return absl::OkStatus();
  });
}
HR_REGISTER_OP("PureZeros(shape: int64) -> (output: int32)").With(ZerosOp);
HR_REGISTER_OP("RandomZeros(shape: int64) -> (output: int32)")
    .Traits(kRandom)
    .With(ZerosOp);
HR_REGISTER_OP("ExternalZeros(shape: int64) -> (output: int32)")
    .Traits(kExternal)
    .With(ZerosOp);

HR_REGISTER_OP("MatrixSizes(matrix: T) -> (sizes: int64)")
    .Shape([](InferenceContext& c) {
      HR_ASSIGN_OR_RETURN(const TensorShape matrix, c.WithRank(0, 2));
      PartialInts sizes;
      for (int64_t size : matrix.dims()) {
        sizes.push_back(size < 0 ? std::nullopt : std::optional(size));
      }
      c.set_output(0, {2});
      c.set_output_ints(0, std::move(sizes));
      return absl::OkStatus();
    });

Output Parameter(DataType dtype, TensorShape shape = {}) {
  return Node::Parameter({{dtype, std::move(shape)}});
}

Output Make(std::string_view op, std::vector<Output> inputs) {
  return {Node::Create(op, std::move(inputs)).value()};
}

Output Sizes(absl::Span<const int64_t> sizes) {
  return Node::Constant(Tensor::Vector(sizes));
}

class NodeTest : public testing::Test {
 protected:
  const Output real_ = Parameter(DataType::kFloat32);
  const Output index_ = Parameter(DataType::kInt32);
};

TEST_F(NodeTest, CompletesAttributes) {
  const NodePtr node = Make("Checked", {real_, real_, index_}).node;
  EXPECT_EQ(node->attr("N").i(), 2);
  EXPECT_EQ(node->attr("T").type(), DataType::kFloat32);
  EXPECT_EQ(node->attr("mode").s(), "a");
  EXPECT_EQ(node->attrs().Find("shapes"), nullptr);
  EXPECT_EQ(node->num_outputs(), 2);
  EXPECT_EQ(node->input_range("axis").begin, 2);
  EXPECT_EQ(node->input_range("absent").size, 0);
  EXPECT_EQ(Node::Create(node->ToArgs()).value()->attrs(), node->attrs());
}

TEST_F(NodeTest, ChecksDtypes) {
  const auto expect = [](std::vector<Output> inputs, const char* message) {
    const absl::Status status = Node::Create("Checked", inputs).status();
    EXPECT_THAT(status, FailsWith(kInvalid, message));
    EXPECT_TRUE(IsTypeError(status));
  };
  expect({real_, real_}, "Checked: input 'axis' must be int32, not float32");
  expect({real_, index_, index_}, "has T int32, but float32 is expected");
  expect({index_, index_}, "dtype int32 is not supported for T");
}

TEST_F(NodeTest, ChecksAttributes) {
  const auto expect = [&](AttrMap attrs, const char* message) {
    EXPECT_THAT(Node::Create("Checked", {real_, index_}, attrs),
                FailsWith(kInvalid, message));
  };
  expect({{"colour", 1}}, "has no attribute colour");
  expect({{"mode", 1}}, "attribute mode cannot be 1");
  expect({{"mode", "c"}}, "must be one of 'a', 'b'");
  expect({{"shapes", TensorShape()}}, "must be a list");
  expect({{"shapes", std::vector<AttrValue>{TensorShape{-2}}}},
         "not a valid shape");
  expect({{"N", 2}}, "takes 3 inputs, not 2");
  expect({{"N", -1}}, "N must be between 0 and");
}

TEST_F(NodeTest, NeedsTheLengthsOfSeveralLists) {
  const auto make = [&](std::vector<int> sizes, AttrMap attrs = {{"M", 1}}) {
    return Node::Create({*LookUpOp("TwoLists"), {real_, index_}, attrs, sizes});
  };
  EXPECT_EQ(make({0, 2}).value()->input_range("b").size, 2);
  EXPECT_THAT(make({}), FailsWith(kInvalid, "needs attribute Tb or Ta"));
  EXPECT_THAT(make({1, 2}), FailsWith(kInvalid, "takes 3 inputs, not 2"));
  EXPECT_THAT(make({3, -1}), FailsWith(kInvalid, "cannot have -1 tensors"));
  EXPECT_THAT(make({1, 1}, {}), FailsWith(kInvalid, "needs attribute M"));
}

TEST_F(NodeTest, SortsAsWritten) {
  const NodePtr first = Make("Checked", {real_, index_}).node;
  const NodePtr second = Make("Checked", {real_, index_}).node;
  const NodePtr last =
      Make("Checked", {{second}, {first}, {first}, index_}).node;
  EXPECT_THAT(SortedNodes({last}),
              ElementsAre(real_.node, index_.node, first, second, last));
  EXPECT_THAT(SortedNodes({last}, second->sequence()),
              ElementsAre(second, last));
}

TEST_F(NodeTest, FreesALongChainWithoutRecursion) {
  NodePtr chain = Make("Checked", {real_, index_}).node;
  const std::weak_ptr<const Node> start = chain;
  for (int i = 0; i < 100'000; ++i) chain = chain->CopyWith({{chain}}, {});
  chain.reset();
  EXPECT_TRUE(start.expired());
}

TEST(ShapeInference, Broadcasts) {
  const auto broadcast = [](const TensorShape& a, const TensorShape& b) {
    EXPECT_EQ(BroadcastShapes(a, b).value(), BroadcastShapes(b, a).value());
    return BroadcastShapes(a, b)->ToString();
  };
  EXPECT_EQ(broadcast({2, 1}, {3}), "[2,3]");
  EXPECT_EQ(broadcast({-1, -1, -1, 1}, {1, 3, 0, 0}), "[?,3,0,0]");
  EXPECT_EQ(broadcast({2}, TensorShape::Unknown()), "<unknown>");
  EXPECT_THAT(BroadcastShapes({2}, {0}), FailsWith(kInvalid, "[2] and [0]"));
}

TEST(ShapeInference, ArithmeticOnSizesCannotOverflow) {
  EXPECT_EQ(AddDims(INT64_MAX, 1), kUnknownDim);
  EXPECT_EQ(MultiplyDims(INT64_MAX, 2), kUnknownDim);
  EXPECT_EQ(MultiplyDims(kUnknownDim, 0), 0);
  EXPECT_EQ(CanonicalAxis(-2, 2).value(), 0);
  EXPECT_THAT(CanonicalAxis(2, 2), FailsWith(kInvalid, "out of range"));
}

TEST(ShapeInference, FollowsSizesThatArePartlyKnown) {
  const Output sizes =
      Make("MatrixSizes", {Parameter(DataType::kBool, {kUnknownDim, 3})});
  EXPECT_EQ(sizes.constant(), nullptr);
  EXPECT_EQ(Make("PureZeros", {sizes}).shape().ToString(), "[?,3]");
}

TEST(ShapeInference, ChecksStaticallyAndAgainOnValues) {
  EXPECT_THAT(Node::Create("PureZeros", {Sizes({-1})}),
              FailsWith(kInvalid, "must not be negative"));
  EXPECT_THAT(
      RunOp("PureZeros", {Tensor::Scalar(int64_t{1})}),
      FailsWith(kInvalid, "'shape' must have rank 1, but has shape []"));
}

TEST(Folding, ComputesPureOpsOfKnownValues) {
  const Output sizes =
      Make("MatrixSizes", {Parameter(DataType::kBool, {1, 2})});
  const Output zeros = Make("PureZeros", {sizes});
  ASSERT_NE(zeros.constant(), nullptr);
  EXPECT_EQ(DebugString(*zeros.constant()), "int32[1,2] [[0,0]]");
}

TEST(Folding, LeavesTheRestToRunTime) {
  EXPECT_EQ(Make("RandomZeros", {Sizes({2})}).constant(), nullptr);
  EXPECT_EQ(Make("ExternalZeros", {Sizes({2})}).constant(), nullptr);
  EXPECT_EQ(Make("PureZeros", {Sizes({13})}).constant(), nullptr);
  EXPECT_EQ(Make("PureZeros", {Sizes({1 << 20})}).constant(), nullptr);
}

}  // namespace
}  // namespace headrace
