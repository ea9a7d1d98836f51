// Closing functions, compiling them and running the programs.

#include "headrace/framework/function.h"

#include <string>
#include <utility>
#include <vector>

#include "headrace/framework/compiler/program.h"
#include "headrace/framework/limits.h"
#include "headrace/framework/op.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr int64_t kSize = 8;  // Too many elements to be inline.

std::vector<int32_t> logged;

HR_REGISTER_OP("Plus(x: int32, y: int32) -> (z: int32)")
    .Shape(UnchangedShape)
    .Compute([](KernelContext& ctx) {
      const auto x = ctx.input(0).flat<int32_t>();
      const auto y = ctx.input(1).flat<int32_t>();
      if (x[0] < 0) return InvalidArgument("negative");
      HR_ASSIGN_OR_RETURN(Tensor * z,
                          ctx.AllocateInPlace(ctx.input(0).shape()));
      for (size_t i = 0; i < x.size(); ++i)
        z->mutable_flat<int32_t>()[i] = x[i] + y[i];
      return absl::OkStatus();
    });

HR_REGISTER_OP("Relabel(x: int32) -> (y: int32)")
    .Traits(kKeepsElements)
    .Compute([](KernelContext& ctx) {
      ctx.set_output(0, ctx.input(0));
      return absl::OkStatus();
    });

HR_REGISTER_OP("Log(x: int32) -> ()")
    .Traits(kSideEffect)
    .Compute([](KernelContext& ctx) {
      logged.push_back(ctx.input(0).flat<int32_t>()[0]);
      return absl::OkStatus();
    });

HR_REGISTER_OP("Draw() -> (draw: uint64)")
    .Attr("seed: int = 0")
    .Attr("seed2: int = 0")
    .Traits(kRandom)
    .Compute([](KernelContext& ctx) {
      ctx.output(0).SetScalar(ctx.Random().Next());
      return absl::OkStatus();
    });

HR_REGISTER_OP("Nest() -> (output: int32)").Attr("f: func");

Tensor Filled(int32_t value, int64_t size = kSize) {
  return Tensor::Vector<int32_t>(std::vector<int32_t>(size, value));
}

int32_t Last(const Tensor& tensor) { return tensor.flat<int32_t>().back(); }

Output Parameter() { return Node::Parameter({{DataType::kInt32, {kSize}}}); }

Output Make(std::string_view op, std::vector<Output> inputs,
            AttrMap attrs = {}) {
  return {
      Node::Create(
          {*LookUpOp(op), std::move(inputs), std::move(attrs), {}, "user.py:7"})
          .value()};
}

Output Plus(const Output& x, const Output& y) { return Make("Plus", {x, y}); }

FunctionPtr Create(std::vector<Output> parameters, std::vector<Output> results,
                   std::vector<NodePtr> effects = {}) {
  return Function::Create({"f", parameters, results, effects}).value();
}

const Program& Compiled(const FunctionPtr& function) {
  return *function->Compiled().value();
}

// Moves the argument in, as a map does.
std::vector<Tensor> Call(Frame& frame, Tensor argument, int num_results = 1,
                         absl::Span<const Tensor> destinations = {}) {
  std::vector<Tensor> results(num_results);
  frame.argument(0) = std::move(argument);
  EXPECT_THAT(frame.Run({}, absl::MakeSpan(results), destinations), IsOk());
  return results;
}

TEST(Function, CapturesOuterValuesAndCopiesOuterConstants) {
  const Output outer = Plus(Parameter(), Parameter());
  const Output constant = Node::Constant(Filled(100));
  const Output shared = Parameter();
  const uint64_t first = Node::NextSequence();
  const Output x = Parameter();
  HR_ASSERT_OK_AND_ASSIGN(
      const Function::Closure closure,
      Function::Close({"f", {x}, {Plus(Plus(x, outer), constant), outer}},
                      first, {shared}));
  EXPECT_THAT(closure.captures, ElementsAre(shared, outer));
  HR_ASSERT_OK_AND_ASSIGN(
      const auto results,
      CallFunction(*closure.function, {Filled(1), Filled(0), Filled(10)}));
  EXPECT_EQ(Last(results[0]), 111);
  EXPECT_EQ(Last(results[1]), 10);
}

