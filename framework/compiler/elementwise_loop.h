// What an op offers so that the compiler can fuse it with its neighbours.

#ifndef HEADRACE_FRAMEWORK_COMPILER_ELEMENTWISE_LOOP_H_
#define HEADRACE_FRAMEWORK_COMPILER_ELEMENTWISE_LOOP_H_

#include <cstdint>
#include <functional>
#include <optional>
#include <string_view>

namespace headrace {

class Node;

// Computes an op on arrays of plain values, and cannot fail. One of the
// functions is set. `out` is either one of the inputs or apart from them.
struct ElementwiseLoop {
  // How many of the node's inputs it reads.
  int arity() const {
    return ternary != nullptr ? 3 : binary != nullptr ? 2 : 1;
  }

  void (*unary)(const void* x, void* out, int64_t size) = nullptr;
  bool (*binary)(const void* x, const void* y, void* out,
                 int64_t size) = nullptr;
  void (*ternary)(const void* x, const void* y, const void* z, void* out,
                  int64_t size) = nullptr;
  // For an op that makes one value of each row along the last axis.
  void (*fold)(const void* x, void* out, int64_t rows, int64_t width) = nullptr;
  // Whether it takes longer than a look-up in a table.
  bool is_costly = false;
};

// Lets the compiler fuse the nodes of `op` for which `find` gives a loop. As
// for ops, registration happens before any pipeline runs.
using LoopFinder = std::function<std::optional<ElementwiseLoop>(const Node&)>;
bool RegisterLoop(std::string_view op, LoopFinder find);
const LoopFinder* FindLoopFinder(std::string_view op);

}  // namespace headrace

#endif  // HEADRACE_FRAMEWORK_COMPILER_ELEMENTWISE_LOOP_H_
