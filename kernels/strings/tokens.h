// What the ops that cut strings into tokens have in common.
//
// Input 0 of such an op has the strings, in any shape. Each output but the last
// is a vector with an entry for each token. The last has the shape of the
// strings, and the number of tokens of each as an int64.

#ifndef HEADRACE_KERNELS_STRINGS_TOKENS_H_
#define HEADRACE_KERNELS_STRINGS_TOKENS_H_

#include <cstddef>
#include <cstdint>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/op.h"
#include "headrace/framework/op_kernel.h"

namespace headrace {

// Gives such an op its shape function and its batching rule.
void MakesTokens(OpBuilder& op);

// Gathers the outputs (tokens: string, starts: int64, ends: int64, counts:
// int64), where the offsets count bytes within a token's own string.
class Tokens : public KernelScratch {
 public:
  // Calls `cut(text)`, which adds the tokens and returns a Status, for each
  // string. Then it sets the outputs.
  template <typename Cut>
  absl::Status Compute(KernelContext& ctx, Cut cut) {
    Truncate(0);
    HR_ASSIGN_OR_RETURN(const absl::Span<int64_t> counts,
                        ctx.Allocate<int64_t>(3, ctx.input(0).shape()));
    int64_t* count = counts.data();
    for (const String& text : ctx.input(0).flat<String>()) {
      const size_t before = size();
      HR_RETURN_IF_ERROR(cut(text));
      *count++ = static_cast<int64_t>(size() - before);
    }
    return MoveToOutputs(ctx);
  }

  void Add(String token, size_t start, size_t end) {
    tokens_.push_back({std::move(token), start, end});
  }
  // Adds that part of `text`, unless it is empty.
  void AddPart(const String& text, size_t start, size_t end) {
    if (start == end) return;
    Add(text.Share(text.view().substr(start, end - start)), start, end);
  }

  size_t size() const { return tokens_.size(); }
  void Truncate(size_t size) { tokens_.resize(size); }

 private:
  struct Token {
    String text;
    size_t start = 0;
    size_t end = 0;
  };

  absl::Status MoveToOutputs(KernelContext& ctx);

  std::vector<Token> tokens_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_STRINGS_TOKENS_H_
