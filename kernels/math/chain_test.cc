// Fused chains of elementwise ops, against the same ops run one at a time.

#include <cstdint>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/program.h"
#include "headrace/framework/function.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

Output Op(std::string_view name, std::vector<Output> inputs,
          AttrMap attrs = {}) {
  return {Node::Create(name, std::move(inputs), std::move(attrs)).value()};
}

Output Cast(const Output& x, DataType dtype) {
  return Op("Cast", {x}, {{"DstT", dtype}});
}

Tensor Noise(const TensorShape& shape, std::mt19937& random) {
  std::vector<float> values(shape.num_elements());
  for (float& x : values) x = static_cast<float>(random() % 999) / 7 - 20;
  return MakeTensor(shape, values);
}

int Instructions(std::vector<Output> parameters, std::vector<Output> results) {
  return Function::Create({"f", std::move(parameters), std::move(results)})
      .value()
      ->Compiled()
      .value()
      ->num_instructions();
}

TEST(Chain, TakesWhatCannotFailAndIsUsedOnce) {
  const Output x =
      Node::Parameter({{DataType::kUint8, {kUnknownDim, kUnknownDim, 3}}});
  const Output mean = Node::Constant(Tensor::Vector<float>({1, 2, 3}));
  const Output centred = Op("Sub", {Cast(x, DataType::kFloat32), mean});
  const Output scaled = Op("RealDiv", {centred, mean});
  EXPECT_EQ(Instructions({x}, {scaled}), 1);
  EXPECT_EQ(Instructions({x}, {scaled, centred}), 2);

  // This could divide by zero, and that one could fail to broadcast.
  const Output two = Node::Constant(Tensor::Scalar<int32_t>(2));
  EXPECT_EQ(
      Instructions({x}, {Op("FloorDiv", {Cast(x, DataType::kInt32), two})}), 2);
  const Output y = Node::Parameter({{DataType::kFloat32, {kUnknownDim}}});
  EXPECT_EQ(Instructions({x, y}, {Op("Mul", {scaled, y})}), 2);
}

TEST(Chain, GivesTheBitsOfSingleOps) {
  constexpr std::string_view kUnary[] = {"Abs", "Tanh", "Floor", "Square"};
  constexpr std::string_view kBinary[] = {"AddV2", "Sub", "Mul", "Maximum"};
  constexpr DataType kTypes[] = {DataType::kFloat64, DataType::kFloat16,
                                 DataType::kInt64, DataType::kBool};
  std::mt19937 random;
  for (int trial = 0; trial < 200; ++trial) {
    const int64_t rows = random() % 9, columns = 1 + random() % 400;
    const TensorShape shapes[] = {
        {}, {3}, {1, 1, 3}, {columns, 3}, {columns, 1}, {rows, columns, 3}};
    std::vector<Output> parameters = {
        Node::Parameter({{DataType::kFloat32, shapes[5]}})};
    std::vector<Output> steps = parameters;
    for (int i = 0; i < 6; ++i) {
      const Output x = steps.back();
      const uint32_t choice = random() % 6;
      if (choice == 0) {
        steps.push_back(Op(kUnary[random() % 4], {x}));
      } else if (choice == 1) {
        steps.push_back(Cast(x, kTypes[random() % 4]));
        steps.push_back(Cast(steps.back(), DataType::kFloat32));
      } else {
        const TensorShape& shape = shapes[random() % 6];
        const Output y = choice < 4 ? Node::Constant(Noise(shape, random))
                                    : parameters.emplace_back(Node::Parameter(
                                          {{DataType::kFloat32, shape}}));
        steps.push_back(Op(kBinary[random() % 4],
                           choice % 2 ? std::vector{x, y} : std::vector{y, x}));
      }
    }
    // No chain forms where every value is a result.
    const FunctionPtr plain = *Function::Create({"f", parameters, steps});
    const FunctionPtr fused =
        *Function::Create({"f", parameters, {steps.back()}});
    Frame frame(**fused->Compiled());
    for (int call = 0; call < 2; ++call) {
      std::vector<Tensor> arguments;
      for (const Output& parameter : parameters) {
        arguments.push_back(Noise(parameter.shape(), random));
      }
      const Tensor want = CallFunction(*plain, arguments)->back();
      for (size_t i = 0; i < arguments.size(); ++i) {
        frame.argument(i) = std::move(arguments[i]);
      }
      Tensor got;
      ASSERT_THAT(frame.Run({}, {&got, 1}), IsOk());
      ASSERT_TRUE(SameContents(got, want)) << "trial " << trial;
    }
  }
}

}  // namespace
}  // namespace headrace
