// Elementwise ops that feed one another run as one pass over memory. Each op's
// own loop is applied to a tile at a time, so the bits are the same.

#ifndef HEADRACE_FRAMEWORK_COMPILER_FUSED_LOOP_H_
#define HEADRACE_FRAMEWORK_COMPILER_FUSED_LOOP_H_

#include <array>
#include <vector>

#include "headrace/framework/compiler/elementwise_loop.h"
#include "headrace/framework/node.h"
#include "headrace/framework/op_def.h"

namespace headrace {

// A slot holds a tile of one value: first those of the inputs, which broadcast
// to one shape, and then those that the steps make.
struct FusedLoop {
  struct Step {
    const Node* node = nullptr;
    ElementwiseLoop loop;
    std::array<int, 3> arguments = {};
    int result = 0;  // Not for the last step, which alone may be a fold.
  };

  std::vector<Output> inputs;
  std::vector<Step> steps;
  int slots = 0;
};

// It runs in the place of the last step's node, on the loop's inputs.
Kernel FusedKernel(FusedLoop loop);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_FUSED_LOOP_H_
