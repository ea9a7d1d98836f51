// Hash buckets and fingerprints.

#include <cstring>
#include <limits>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/framework/shape_inference.h"
#include "headrace/kernels/strings/elementwise.h"
#include "headrace/kernels/strings/hashes.h"

namespace headrace {
namespace {

// Takes remainders by multiplying, which is several times faster than dividing.
class Modulus {
 public:
  explicit Modulus(uint64_t divisor)
      : divisor_(divisor),
        reciprocal_(std::numeric_limits<uint64_t>::max() / divisor) {}

  uint64_t Reduce(uint64_t x) const {
    // This is the quotient, or one less.
    const uint64_t quotient = __uint128_t{x} * reciprocal_ >> 64;
    const uint64_t rest = x - quotient * divisor_;
    return rest >= divisor_ ? rest - divisor_ : rest;
  }

 private:
  uint64_t divisor_;
  uint64_t reciprocal_;
};

absl::Status BucketShape(InferenceContext& c) {
  if (const int64_t count = c.attr("num_buckets").i(); count < 1) {
    return InvalidArgument("num_buckets must be positive, not ", count);
  }
  const AttrValue* key = c.node().attrs().Find("key");
  if (key != nullptr && key->list().size() != 2) {
    return InvalidArgument("key must be two integers, not ", key->ToString());
  }
  return UnchangedShape(c);
}

void Buckets(OpBuilder& op) {
  op.Attr("num_buckets: int")
      .Traits(kElementwise | kInfallible)
      .Shape(BucketShape);
}

template <typename Hash>
absl::StatusOr<Kernel> BucketKernel(const Node& node, Hash hash) {
  const Modulus modulus(node.attr("num_buckets").i());
  return [modulus, hash](KernelContext& ctx) {
    return MapElements<int64_t>(ctx, [&](const String& text, int64_t& bucket) {
      bucket = modulus.Reduce(hash(text));
    });
  };
}

HR_REGISTER_OP("StringToHashBucketFast(input: string) -> (output: int64)")
    .With(Buckets)
    .Factory([](const Node& node) {
      return BucketKernel(
          node, [](std::string_view text) { return FarmFingerprint64(text); });
    });

HR_REGISTER_OP("StringToHashBucket(string_tensor: string) -> (output: int64)")
    .With(Buckets)
    .Factory([](const Node& node) {
      return BucketKernel(node, [](std::string_view text) {
        return MurmurHash64(text, /*seed=*/0xdecafcaffe);
      });
    });

HR_REGISTER_OP("StringToHashBucketStrong(input: string) -> (output: int64)")
    .Attr("key: list(int)")
    .With(Buckets)
    .Factory([](const Node& node) {
      return BucketKernel(
          node, [key = node.attr("key").ints()](std::string_view text) {
            return SipHash(text, key[0], key[1]);
          });
    });

// Several strings are represented by their own fingerprints.
uint64_t RowFingerprint(const Tensor& row) {
  if (row.dtype() != DataType::kString) {
    return FarmFingerprint64({row.data(), row.byte_size()});
  }
  if (row.size() == 1) return FarmFingerprint64(row.scalar<String>());
  std::vector<uint64_t> parts;
  for (const String& text : row.flat<String>()) {
    parts.push_back(FarmFingerprint64(text));
  }
  return FarmFingerprint64({reinterpret_cast<const char*>(parts.data()),
                            parts.size() * sizeof(uint64_t)});
}

absl::Status Fingerprint(KernelContext& ctx) {
  const Tensor& data = ctx.input(0);
  if (IsIn(data.dtype(), kHandleTypes)) {
    return InvalidArgument("a ", data.dtype(), " tensor has no fingerprint");
  }
  HR_ASSIGN_OR_RETURN(Tensor * out, ctx.AllocateInferred());
  const std::string_view method = ctx.input(1).scalar<String>();
  if (method != "farmhash64") {
    return InvalidArgument("method must be 'farmhash64', not '", method, "'");
  }
  for (int64_t i = 0; i < data.dim(0); ++i) {
    const uint64_t hash = RowFingerprint(data.Row(i));
    std::memcpy(out->mutable_data() + i * sizeof(hash), &hash, sizeof(hash));
  }
  return absl::OkStatus();
}

HR_REGISTER_OP("Fingerprint(data: T, method: string) -> (fingerprint: uint8)")
    .Shape([](InferenceContext& c) -> absl::Status {
      HR_ASSIGN_OR_RETURN(const TensorShape data, c.WithRankAtLeast(0, 1));
      const bool known = c.input_constant(1) != nullptr;
      c.set_output(0, {data.dim(0), known ? 8 : kUnknownDim});
      return c.WithRank(1, 0).status();
    })
    .Compute(Fingerprint);

}  // namespace
}  // namespace headrace
