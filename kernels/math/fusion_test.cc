// Fused loops and broadcasts, against the same ops run one at a time.

#include <algorithm>
#include <cstdint>
#include <cstring>
#include <functional>
#include <limits>
#include <map>
#include <random>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/broadcast_reader.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/function.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"
#include "headrace/kernels/math/cast.h"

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

Output Parameter(DataType dtype, TensorShape shape) {
  return Node::Parameter({{dtype, std::move(shape)}});
}

template <typename T>
Output Scalar(T value) {
  return Node::Constant(Tensor::Scalar(value));
}

TEST(Fusion, TakesWhatCannotFailAndIsReadNowhereElse) {
  const Output x = Parameter(DataType::kUint8, {kUnknownDim, kUnknownDim, 3});
  const Output mean = Node::Constant(Tensor::Vector<float>({1, 2, 3}));
  const Output centred = Op("Sub", {Cast(x, DataType::kFloat32), mean});
  const Output scaled = Op("RealDiv", {centred, mean});
  EXPECT_EQ(Instructions({x}, {scaled}), 1);
  EXPECT_EQ(Instructions({x}, {scaled, centred}), 2);
  const Output chosen =
      Op("SelectV2", {Op("Less", {scaled, mean}), centred, scaled});
  EXPECT_EQ(Instructions({x}, {Op("Sum", {chosen, Scalar(-1)})}), 1);
  EXPECT_EQ(Instructions({x}, {Op("Sum", {chosen, Scalar(0)})}), 2);

  const Output whole = Cast(x, DataType::kInt32);
  EXPECT_EQ(Instructions({x}, {Op("FloorDiv", {whole, Scalar(2)})}), 1);
  EXPECT_EQ(Instructions({x}, {Op("FloorDiv", {whole, Scalar(0)})}), 2);
  // A product that may fail to broadcast stays in its place.
  const Output y = Parameter(DataType::kFloat32, {kUnknownDim});
  EXPECT_EQ(Instructions({x, y}, {Op("Abs", {Op("Mul", {scaled, y})})}), 2);
  // A smaller operand is computed once.
  const Output z = Parameter(DataType::kFloat32, {3});
  EXPECT_EQ(Instructions({x, z}, {Op("Mul", {scaled, Op("Exp", {z})})}), 2);
}

// Any shape that broadcasts to `whole`.
TensorShape PartOf(const TensorShape& whole, std::mt19937& random) {
  TensorShape shape =
      whole.Subshape(random() % 3 == 0 ? random() % (whole.rank() + 1) : 0);
  for (int axis = 0; axis < shape.rank(); ++axis) {
    if (random() % 3 == 0) shape.set_dim(axis, 1);
  }
  return shape;
}

