// Structural hashes of graphs. Caches and checkpoints store them, so they are
// the same in every process and release.

#ifndef HEADRACE_KERNELS_DATA_HASH_UTILS_H_
#define HEADRACE_KERNELS_DATA_HASH_UTILS_H_

#include <cstdint>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/status/statusor.h"
#include "headrace/framework/node.h"

namespace headrace {

// Of the dtype, the shape and the contents. A variant that has no Identity
// gives FailedPrecondition, here and below.
absl::StatusOr<uint64_t> HashTensor(const Tensor& tensor);

// The fingerprint of `value`. It depends on everything that the value needs:
// ops, attributes, devices, inputs in their order, function bodies and tensors.
// It does not depend on names, on the order in which nodes were written, on
// attributes that have their default, or on the seeds of shuffles.
absl::StatusOr<uint64_t> HashNode(const Output& value);

// Equal for two datasets only if they yield the same results, given the same
// files. Unlike the fingerprint it counts every seed, and leaves out
// parallelism, prefetching and the options that keep the output. `dataset` is
// the graph as it was written.
absl::StatusOr<uint64_t> OutputKey(const Output& dataset);

// A second base for a VariantValue that is a user's code, such as a callback.
class UserCode {
 public:
  // A thing that decides what the code does, and a short text that changes
  // whenever that thing does.
  using Part = std::pair<std::string, std::string>;

  virtual const std::vector<Part>& parts() const = 0;
  // What could not be identified and why, or "". With it, there is no Identity.
  virtual const std::string& doubt() const = 0;
  // What stood for it in checkpoints of format 1.
  virtual std::optional<std::string> IdentityOfFormat1() const = 0;

 protected:
  ~UserCode() = default;
};

// What tied a checkpoint of format 1 to its pipeline: OutputKey, but with
// IdentityOfFormat1.
absl::StatusOr<uint64_t> LastingKey(const Output& dataset);

// Sixteen lower-case hexadecimal digits.
std::string HashToText(uint64_t hash);

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_HASH_UTILS_H_
