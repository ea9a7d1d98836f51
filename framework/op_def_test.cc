#include "headrace/framework/op_def.h"

#include <algorithm>

#include "headrace/framework/op.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

using ::testing::ElementsAre;
constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;

AttrDef Parsed(std::string_view declaration) {
  OpDef op;
  EXPECT_THAT(ParseAttr(declaration, op), IsOk());
  return op.attrs.at(0);
}

TEST(ParseSignature, ReadsEveryFormOfArgument) {
  OpDef op;
  ASSERT_THAT(ParseSignature(
                  "Op(a: int32, b: N*T, c: [Tc]) -> (d: T, e: M * string)", op),
              IsOk());
  EXPECT_EQ(op.name, "Op");
  EXPECT_EQ(op.inputs[0].type, DataType::kInt32);
  EXPECT_FALSE(op.inputs[0].is_list());
  EXPECT_EQ(op.inputs[1].number_attr, "N");
  EXPECT_EQ(op.inputs[1].type_attr, "T");
  EXPECT_EQ(op.inputs[2].type_list_attr, "Tc");
  EXPECT_EQ(op.outputs[1].type, DataType::kString);
  EXPECT_EQ(op.attrs.size(), 4);
  EXPECT_EQ(op.FindAttr("M")->kind, AttrKind::kInt);
  EXPECT_TRUE(op.FindAttr("Tc")->is_list);

  ASSERT_THAT(ParseAttr("T: {float32, index} = int64", op), IsOk());
  EXPECT_EQ(op.attrs.size(), 4);
  EXPECT_EQ(op.FindAttr("T")->allowed_types,
            TypesOf(DataType::kFloat32) | kIndexTypes);
}

TEST(ParseSignature, RefusesMalformedText) {
  for (const char* text :
       {"", "Op", "Op()", "Op(x) -> ()", "Op(x: T -> ()", "Op() -> y: T"}) {
    OpDef op;
    EXPECT_THAT(ParseSignature(text, op), FailsWith(kInvalid, "")) << text;
  }
}

TEST(ParseAttr, ReadsKindsAndDefaults) {
  EXPECT_EQ(Parsed("a: int = -1").default_value->i(), -1);
  EXPECT_EQ(Parsed("a: float = 0.5").default_value->f(), 0.5f);
  EXPECT_TRUE(Parsed("a: bool = true").default_value->b());
  EXPECT_EQ(Parsed("a: string = 'x=y:'").default_value->s(), "x=y:");
  EXPECT_EQ(Parsed("a: real = uint8").default_value->type(), DataType::kUint8);
  EXPECT_FALSE(Parsed("a: shape = unknown").default_value->shape().has_rank());
  EXPECT_THAT(Parsed("a: list(int) = [1, 2]").default_value->ints(),
              ElementsAre(1, 2));
  EXPECT_THAT(Parsed("a: {'', 'b'}").allowed_strings, ElementsAre("", "b"));
  EXPECT_FALSE(Parsed("a: func").default_value.has_value());
  EXPECT_TRUE(Parsed("a: list(shape)?").optional);
}

TEST(ParseAttr, RefusesMalformedText) {
  for (const char* text :
       {"a", "a: {}", "a: number3", "a: int = 1.5", "a: bool = 1",
        "a: string = x", "a: list(int) = 1"}) {
    OpDef op;
    EXPECT_THAT(ParseAttr(text, op), FailsWith(kInvalid, "")) << text;
  }
}

TEST(Registry, FindsOpsByName) {
  EXPECT_EQ(LookUpOp("Const").value()->name, "Const");
  EXPECT_THAT(LookUpOp("Nil"), FailsWith(absl::StatusCode::kNotFound, "'Nil'"));
  EXPECT_TRUE(std::ranges::is_sorted(RegisteredOps(), {}, &OpDef::name));
}

TEST(RegistryDeathTest, RefusesARepeatedName) {
  EXPECT_DEATH(OpBuilder("Const() -> ()"), "registered twice");
}

}  // namespace
}  // namespace headrace
