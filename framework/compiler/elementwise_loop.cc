#include "headrace/framework/compiler/elementwise_loop.h"

#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"

namespace headrace {
namespace {

absl::flat_hash_map<std::string, LoopFinder>& Finders() {
  static absl::NoDestructor<absl::flat_hash_map<std::string, LoopFinder>> map;
  return *map;
}

}  // namespace

bool RegisterLoop(std::string_view op, LoopFinder find) {
  return Finders().emplace(op, std::move(find)).second;
}

const LoopFinder* FindLoopFinder(std::string_view op) {
  const auto found = Finders().find(op);
  return found == Finders().end() ? nullptr : &found->second;
}

}  // namespace headrace