TEST(Function, RefusesAnotherFunctionsParameter) {
  const Output x = Parameter();
  EXPECT_THAT(Function::Create({"f", {x}, {Plus(x, Parameter())}}),
              FailsWith(kInvalid, "belongs to another function"));
}

TEST(Function, ChecksArguments) {
  const Output x = Parameter();
  const FunctionPtr f = Create({x}, {x});
  EXPECT_THAT(CallFunction(*f, {}),
              FailsWith(kInvalid, "takes 1 arguments, not 0"));
  EXPECT_THAT(CallFunction(*f, {Filled(1, 3)}),
              FailsWith(kInvalid, "int32[8], not int32[3]"));
}

TEST(Function, PassesTraitsOutwardAndLimitsNesting) {
  FunctionPtr f = Create({}, {Make("Draw", {})});
  while (f->depth() < GetLimit(Limit::kFunctionDepth))
    f = Create({}, {Make("Nest", {}, {{"f", f}})});
  EXPECT_EQ(f->traits(), kRandom);
  EXPECT_THAT(Function::Create({"f", {}, {Make("Nest", {}, {{"f", f}})}}),
              FailsWith(kInvalid, "function_depth=64"));
  EXPECT_THAT(f->Compiled(),
              FailsWith(absl::StatusCode::kUnimplemented,
                        "Nest (user.py:7): the op has no kernel"));
}

TEST(Function, OnlySeededOpsDrawAlikeAndRewritesKeepTheDraws) {
  const AttrMap seeded = {{"seed", 1}};
  const FunctionPtr f =
      Create({}, {Make("Draw", {}), Make("Draw", {}), Make("Draw", {}, seeded),
                  Make("Draw", {}, seeded)});
  const std::vector<Tensor> draws = CallFunction(*f, {}).value();
  EXPECT_FALSE(SameContents(draws[0], draws[1]));
  EXPECT_TRUE(SameContents(draws[2], draws[3]));
  const FunctionPtr part = Create({}, {f->results()[1]});
  EXPECT_TRUE(SameContents(CallFunction(*part, {})->at(0), draws[1]));
}

TEST(Program, DropsWhatIsFoldedOrUnused) {
  const Output x = Parameter();
  const Output one = Node::Constant(Filled(1));
  Plus(x, x);
  const FunctionPtr f = Create({x}, {Plus(x, Plus(one, Plus(one, one)))});
  EXPECT_EQ(Compiled(f).num_instructions(), 1);
  EXPECT_EQ(Last(CallFunction(*f, {Filled(10)})->at(0)), 13);
}

TEST(Program, ComputesEqualValuesOnce) {
  const Output x = Parameter();
  const auto plus = [](const Output& y, int32_t value) {
    return Plus(y, Node::Constant(Filled(value)));
  };
  const FunctionPtr f = Create(
      {x}, {plus(plus(x, 1), 2), plus(plus(x, 1), 2), plus(plus(x, 1), 3)},
      {Make("Log", {x}).node, Make("Log", {x}).node});
  EXPECT_EQ(Compiled(f).num_instructions(), 3 + 2);
  Frame frame(Compiled(f));
  std::vector<int32_t> values;
  for (const Tensor& result : Call(frame, Filled(10), 3)) {
    values.push_back(Last(result));
  }
  EXPECT_THAT(values, ElementsAre(13, 13, 14));
}

TEST(Program, RunsEffectsAsTheyWereWritten) {
  const Output x = Parameter();
  const NodePtr first = Make("Log", {Plus(x, x)}).node;
  const NodePtr second = Make("Log", {Node::Constant(Filled(7))}).node;
  logged.clear();
  EXPECT_THAT(CallFunction(*Create({x}, {}, {second, first}), {Filled(1)}),
              IsOk());
  EXPECT_THAT(logged, ElementsAre(2, 7));
}

TEST(Program, AChainNeedsTwoRegistersAndOneBuffer) {
  const Output x = Parameter();
  Output sum = x;
  for (int i = 0; i < 20; ++i) sum = Plus(sum, Node::Constant(Filled(1)));
  const FunctionPtr f = Create({x}, {sum});
  EXPECT_EQ(Compiled(f).num_registers(), 2);
  Frame frame(Compiled(f));
  Tensor argument = Filled(1);
  const char* memory = argument.data();
  const Tensor result = Call(frame, std::move(argument))[0];
  EXPECT_EQ(Last(result), 21);
  EXPECT_EQ(result.data(), memory);
  EXPECT_TRUE(result.is_exclusive());
}

