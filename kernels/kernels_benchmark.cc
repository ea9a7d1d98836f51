// Typical map functions, and their hot kernels, as a worker calls them:
// compiled once, and run on one element at a time.

#include <cstdint>
#include <random>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "absl/strings/str_cat.h"
#include "benchmark/benchmark.h"
#include "headrace/framework/compiler/program.h"
#include "headrace/framework/function.h"
#include "headrace/kernels/parsing/wire.h"

namespace headrace {
namespace {

using Body = absl::FunctionRef<std::vector<Output>(const Output&)>;

// Calls the function that `body` builds on each of `arguments` in turn. There
// are many where a branch predictor could otherwise learn them.
void Run(benchmark::State& state, const std::vector<Tensor>& arguments,
         Body body) {
  const Output parameter =
      Node::Parameter({{arguments[0].dtype(), arguments[0].shape()}});
  const FunctionPtr function =
      Function::Create({"body", {parameter}, body(parameter)}).value();
  Frame frame(*function->Compiled().value());
  std::vector<Tensor> results(function->results().size());
  while (state.KeepRunningBatch(arguments.size())) {
    for (const Tensor& argument : arguments) {
      frame.argument(0) = argument;
      if (!frame.Run({}, absl::MakeSpan(results)).ok()) {
        return state.SkipWithError("the function failed");
      }
    }
  }
}

Output Op(std::string_view name, std::vector<Output> inputs,
          AttrMap attrs = {}) {
  return {Node::Create(name, std::move(inputs), std::move(attrs)).value()};
}

template <typename T>
Output Constant(TensorShape shape, const std::vector<T>& values) {
  return Node::Constant(Tensor::Vector<T>(values).Reshaped(std::move(shape)));
}

template <typename T>
Output Constant(T value) {
  return Node::Constant(Tensor::Scalar(value));
}

// The argument is the length of a side.
std::vector<Tensor> Image(const benchmark::State& state) {
  const int64_t side = state.range(0);
  return {Tensor::Vector<uint8_t>(std::vector<uint8_t>(side * side * 3, 100))
              .Reshaped({side, side, 3})};
}

void Padding(benchmark::State& state) {
  Run(state, Image(state), [](const Output& image) {
    return std::vector{
        Op("Pad", {image, Constant<int32_t>({3, 2}, {4, 4, 4, 4, 0, 0})})};
  });
}
BENCHMARK(Padding)->Arg(32)->Arg(224);

void Normalizing(benchmark::State& state) {
  Run(state, Image(state), [](const Output& image) {
    const Output floats = Op("Cast", {image}, {{"DstT", DataType::kFloat32}});
    const Output centered =
        Op("Sub", {floats, Constant<float>({3}, {124, 116, 104})});
    return std::vector{
        Op("RealDiv", {centered, Constant<float>({3}, {58, 57, 59})})};
  });
}
BENCHMARK(Normalizing)->Arg(32)->Arg(224);

// A chain that ends in a transcendental function.
void Applying(benchmark::State& state, std::string_view op) {
  Run(state, Image(state), [op](const Output& image) {
    const Output floats = Op("Cast", {image}, {{"DstT", DataType::kFloat32}});
    return std::vector{Op(op, {Op("Mul", {floats, Constant(0.01f)})})};
  });
}
BENCHMARK_CAPTURE(Applying, Exp, "Exp")->Arg(224);
BENCHMARK_CAPTURE(Applying, Log, "Log")->Arg(224);
BENCHMARK_CAPTURE(Applying, Tanh, "Tanh")->Arg(224);

constexpr int kFeatures = 40;

std::string Field(int number, std::string_view payload) {
  std::string field;
  wire::AppendBytesField(number, payload, field);
  return field;
}

std::string Key(int index) { return absl::StrCat("key", index); }

// Examples of short strings, of which one in ten is missing.
std::vector<Tensor> Rows() {
  std::mt19937 random;
  std::vector<Tensor> rows(4096);
  for (Tensor& row : rows) {
    std::string entries;
    for (int i = 0; i < kFeatures; ++i) {
      if (random() % 10 == 0) continue;
      const std::string value = absl::StrCat(random());
      entries +=
          Field(1, Field(1, Key(i)) + Field(2, Field(1, Field(1, value))));
    }
    row = Tensor::Scalar(Field(1, entries));
  }
  return rows;
}

std::vector<Output> ParseRow(const Output& row) {
  std::vector<String> keys;
  for (int i = 0; i < kFeatures; ++i) keys.emplace_back(Key(i));
  const Output none = Constant<String>({0}, {});
  std::vector<Output> inputs = {row, none, none,
                                Constant<String>({kFeatures}, keys), none};
  inputs.insert(inputs.end(), kFeatures, Constant(""));
  const AttrValue no_types = AttrValue::ListOf(std::vector<DataType>());
  const Output parsed =
      Op("ParseExampleV2", std::move(inputs),
         {{"num_sparse", 0},
          {"sparse_types", no_types},
          {"ragged_value_types", no_types},
          {"ragged_split_types", no_types},
          {"dense_shapes",
           AttrValue::ListOf(std::vector<TensorShape>(kFeatures))}});
  std::vector<Output> features;
  for (int i = 0; i < kFeatures; ++i) features.push_back({parsed.node, i});
  return features;
}

Output Hash(const Output& strings) {
  return Op("StringToHashBucketFast", {strings}, {{"num_buckets", 100000}});
}

void ParsingScalars(benchmark::State& state) { Run(state, Rows(), ParseRow); }
BENCHMARK(ParsingScalars);

void ParsingStackingAndHashing(benchmark::State& state) {
  Run(state, Rows(), [](const Output& row) {
    return std::vector{Hash(Op("Pack", ParseRow(row)))};
  });
}
BENCHMARK(ParsingStackingAndHashing);

void Tokenizing(benchmark::State& state) {
  std::mt19937 random;
  std::vector<Tensor> lines(4096);
  for (Tensor& line : lines) {
    std::string text(10 + random() % 50, ' ');
    for (char& c : text) c = "Aetaoinshrd,   "[random() % 15];
    line = Tensor::Scalar(text);
  }
  Run(state, lines, [](const Output& line) {
    const Output letters = Op("StaticRegexReplace", {Op("StringLower", {line})},
                              {{"pattern", "[^a-z ]"}, {"rewrite", " "}});
    const Output words = Op("_StringSplitToRagged", {letters, Constant("")});
    return std::vector{Op("AddV2", {Hash(words), Constant(int64_t{1})})};
  });
}
BENCHMARK(Tokenizing);

}  // namespace
}  // namespace headrace
