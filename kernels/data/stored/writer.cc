#include "headrace/kernels/data/stored/writer.h"

#include <algorithm>
#include <utility>

#include "absl/memory/memory.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/deflate.h"
#include "headrace/kernels/data/stored/element_coding.h"
#include "headrace/kernels/data/stored/layout.h"

namespace headrace::stored {
namespace {

// Small blocks suit random access. They grow with the file, which keeps the
// manifest small, and shrink if there are many shards, which bounds memory.
uint64_t BlockBytes(uint64_t written, size_t shards) {
  constexpr uint64_t kAllShardsBytes = 64 << 20;
  return std::min(std::clamp<uint64_t>(written >> 16, 64 << 10, 4 << 20),
                  kAllShardsBytes / shards);
}

template <typename T>
std::string_view BytesOf(const T& value) {
  return {reinterpret_cast<const char*>(&value), sizeof(value)};
}

}  // namespace

absl::StatusOr<bool> WantsCompression(std::string_view name) {
  const std::string upper = absl::AsciiStrToUpper(name);
  if (upper.empty() || upper == "NONE") return false;
  for (std::string_view known : {"AUTO", "GZIP", "SNAPPY", "ZLIB"}) {
    if (upper == known) return true;
  }
  return InvalidArgument(
      "compression must be '', 'NONE', 'AUTO', 'GZIP', 'SNAPPY' or 'ZLIB', "
      "not '",
      absl::Utf8SafeCEscape(name), "'");
}

absl::Status CheckStorable(const ElementSpec& spec, bool sharded) {
  if (sharded && (spec.empty() || spec[0].dtype != DataType::kInt64 ||
                  !spec[0].shape.IsCompatibleWith({}))) {
    return InvalidArgument("the number of a shard must be a scalar int64");
  }
  for (const TensorSpec& component : spec) {
    if (component.element != nullptr) {
      return Unimplemented(
          "cannot store elements that are datasets, such as windows, in a "
          "file. Batch them first");
    }
  }
  return absl::OkStatus();
}

absl::StatusOr<std::unique_ptr<Writer>> Writer::Create(std::string_view path,
                                                       const ElementSpec& spec,
                                                       Options options) {
  HR_RETURN_IF_ERROR(CheckStorable(spec, options.sharded));
  auto writer = absl::WrapUnique(new Writer(options));
  for (size_t i = options.sharded ? 1 : 0; i < spec.size(); ++i) {
    proto::Manifest::Component& component = *writer->manifest_.add_components();
    component.set_dtype(static_cast<int>(spec[i].dtype));
    component.set_unknown_rank(!spec[i].shape.has_rank());
    for (int64_t size : spec[i].shape.dims()) component.add_dims(size);
  }
  const std::string directory = DirectoryOf(path);
  HR_RETURN_IF_ERROR(MakeDirectories(directory));
  RemoveAbandonedFiles(directory);
  HR_ASSIGN_OR_RETURN(writer->file_, AtomicFile::Create(path));
  HR_RETURN_IF_ERROR(writer->Append(BytesOf(Header())));
  return writer;
}

absl::Status Writer::Add(const Element& element) {
  absl::Span<const Tensor> components = element.components;
  if (options_.sharded) {
    if (components[0].rank() != 0) {
      return InvalidArgument("the number of a shard must be a scalar, not of ",
                             "shape ", components[0].shape());
    }
    last_shard_ = components[0].scalar<int64_t>();
    components.remove_prefix(1);
  }
  Shard& shard = shards_[last_shard_];
  if (shards_.size() > kMaxShards) {
    return InvalidArgument("there may be at most ", kMaxShards, " shards");
  }
  HR_RETURN_IF_ERROR(EncodeElement(components, shard.block));
  return Added(shard);
}

absl::Status Writer::AddError(const absl::Status& error) {
  Shard& shard = shards_[last_shard_];
  EncodeError(error, shard.block);
  return Added(shard);
}

absl::Status Writer::Added(Shard& shard) {
  ++shard.results;
  if (shard.block.size() < BlockBytes(offset_, shards_.size())) {
    return absl::OkStatus();
  }
  return Flush(shard);
}

absl::Status Writer::Flush(Shard& shard) {
  if (shard.results == 0) return absl::OkStatus();
  const std::string_view deflated =
      options_.compress ? Deflate(shard.block) : "";
  const std::string_view bytes = deflated.empty() ? shard.block : deflated;
  proto::Manifest::Block& block = *shard.written.add_blocks();
  block.set_offset(offset_);
  block.set_size(bytes.size());
  block.set_inflated_size(deflated.empty() ? 0 : shard.block.size());
  block.set_results(std::exchange(shard.results, 0));
  block.set_checksum(Checksum(bytes));
  HR_RETURN_IF_ERROR(Append(bytes));
  shard.block.clear();
  if (shards_.size() > 1) shard.block.shrink_to_fit();
  return absl::OkStatus();
}

std::string_view Writer::Deflate(std::string_view bytes) {
  deflated_.resize(bytes.size() - bytes.size() / 8);
  return {deflated_.data(),
          headrace::Deflate(bytes, absl::MakeSpan(deflated_))};
}

absl::Status Writer::Append(std::string_view bytes) {
  offset_ += bytes.size();
  return file_->Append(bytes);
}

absl::Status Writer::Commit() {
  for (auto& [number, shard] : shards_) {
    HR_RETURN_IF_ERROR(Flush(shard));
    *manifest_.add_shards() = std::move(shard.written);
  }
  std::string bytes;
  if (!manifest_.SerializeToString(&bytes)) {
    return ResourceExhausted("the manifest is larger than 2 GiB");
  }
  bytes += BytesOf(Trailer{bytes.size(), Checksum(bytes)});
  HR_RETURN_IF_ERROR(Append(bytes));
  return file_->Commit();
}

}  // namespace headrace::stored