TensorShape AnyShape(std::mt19937& random) {
  constexpr int64_t kSizes[] = {1, 2, 3, 4, 5, 16, 67, 800, 5000};
  while (true) {
    TensorShape shape;
    for (size_t rank = 1 + random() % 4; rank > 0; --rank)
      shape.AddDim(kSizes[random() % std::size(kSizes)]);
    if (shape.num_elements() <= 20'000) return shape;
  }
}

TEST(BroadcastReader, MatchesIndexing) {
  constexpr DataType kTypes[] = {DataType::kUint8, DataType::kInt16,
                                 DataType::kFloat32, DataType::kInt64,
                                 DataType::kComplex128};
  std::mt19937 random;
  for (int trial = 0; trial < 300; ++trial) {
    const TensorShape shape = AnyShape(random);
    Tensor operand =
        *Tensor::Allocate(kTypes[random() % 5], PartOf(shape, random));
    std::generate_n(operand.mutable_data(), operand.byte_size(),
                    std::ref(random));
    const size_t width = DataTypeSize(operand.dtype());
    BroadcastReader reader(operand, shape);
    for (int64_t done = 0, count = 0; done < shape.num_elements();
         done += count) {
      count = std::min<int64_t>(
          trial % 2 == 0 ? kTileSize : 1 + random() % kTileSize,
          shape.num_elements() - done);
      const char* const tile = reader.Next(count);
      for (int64_t i = 0; i < count; ++i) {
        int64_t index = 0, stride = 1, rest = done + i;
        for (int axis = -1; axis >= -operand.rank();
             rest /= shape.dim(axis--)) {
          index += rest % operand.dim(axis) * stride;
          stride *= operand.dim(axis);
        }
        ASSERT_EQ(std::memcmp(tile + i * width, operand.data() + index * width,
                              width),
                  0)
            << operand.shape().ToString() << " as " << shape.ToString();
      }
    }
  }
}

// Calls it twice, and compares with each of its ops run by itself.
void ExpectBitsOfSingleOps(const std::vector<Output>& parameters,
                           const Output& result, std::mt19937& random) {
  const FunctionPtr fused = *Function::Create({"f", parameters, {result}});
  Frame frame(**fused->Compiled());
  for (int call = 0; call < 2; ++call) {
    std::map<const Node*, Tensor> values;
    for (size_t i = 0; i < parameters.size(); ++i) {
      const Tensor value = *math::Cast(Noise(parameters[i].shape(), random),
                                       parameters[i].dtype());
      values[parameters[i].node.get()] = value;
      frame.argument(i) = *DeepCopy(value);
    }
    for (const NodePtr& node : SortedNodes({result.node})) {
      if (node->is_parameter()) continue;
      std::vector<Tensor> inputs;
      for (const Output& input : node->inputs())
        inputs.push_back(values.at(input.node.get()));
      values[node.get()] = RunKernel(*node, inputs, {})->front();
    }
    Tensor got;
    ASSERT_THAT(frame.Run({}, {&got, 1}), IsOk());
    ASSERT_TRUE(SameContents(got, values.at(result.node.get())));
  }
}

TEST(Fusion, GivesTheBitsOfSingleOps) {
  constexpr std::string_view kUnary[] = {"Abs", "Tanh", "Floor", "Square"};
  constexpr std::string_view kBinary[] = {"AddV2", "Sub", "Mul", "Maximum"};
  constexpr DataType kTypes[] = {DataType::kFloat64, DataType::kUint8,
                                 DataType::kInt64, DataType::kBool};
  std::mt19937 random;
  for (int trial = 0; trial < 400; ++trial) {
    SCOPED_TRACE(trial);
    // A third of them are functions of one byte.
    const bool is_of_bytes = trial % 3 == 0;
    TensorShape whole = AnyShape(random);
    if (trial % 50 == 1) whole.set_dim(0, 0);
    std::vector<Output> parameters = {
        Parameter(is_of_bytes ? DataType::kUint8 : DataType::kFloat32, whole)};
    std::vector<Output> values = {Cast(parameters[0], DataType::kFloat32)};
    const auto operand = [&]() -> Output {
      const TensorShape shape =
          is_of_bytes ? TensorShape() : PartOf(whole, random);
      const uint32_t kind = random() % 4;
      if (kind == 0) return Node::Constant(Noise(shape, random));
      if (kind == 1)
        return parameters.emplace_back(Parameter(DataType::kFloat32, shape));
      return values[random() % values.size()];
    };
    for (int i = 0; i < 7; ++i) {
      const Output x = i == 0 || random() % 4 != 0 ? values.back() : operand();
      const uint32_t choice = random() % 6;
      values.push_back(
          choice == 0 ? Op(kUnary[random() % 4], {x})
          : choice == 1
              ? Cast(Cast(x, kTypes[random() % 4]), DataType::kFloat32)
          : choice == 2
              ? Op("SelectV2", {Op("Less", {operand(), x}), x, operand()})
          : choice == 3 ? Op(kBinary[random() % 4], {operand(), x})
                        : Op(kBinary[random() % 4], {x, operand()}));
    }
    Output result = values.back();
    if (trial % 4 == 1 && result.shape().rank() > 0) {
      result = Op(random() % 2 == 0 ? "Sum" : "Min", {result, Scalar(-1)},
                  {{"keep_dims", random() % 2 == 0}});
    }
    ExpectBitsOfSingleOps(parameters, result, random);
  }
}

template <typename T>
void ExpectExactQuotients(std::mt19937& random) {
  using Limits = std::numeric_limits<T>;
  std::vector<T> x(3000), y(x.size()), quotients, remainders;
  for (size_t i = 0; i < x.size(); ++i) {
    x[i] = i % 5 == 0   ? Limits::max()
           : i % 5 == 1 ? Limits::min()
                        : static_cast<T>(random());
    y[i] = static_cast<T>(static_cast<int32_t>(random()) >> random() % 32);
    if (y[i] == 0) y[i] = 1;
    const int64_t a = x[i], b = y[i];
    quotients.push_back(
        static_cast<T>(a / b - (a % b != 0 && (a < 0) != (b < 0))));
    remainders.push_back(static_cast<T>((a % b + b) % b));
  }
  const std::vector<Tensor> inputs = {Tensor::Vector<T>(x),
                                      Tensor::Vector<T>(y)};
  EXPECT_TRUE(SameContents(RunOp("FloorDiv", inputs)->front(),
                           Tensor::Vector<T>(quotients)));
  EXPECT_TRUE(SameContents(RunOp("FloorMod", inputs)->front(),
                           Tensor::Vector<T>(remainders)));
}

TEST(IntegerDivision, IsExactThroughFloats) {
  std::mt19937 random;
  ExpectExactQuotients<uint8_t>(random);
  ExpectExactQuotients<int16_t>(random);
  ExpectExactQuotients<uint16_t>(random);
  ExpectExactQuotients<int32_t>(random);
  ExpectExactQuotients<uint32_t>(random);
}

}  // namespace
}  // namespace headrace
