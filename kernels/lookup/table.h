#ifndef HEADRACE_KERNELS_LOOKUP_TABLE_H_
#define HEADRACE_KERNELS_LOOKUP_TABLE_H_

#include <cstdint>
#include <memory>
#include <string_view>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/status/statusor.h"
#include "headrace/framework/storable_value.h"
#include "headrace/framework/tensor.h"

namespace headrace::lookup {

// An immutable map from strings or integers to scalars. Any number of threads
// read it without a lock.
class Table final : public StorableValue {
 public:
  // `keys` is a vector of strings, int32 or int64, and `values` one as long. A
  // key may be repeated only with the same value.
  static absl::StatusOr<std::shared_ptr<const Table>> Create(
      const Tensor& keys, const Tensor& values);

  // The table in a resource tensor, which must outlive the result.
  static absl::StatusOr<const Table*> FromTensor(const Tensor& handle);

  Table(const Table&) = delete;
  Table& operator=(const Table&) = delete;

  std::string_view type_name() const override { return "lookup table"; }
  std::vector<Tensor> Parts() const override { return {keys_, values_}; }

  // Without repeats, in the order in which they were given. The `_HashTable` op
  // makes an equal table from these.
  const Tensor& keys() const { return keys_; }
  const Tensor& values() const { return values_; }

  // Fills `out` with the value of each key, or with the one element of
  // `fallback`. The dtypes must be the table's.
  void Find(const Tensor& keys, const Tensor& fallback, Tensor& out) const;
  bool Contains(std::string_view key) const { return by_string_.contains(key); }

 private:
  Table(const Tensor& keys, const Tensor& values)
      : keys_(keys), values_(values) {}

  // Enters key `i` unless it is known, and returns its first position.
  int64_t Index(int64_t i);

  const Tensor keys_;
  const Tensor values_;
  // One of these gives each key's position. The views are of `keys_`.
  absl::flat_hash_map<std::string_view, int64_t> by_string_;
  absl::flat_hash_map<int64_t, int64_t> by_integer_;
};

}  // namespace headrace::lookup

#endif  // HEADRACE_KERNELS_LOOKUP_TABLE_H_
