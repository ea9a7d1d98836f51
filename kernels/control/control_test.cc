#include <cstdint>
#include <limits>
#include <map>
#include <string>
#include <vector>

#include "headrace/framework/compiler/program.h"
#include "headrace/framework/op.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/control/tensor_list.h"

namespace headrace {
namespace {

using ::testing::HasSubstr;

constexpr DataType kInt32 = DataType::kInt32;

HR_REGISTER_OP("_TestDecrement(x: int32) -> (y: int32)")
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      ctx.output(0).SetScalar(ctx.input(0).scalar<int32_t>() - 1);
      return absl::OkStatus();
    });

Tensor Int(int32_t value) { return Tensor::Scalar(value); }
Tensor Ints(const std::vector<int32_t>& values) {
  return Tensor::Vector<int32_t>(values);
}
Tensor Longs(const std::vector<int64_t>& values) {
  return Tensor::Vector<int64_t>(values);
}
AttrValue Types(const std::vector<DataType>& types) {
  return AttrValue::ListOf(types);
}

// A function of one int32, which returns what `body` makes of it.
template <typename Body>
FunctionPtr Unary(TensorShape shape, Body body) {
  const Output x = Node::Parameter({{kInt32, std::move(shape)}});
  return Function::Create({"f", {x}, {body(x)}}).value();
}
FunctionPtr Same(TensorShape shape = TensorShape::Unknown()) {
  return Unary(std::move(shape), [](const Output& x) { return x; });
}
FunctionPtr Always(Tensor value) {
  return Unary(TensorShape::Unknown(),
               [&](const Output&) { return Node::Constant(value); });
}
FunctionPtr Decrement() {
  return Unary({}, [](const Output& x) {
    return Output{Node::Create("_TestDecrement", {x}).value()};
  });
}

TEST(Assert, ShowsItsData) {
  EXPECT_EQ(RunOpToText("Assert", {Tensor::Scalar(true), Int(1)}), "");
  EXPECT_THAT(RunOpToText("Assert", {Tensor::Scalar(false),
                                     Tensor::Scalar("x ="), Ints({1, 2})}),
              HasSubstr("assertion failed: [x =] [1,2]"));
  EXPECT_THAT(RunOpToText("Assert", {MakeTensor<bool>({0}, {})}),
              HasSubstr("must be a scalar"));
}

TEST(CheckNumerics, NamesWhatItFound) {
  const float inf = std::numeric_limits<float>::infinity();
  EXPECT_THAT(RunOpToText("CheckNumerics", {MakeTensor<float>({2}, {1, -inf})},
                          {{"message", "m"}}),
              HasSubstr("m : Tensor had Inf values"));
}

TEST(PrintV2, RefusesUnknownStreams) {
  EXPECT_THAT(
      RunOpToText("PrintV2", {Tensor::Scalar("")}, {{"output_stream", "x"}}),
      HasSubstr("not 'x'"));
}

TEST(If, TakesAnyTensorAsItsCondition) {
  const AttrMap attrs = {{"then_branch", Always(Int(1))},
                         {"else_branch", Always(Ints({2}))},
                         {"Tout", Types({kInt32})}};
  for (const Tensor& truth : {Int(-1), Tensor::Scalar("a"), Ints({0})}) {
    EXPECT_EQ(RunOpToText("If", {truth, Int(0)}, attrs), "int32[] 1");
  }
  for (const Tensor& truth : {Int(0), Tensor::Scalar(""), Ints({})}) {
    EXPECT_EQ(RunOpToText("If", {truth, Int(0)}, attrs), "int32[1] [2]");
  }
}

TEST(Case, TakesTheLastBranchForAnIndexOutOfRange) {
  AttrMap attrs = {{"branches", std::vector<AttrValue>{Always(Int(7)), Same()}},
                   {"Tout", Types({kInt32})}};
  EXPECT_EQ(RunOpToText("Case", {Int(0), Int(3)}, attrs), "int32[] 7");
  EXPECT_EQ(RunOpToText("Case", {Int(-1), Int(3)}, attrs), "int32[] 3");
  attrs.Set("branches", std::vector<AttrValue>{});
  EXPECT_THAT(RunOpToText("Case", {Int(0), Int(3)}, attrs),
              HasSubstr("at least one branch"));
}

TEST(Call, ChecksTheFunctionsSignature) {
  const auto call = [](FunctionPtr f, Tensor x, std::vector<DataType> types) {
    return RunOpToText("PartitionedCall", {x},
                       {{"f", f}, {"Tout", Types(types)}});
  };
  EXPECT_EQ(call(Decrement(), Int(3), {kInt32}), "int32[] 2");
  EXPECT_THAT(call(Decrement(), Ints({}), {kInt32}),
              HasSubstr("argument 0 has shape [0], not []"));
  EXPECT_THAT(call(Same(), Longs({}), {kInt32}), HasSubstr("argument 0"));
  EXPECT_THAT(call(Same(), Int(0), {}), HasSubstr("has 1 results, not 0"));
  EXPECT_THAT(call(Same(), Int(0), {DataType::kString}),
              HasSubstr("is int32, not string"));
}

TEST(While, ChecksTheShapesThatAGraphClaims) {
  AttrMap attrs = {{"cond", Same()}, {"body", Decrement()}};
  EXPECT_EQ(RunOpToText("While", {Int(40)}, attrs), "int32[] 0");
  EXPECT_THAT(RunOpToText("While", {Ints({1, 2})}, attrs),
              HasSubstr("argument 0 has shape [2], not []"));
  attrs.Set("output_shapes", std::vector<AttrValue>{TensorShape{3}});
  EXPECT_THAT(RunOpToText("While", {Int(1)}, attrs),
              HasSubstr("output 0 has shape [], not [3]"));
}

