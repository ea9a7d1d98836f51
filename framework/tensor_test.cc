// Strings, shapes, tensors and the memory under them.

#include "headrace/framework/tensor.h"

#include <cstdint>
#include <cstring>
#include <memory>
#include <numeric>
#include <string>
#include <thread>
#include <utility>
#include <vector>

#include "absl/base/config.h"
#include "headrace/framework/platform/block_pool.h"
#include "headrace/framework/tensor_spec.h"
#include "headrace/framework/tensor_util.h"
#include "headrace/framework/testing/op_testing.h"

namespace headrace {
namespace {

constexpr auto kInvalid = absl::StatusCode::kInvalidArgument;
constexpr int64_t kHuge = int64_t{1} << 62;

Tensor Iota(TensorShape shape) {
  Tensor tensor = Tensor::Allocate(DataType::kInt32, std::move(shape)).value();
  const absl::Span<int32_t> values = tensor.mutable_flat<int32_t>();
  std::iota(values.begin(), values.end(), 0);
  return tensor;
}

struct Token final : VariantValue {
  std::string_view type_name() const override { return "token"; }
};

TEST(String, KeepsItsBytesAtEveryLength) {
  for (size_t size : {0, 1, 22, 23, 24, 255, 256, 100'000}) {
    std::string text(size, '\xff');
    if (size > 0) text[size / 2] = '\0';
    String original(text);
    const String copy = original;
    const String moved = std::move(original);
    EXPECT_EQ(copy.view(), text);
    EXPECT_EQ(moved.view(), text);
    EXPECT_EQ(copy.empty(), size == 0);
    EXPECT_EQ(copy.data() == moved.data(), size > String::kMaxInline);
  }
}

TEST(String, CopiesEachByteOfAShortText) {
  const std::string_view text = "abcdefghijklmnopqrstuvwxyz";
  for (size_t size = 0; size <= text.size(); ++size) {
    EXPECT_EQ(String(text.substr(0, size)).view(), text.substr(0, size));
  }
}

TEST(String, PartsOutliveTheWhole) {
  String whole(std::string(50, 'a') + std::string(50, 'b'));
  const char* bytes = whole.data();
  String part = whole.Share(whole.view().substr(50));
  const String brief = whole.Share(whole.view().substr(49, 2));
  whole = part;  // Another slice of the same buffer.
  whole = brief;
  part = *&part;
  EXPECT_EQ(part.data(), bytes + 50);
  EXPECT_EQ(part.view(), std::string(50, 'b'));
  EXPECT_EQ(whole.view(), "ab");
}

TEST(String, IsCompactedOnlyIfASmallPart) {
  const String whole(std::string(1000, 'a'));
  Tensor parts =
      Tensor::Vector<String>({whole.Share(whole.view().substr(0, 100)),
                              whole.Share(whole.view().substr(0, 900))});
  Compact(parts);
  EXPECT_NE(parts.flat<String>()[0].data(), whole.data());
  EXPECT_EQ(parts.flat<String>()[0].view(), std::string(100, 'a'));
  EXPECT_EQ(parts.flat<String>()[1].data(), whole.data());
}

TEST(String, ReportsALackOfMemory) {
  String text("old");
  EXPECT_EQ(text.Allocate(SIZE_MAX), nullptr);
  EXPECT_TRUE(text.empty());
}

TEST(TensorShape, CountsElementsWithoutOverflow) {
  EXPECT_EQ(TensorShape().num_elements(), 1);
  EXPECT_EQ(TensorShape({2, 3}).num_elements(), 6);
  EXPECT_EQ(TensorShape({0, kHuge}).num_elements(), 0);
  EXPECT_EQ(TensorShape({0, kHuge, 2}).num_elements(), -1);
  EXPECT_EQ(TensorShape({2, kUnknownDim}).num_elements(), -1);
  EXPECT_EQ(TensorShape::Unknown().num_elements(), -1);
}

TEST(TensorShape, MergesAndRelaxes) {
  const TensorShape shape = {2, kUnknownDim, 0};
  const TensorShape unknown = TensorShape::Unknown();
  EXPECT_EQ(shape.Merge({kUnknownDim, 3, kUnknownDim})->ToString(), "[2,3,0]");
  EXPECT_EQ(*shape.Merge(unknown), shape);
  EXPECT_EQ(*unknown.Merge(shape), shape);
  EXPECT_THAT(shape.Merge({3, 1, 0}),
              FailsWith(kInvalid, "[2,?,0] and [3,1,0]"));
  EXPECT_FALSE(shape.IsCompatibleWith({2, 1}));
  EXPECT_EQ(shape.Relax({2, 3, 1}).ToString(), "[2,?,?]");
  EXPECT_EQ(shape.Relax({2}), unknown);
}

TEST(TensorShape, EditsLeaveAnUnknownRankUnknown) {
  const auto edit = [](TensorShape shape) {
    shape.AddDim(3);
    shape.InsertDim(0, 4);
    shape.set_dim(-1, 5);
    shape.RemoveDim(1);
    return shape.Concatenate({6}).Subshape(1).ToString();
  };
  EXPECT_EQ(edit({1, 2}), "[2,5,6]");
  EXPECT_EQ(edit(TensorShape::Unknown()), "<unknown>");
}

TEST(Tensor, RefusesImpossibleShapes) {
  const auto allocate = [](TensorShape shape) {
    return Tensor::Allocate(DataType::kFloat64, std::move(shape));
  };
  EXPECT_THAT(allocate({2, -3}), FailsWith(kInvalid, "must not be negative"));
  EXPECT_THAT(allocate({kHuge, 2}), FailsWith(kInvalid, "too many elements"));
  EXPECT_THAT(allocate({kHuge}), FailsWith(kInvalid, "too many elements"));
  EXPECT_THAT(allocate(TensorShape(std::vector<int64_t>(kMaxRank + 1, 1))),
              FailsWith(kInvalid, "at most 32 dimensions"));
  EXPECT_THAT(allocate({kHuge >> 8}),
              FailsWith(absl::StatusCode::kResourceExhausted, "out of memory"));
}

TEST(Tensor, KeepsSmallContentsInline) {
  EXPECT_EQ(Iota({6}).buffer(), nullptr);
  EXPECT_NE(Iota({7}).buffer(), nullptr);
  EXPECT_EQ(Iota({9, 2}).Row(8).buffer(), nullptr);
  EXPECT_EQ(DebugString(Iota({9, 2}).Row(8)), "int32[2] [16,17]");
}

TEST(Tensor, ViewsShareTheBuffer) {
  Tensor whole = Iota({4, 8});
  EXPECT_TRUE(whole.is_exclusive());
  const Tensor rows = whole.Rows(1, 3);
  EXPECT_EQ(rows.data(), whole.data() + 8 * sizeof(int32_t));
  EXPECT_FALSE(whole.is_exclusive());
  whole.Reset();
  EXPECT_TRUE(rows.is_exclusive());
  EXPECT_EQ(rows.Row(1).flat<int32_t>()[7], 23);
  EXPECT_EQ(rows.Rows(2, 2).shape(), TensorShape({0, 8}));
  EXPECT_EQ(Iota({3, 0}).Row(2).shape(), TensorShape({0}));
}

TEST(Tensor, ReinterpretsAnUnalignedSlice) {
  const Tensor bytes = Iota({16}).Reinterpreted(DataType::kUint8, {64});
  const Tensor words =
      bytes.Rows(3, 35).Reinterpreted(DataType::kInt32, {2, 4});
  EXPECT_EQ(reinterpret_cast<uintptr_t>(words.data()) % sizeof(int32_t), 0);
  EXPECT_EQ(words.shape(), TensorShape({2, 4}));
  EXPECT_EQ(words.flat<int32_t>()[0], 1 << 8);
}

TEST(Tensor, ReleasesWhatItsElementsOwn) {
  const Variant token = std::make_shared<Token>();
  {
    const std::vector<Variant> tokens(3, token);
    Tensor vector = Tensor::Vector<Variant>(tokens);
    Tensor scalar = vector.Row(1);
    const Tensor resource = Tensor::Resource(token);
    vector = scalar;
    scalar.SetScalar(1);
    EXPECT_EQ(token.use_count(), 1 + 3 + 2);
  }
  EXPECT_EQ(token.use_count(), 1);
}

TEST(Tensor, AMoveLeavesNothing) {
  Tensor text = Tensor::Scalar(std::string(100, 'a'));
  const Tensor moved = std::move(text);
  EXPECT_EQ(text.dtype(), DataType::kInvalid);  // NOLINT
  EXPECT_EQ(moved.scalar<String>().size(), 100);
}

TEST(TensorUtil, CopiesFillsAndCompares) {
  const Tensor from = MakeStrings({2}, {"a", std::string(30, 'b')});
  Tensor to = Zeros(DataType::kString, {5}).value();
  FillElements(from.Row(0), to, 3, 2);
  CopyElements(from, 0, to, 1, 2);
  EXPECT_TRUE(SameContents(
      to, MakeStrings({5}, {"", "a", std::string(30, 'b'), "a", "a"})));
  EXPECT_EQ(MemorySize(to), 5 * sizeof(String) + 30);
  EXPECT_FALSE(SameContents(Iota({2, 1}), Iota({2})));
  EXPECT_FALSE(SameContents(Tensor::Scalar(0.0f), Tensor::Scalar(-0.0f)));
  EXPECT_THAT(IndexTensor(DataType::kInt32, {1}, {kHuge}),
              FailsWith(kInvalid, "does not fit"));
}

TEST(TensorUtil, CompactLetsGoOfALargeBuffer) {
  const Tensor whole = Iota({10, 100});
  Tensor row = whole.Row(3);
  Compact(row);
  EXPECT_TRUE(whole.is_exclusive());
  EXPECT_TRUE(SameContents(row, whole.Row(3)));
}

TEST(TensorUtil, SummariesStayShort) {
  EXPECT_EQ(SummarizeValues(Iota({3, 2}), 3), "[[0,1],[2,...],...]");
  EXPECT_EQ(SummarizeValues(Iota({kHuge, 0}), 2), "[[],[],...]");
  EXPECT_EQ(DebugString(Tensor::Scalar("a\n")), R"(string[] "a\n")");
}

TEST(TensorSpec, RelaxesTheElementsOfDatasets) {
  const auto dataset = [](DataType dtype, int64_t size) {
    return TensorSpec::Dataset({{dtype, {size}}});
  };
  const TensorSpec pairs = dataset(DataType::kInt32, 2);
  EXPECT_EQ(pairs, dataset(DataType::kInt32, 2));
  EXPECT_EQ(pairs.Relax(dataset(DataType::kInt32, 3)).ToString(),
            "dataset<int32[?]>");
  EXPECT_EQ(pairs.Relax(dataset(DataType::kBool, 2)).ToString(), "variant[]");
}

TEST(BlockPool, BlocksAreAlignedAndWhole) {
  for (size_t size : {kMinPooledBytes, size_t{100'001}, size_t{5} << 20}) {
    void* block = TakeBlock(size);
    EXPECT_EQ(reinterpret_cast<uintptr_t>(block) % 64, 0);
    std::memset(block, 1, size);
    ReturnBlock(block);
  }
  TrimBlockPool();
}

TEST(BlockPool, RecyclesBlocksOfNearlyEqualSize) {
#if ABSL_HAVE_FEATURE(address_sanitizer) || defined(__SANITIZE_ADDRESS__)
  GTEST_SKIP() << "Nothing is recycled under AddressSanitizer.";
#endif
  // One size is for the thread's cache, and one for the shared pool.
  for (size_t size : {size_t{1'100'000}, size_t{9'000'000}}) {
    char* block = static_cast<char*>(TakeBlock(size));
    *block = 7;  // New pages would hold zero.
    ReturnBlock(block);
    ASSERT_EQ(TakeBlock(size + 100), block);
    EXPECT_EQ(*block, 7);
    ReturnBlock(block);
  }
}

TEST(BlockPool, KeepsLittleMoreThanItHasLentAtOnce) {
  TrimBlockPool();
  const size_t largest = MeasureBlockPool().peak_lent + (size_t{200} << 20);
  const size_t lent = MeasureBlockPool().lent;
  // Each is too large for any block before it.
  for (size_t size = 3 << 20; size < largest; size += size / 4) {
    void* block = TakeBlock(size);
    EXPECT_GE(MeasureBlockPool().lent, lent + size);
    ReturnBlock(block);
  }
  const BlockPoolBytes bytes = MeasureBlockPool();
  EXPECT_EQ(bytes.lent, lent);
  EXPECT_LE(bytes.idle, bytes.peak_lent * 1.25 + (16 << 20));
  TrimBlockPool();
}

TEST(BlockPool, NeverLendsABlockTwice) {
  std::vector<std::jthread> threads;
  for (int32_t id = 0; id < 4; ++id) {
    threads.emplace_back([id] {
      std::vector<Tensor> held(6);
      for (int turn = 0; turn < 200; ++turn) {
        Tensor& tensor = held[turn % held.size()];
        if (tensor.size() > 0) {
          EXPECT_EQ(tensor.flat<int32_t>()[0], id);
        }
        ASSERT_THAT(tensor.Reallocate(DataType::kInt32, {10'000 << turn % 7}),
                    IsOk());
        tensor.mutable_flat<int32_t>()[0] = id;
      }
    });
  }
}

}  // namespace
}  // namespace headrace
