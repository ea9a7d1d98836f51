// Loops for the ops that treat each string alone.

#ifndef HEADRACE_KERNELS_STRINGS_ELEMENTWISE_H_
#define HEADRACE_KERNELS_STRINGS_ELEMENTWISE_H_

#include <cstdint>
#include <string_view>
#include <type_traits>

#include "headrace/framework/op_kernel.h"

namespace headrace {

// Calls `body(const In&, Out&)` for each element of input 0 and the same one of
// output 0. The body returns a Status or nothing.
template <typename Out, typename In = String, typename Body>
absl::Status MapElements(KernelContext& ctx, Body body) {
  const Tensor& input = ctx.input(0);
  if (input.rank() == 0) {
    ctx.output(0).SetScalar(Out());
  } else {
    HR_RETURN_IF_ERROR(ctx.Allocate(0, input.shape()).status());
  }
  Out* out = ctx.output(0).mutable_flat<Out>().data();
  for (const In& in : input.flat<In>()) {
    if constexpr (std::is_void_v<decltype(body(in, *out))>) {
      body(in, *out++);
    } else {
      HR_RETURN_IF_ERROR(body(in, *out++));
    }
  }
  return absl::OkStatus();
}

// Sets `out` to `text` with `map` applied to each byte.
template <typename Map>
absl::Status MapBytes(std::string_view text, Map map, String& out) {
  char* bytes = out.Allocate(text.size());
  if (bytes == nullptr) return ResourceExhausted("out of memory for a string");
  for (size_t i = 0; i < text.size(); ++i) bytes[i] = map(text[i]);
  return absl::OkStatus();
}

inline bool IsAscii(std::string_view text) {
  uint8_t bits = 0;
  for (const char c : text) bits |= c;
  return bits < 0x80;
}

// The element of `input` that broadcasts to element `index` of `output`.
inline int64_t BroadcastIndex(const Tensor& input, const Tensor& output,
                              int64_t index) {
  if (input.size() == 1) return 0;
  if (input.size() == output.size()) return index;
  int64_t result = 0;
  int64_t stride = 1;
  for (int axis = -1; axis >= -input.rank(); --axis) {
    if (input.dim(axis) != 1) result += index % output.dim(axis) * stride;
    index /= output.dim(axis);
    stride *= input.dim(axis);
  }
  return result;
}

}  // namespace headrace

#endif  // HEADRACE_KERNELS_STRINGS_ELEMENTWISE_H_