TEST(While, StopsWhenCancelled) {
  HR_ASSERT_OK_AND_ASSIGN(const NodePtr loop,
                          Node::Create("While", {Node::Constant(Int(1))},
                                       {{"cond", Same()}, {"body", Same()}}));
  Cancellation cancellation;
  cancellation.Cancel();
  EXPECT_THAT(RunKernel(*loop, {Int(1)}, {.cancellation = &cancellation}),
              FailsWith(absl::StatusCode::kCancelled, ""));
}

TEST(TensorList, EveryVersionMatchesAMap) {
  struct Version {
    TensorList list;
    std::map<int64_t, int32_t> items;
  };
  std::vector<Version> versions = {{TensorList(kInt32, {}), {}}};
  RandomStream random(1);
  for (int32_t step = 0; step < 400; ++step) {
    Version next = versions.back();
    if (next.list.size() == 0 || random.NextBelow(20) == 0) {
      const int64_t size = random.NextBelow(2 << random.NextBelow(9));
      ASSERT_THAT(next.list.Resize(size), IsOk());
      next.items.erase(next.items.lower_bound(size), next.items.end());
    } else {
      const int64_t index = random.NextBelow(next.list.size());
      ASSERT_THAT(next.list.Set(index, Int(step)), IsOk());
      next.items[index] = step;
    }
    versions.push_back(std::move(next));
  }
  for (const Version& version : versions) {
    std::map<int64_t, int32_t> found;
    for (int64_t i = 0; i < version.list.size(); ++i) {
      if (const Tensor* item = version.list.Find(i)) {
        found[i] = item->scalar<int32_t>();
      }
    }
    ASSERT_EQ(found, version.items);
  }
}

class ListOps : public ::testing::Test {
 protected:
  // Three items of unknown shape, of which the second is [5, 6].
  ListOps() {
    list_ = RunOp("TensorListReserve", {Int(-1), Int(3)}, typed_).value()[0];
    empty_ = list_;
    list_ =
        RunOp("TensorListSetItem", {list_, Int(1), Ints({5, 6})}).value()[0];
  }

  std::string Run(std::string_view op, const std::vector<Tensor>& inputs) {
    return RunOpToText(op, inputs, typed_);
  }

  const AttrMap typed_ = {{"element_dtype", kInt32}};
  Tensor empty_;
  Tensor list_;
};

TEST_F(ListOps, UnsetItemsAreZeros) {
  EXPECT_EQ(Run("TensorListStack", {list_, Int(-1)}),
            "int32[3,2] [[0,0],[5,6],[0,0]]");
  EXPECT_EQ(Run("TensorListGetItem", {list_, Int(2), Int(-1)}),
            "int32[2] [0,0]");
  EXPECT_EQ(Run("TensorListConcatV2", {list_, Int(-1), Longs({1, 2, 0})}),
            "int32[3] [0,5,6]; int64[3] [1,2,0]");
  EXPECT_THAT(Run("TensorListStack", {empty_, Ints({-1})}),
              HasSubstr("not fully known"));
  EXPECT_THAT(Run("TensorListConcatV2", {list_, Int(-1), Longs({})}),
              HasSubstr("item 0 has not been written"));
}

TEST_F(ListOps, RefuseWhatDoesNotFit) {
  EXPECT_THAT(Run("TensorListGetItem", {list_, Int(3), Int(-1)}),
              HasSubstr("cannot read item 3 of a list of 3"));
  EXPECT_THAT(Run("TensorListGetItem", {list_, Int(1), Ints({3})}),
              HasSubstr("has shape [2], not [3]"));
  EXPECT_THAT(Run("TensorListGather", {list_, Ints({-1}), Int(-1)}),
              HasSubstr("cannot read item -1"));
  EXPECT_THAT(Run("TensorListSetItem", {list_, Int(-1), Int(0)}),
              HasSubstr("cannot write item -1"));
  EXPECT_THAT(RunOpToText("TensorListPushBack", {list_, Longs({})}),
              HasSubstr("holds int32, not int64"));
  EXPECT_THAT(Run("TensorListReserve", {Ints({-2}), Int(1)}),
              HasSubstr("is no shape"));
  EXPECT_THAT(Run("TensorListReserve", {Int(-1), Int(-1)}),
              HasSubstr("items, not -1"));
  EXPECT_THAT(Run("TensorListFromTensor", {Int(1), Int(-1)}),
              HasSubstr("a scalar has no rows"));
  EXPECT_THAT(Run("TensorListSplit", {Ints({1, 2}), Int(-1), Longs({3, -1})}),
              HasSubstr("cannot split 2 rows"));
  EXPECT_THAT(
      Run("TensorListScatterV2", {Ints({1}), Ints({2}), Int(-1), Int(2)}),
      HasSubstr("0 to 2 items, not 3"));
  EXPECT_THAT(RunOpToText("TensorListLength", {Tensor::Scalar(Variant())}),
              HasSubstr("no tensor list"));
}

TEST_F(ListOps, TheLastIndexNeedsNoMemoryForTheOthers) {
  constexpr int32_t kMax = std::numeric_limits<int32_t>::max();
  const AttrMap growing = {{"resize_if_index_out_of_bounds", true}};
  HR_ASSERT_OK_AND_ASSIGN(
      const std::vector<Tensor> grown,
      RunOp("TensorListSetItem", {list_, Int(kMax - 1), Int(9)}, growing));
  EXPECT_EQ(Run("TensorListGetItem", {grown[0], Int(kMax - 1), Int(-1)}),
            "int32[] 9");
  EXPECT_THAT(
      RunOpToText("TensorListSetItem", {list_, Int(kMax), Int(9)}, growing),
      HasSubstr("items, not 2147483648"));
}

}  // namespace
}  // namespace headrace