TEST(Program, NeverOverwritesWhatIsStillNeeded) {
  const Output x = Parameter();
  const Output one = Node::Constant(Filled(1));
  const Output alias = Make("Relabel", {x});
  const Output twice = Plus(x, x);
  const FunctionPtr f =
      Create({x}, {Plus(one, twice), alias, twice, twice, one});
  Frame frame(Compiled(f));
  const Tensor kept = Filled(5);
  for (bool share : {false, true}) {
    std::vector<int32_t> values;
    for (const Tensor& result : Call(frame, share ? kept : Filled(5), 5))
      values.push_back(Last(result));
    EXPECT_THAT(values, ElementsAre(11, 5, 10, 10, 1));
  }
  const FunctionPtr g = Create({x}, {Plus(x, one)});
  EXPECT_EQ(Last(CallFunction(*g, {kept})->at(0)), 6);
  EXPECT_EQ(Last(kept), 5);
}

TEST(Program, ComputesIntoADestinationThatFits) {
  const Output x = Parameter();
  const FunctionPtr f = Create({x}, {Make("Relabel", {Plus(x, x)})});
  Frame frame(Compiled(f));
  const Tensor batch = Filled(0, 2 * kSize).Reshaped({2, kSize});
  EXPECT_EQ(Call(frame, Filled(1), 1, {batch.Row(1)})[0].data(),
            batch.Row(1).data());
  // Neither a later call nor a destination of another size touches the batch.
  EXPECT_EQ(Last(Call(frame, Filled(2))[0]), 4);
  EXPECT_EQ(Last(Call(frame, Filled(3), 1, {batch})[0]), 6);
  EXPECT_TRUE(SameContents(batch.Row(0), Filled(0)));
  EXPECT_TRUE(SameContents(batch.Row(1), Filled(2)));
}

TEST(Program, NeverOverwritesAResultInItsDestination) {
  const Output x = Parameter();
  const Output twice = Plus(x, x);
  const Output more = Plus(Make("Relabel", {twice}), Node::Constant(Filled(1)));
  const FunctionPtr f = Create({x}, {Make("Relabel", {twice}), more});
  Frame frame(Compiled(f));
  const Tensor row = Filled(0);
  EXPECT_EQ(Last(Call(frame, Filled(1), 2, {row, Tensor()})[1]), 3);
  EXPECT_EQ(Last(row), 2);
}

TEST(Program, AFailureNamesTheNodeAndLeavesTheFrameClean) {
  const Output x = Parameter();
  const FunctionPtr f = Create({x}, {Plus(x, x)});
  Frame frame(Compiled(f));
  const Tensor negative = Filled(-1);
  frame.argument(0) = negative;
  Tensor result;
  EXPECT_THAT(frame.Run({}, {&result, 1}),
              FailsWith(kInvalid, "Plus (user.py:7): negative"));
  EXPECT_TRUE(negative.is_exclusive());
  EXPECT_EQ(Last(Call(frame, Filled(1))[0]), 2);
}

TEST(Program, ReleasesUnusedArguments) {
  const FunctionPtr f = Create({Parameter()}, {});
  Frame frame(Compiled(f));
  const Tensor argument = Filled(1);
  Call(frame, argument, 0);
  EXPECT_TRUE(argument.is_exclusive());
}

TEST(Origin, IsBlamedOnceAndNotForCancellation) {
  const Origin record = {String("a.tfrecord"), 3};
  const absl::Status blamed = record.Blame(InvalidArgument("bad"));
  EXPECT_EQ(blamed.message(), "bad\n  in record 3 of file a.tfrecord");
  EXPECT_EQ(Origin{String("b")}.Blame(Annotate(blamed, "")), blamed);
  EXPECT_EQ(Origin().Blame(InvalidArgument("bad")).message(), "bad");
  EXPECT_EQ(record.Blame(absl::CancelledError()), absl::CancelledError());
}

}  // namespace
}  // namespace headrace
