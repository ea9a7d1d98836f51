// Elementwise ops that follow one another run as one pass over memory. Each
// op's own loop is applied to a tile at a time, so the bits are the same.

#ifndef HEADRACE_FRAMEWORK_COMPILER_LOOP_CHAIN_H_
#define HEADRACE_FRAMEWORK_COMPILER_LOOP_CHAIN_H_

#include <complex>
#include <cstddef>
#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>
#include <vector>

#include "absl/types/span.h"
#include "headrace/framework/tensor.h"

namespace headrace {

class Node;

// Computes an op of one or two inputs on arrays of plain values, and cannot
// fail. `out` is either one of the inputs or apart from them.
struct ElementwiseLoop {
  void (*unary)(const void* x, void* out, int64_t size) = nullptr;
  bool (*binary)(const void* x, const void* y, void* out,
                 int64_t size) = nullptr;
};

// Lets the compiler chain the nodes of `op` for which `find` gives a loop. As
// for ops, registration happens before any pipeline runs.
using LoopFinder = std::function<std::optional<ElementwiseLoop>(const Node&)>;
bool RegisterLoop(std::string_view op, LoopFinder find);
const LoopFinder* FindLoopFinder(std::string_view op);

// Runs one chain again and again. Not thread-safe.
class LoopChain {
 public:
  // An operand with fewer elements than the input may have at most this many.
  static constexpr int64_t kMaxPeriod = 4096;

  struct Step {
    ElementwiseLoop loop;
    // These describe the other operand of a binary loop.
    bool operand_is_left = false;
    bool operand_is_constant = false;
  };

  explicit LoopChain(absl::Span<const Step> steps)
      : steps_(steps), repeated_(steps.size()) {}

  // `operands` has one for each binary step, which is repeated to the size of
  // `in`. `out` has that size too, and may share the memory of any of them.
  void Run(const Tensor& in, absl::Span<const Tensor* const> operands,
           Tensor& out);

 private:
  // Whole vectors and whole pixels, which stay in the first-level cache.
  static constexpr int64_t kTileSize = 768;
  struct alignas(64) Line {
    char bytes[64];
  };

  // Where a tile of `operand`, repeated, can be read from any phase.
  const char* Repeat(const Tensor& operand, int64_t size, size_t step);

  absl::Span<const Step> steps_;
  std::vector<std::vector<Line>> repeated_;
  alignas(64) char tiles_[2][kTileSize * sizeof(std::complex<double>)];
};

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_LOOP_CHAIN_H_
