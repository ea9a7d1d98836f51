#include "headrace/framework/storable_value.h"

#include <string>
#include <utility>

#include "absl/base/no_destructor.h"
#include "absl/container/flat_hash_map.h"
#include "headrace/framework/errors.h"

namespace headrace {
namespace {

absl::flat_hash_map<std::string, StorableValue::Loader>& Loaders() {
  static absl::NoDestructor<
      absl::flat_hash_map<std::string, StorableValue::Loader>>
      loaders;
  return *loaders;
}

}  // namespace

bool StorableValue::Register(std::string_view type_name, Loader loader) {
  return Loaders().emplace(type_name, loader).second;
}

absl::StatusOr<Variant> StorableValue::Load(std::string_view type_name,
                                            std::vector<Tensor> parts) {
  const auto loader = Loaders().find(type_name);
  if (loader == Loaders().end()) {
    return Unimplemented("cannot load a value of type '", type_name, "'");
  }
  return loader->second(std::move(parts));
}

}  // namespace headrace
