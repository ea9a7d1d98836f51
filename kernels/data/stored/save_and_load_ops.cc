// Saving a dataset in a directory, and loading it.

#include <algorithm>
#include <memory>
#include <string>
#include <utility>

#include "absl/log/absl_log.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/kernel_sources.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/kernels/data/dataset_reader.h"
#include "headrace/kernels/data/stored/file_handle.h"
#include "headrace/kernels/data/stored/layout.h"
#include "headrace/kernels/data/stored/writer.h"

namespace headrace::stored {
namespace {

std::string Within(std::string_view directory, std::string_view name) {
  return absl::StrCat(directory, directory.ends_with('/') ? "" : "/", name);
}

absl::StatusOr<std::string> SavedPath(std::string_view directory) {
  if (directory.empty()) return InvalidArgument("the path is empty");
  return absl::StrCat(Within(directory, "dataset"), kExtension);
}

bool TensorFlowSavedIn(std::string_view directory) {
  return StatFile(Within(directory, "snapshot.metadata")).ok() ||
         StatFile(Within(directory, "dataset_spec.pb")).ok();
}

absl::Status Save(KernelContext& ctx) {
  const WaitingFor waiting(ctx.call().cancellation);
  HR_ASSIGN_OR_RETURN(DatasetPtr dataset,
                      DatasetBase::FromTensor(ctx.input(0)));
  HR_ASSIGN_OR_RETURN(const String directory, ctx.ScalarInput<String>(1));
  HR_ASSIGN_OR_RETURN(const std::string path, SavedPath(directory));
  HR_ASSIGN_OR_RETURN(const bool compress,
                      WantsCompression(ctx.attr("compression").s()));
  if (dataset->cardinality() == kInfiniteCardinality) {
    return InvalidArgument("cannot save a dataset that has no end");
  }
  if (TensorFlowSavedIn(directory)) {
    ABSL_LOG(WARNING) << directory.view() << " also holds a dataset that "
                      << "TensorFlow saved, which stays as it is";
  }
  HR_ASSIGN_OR_RETURN(const auto writer,
                      Writer::Create(path, *dataset->element_spec(),
                                     {compress, ctx.attr("sharded").b()}));
  writer->manifest().set_structure(ctx.attr("structure").s());
  HR_ASSIGN_OR_RETURN(DatasetReader reader,
                      DatasetReader::Open(std::move(dataset), ctx.call()));
  for (Element element;;) {
    HR_ASSIGN_OR_RETURN(const bool found, reader.GetNext(element));
    if (!found) break;
    HR_RETURN_IF_ERROR(writer->Add(element));
  }
  HR_RETURN_IF_ERROR(ctx.call().CheckCancelled());
  return writer->Commit();
}

// With `sharded`, the input's first component is the number of a shard.
HR_REGISTER_OP("_SaveDataset(input_dataset: variant, path: string) -> ()")
    .Attr("compression: string = ''")
    .Attr("sharded: bool = false")
    .Attr("structure: string = ''")
    .Traits(kSideEffect | kExternal)
    .Shape([](InferenceContext& c) { return c.WithRank(1, 0).status(); })
    .Compute(Save);

absl::Status OpenSaved(KernelContext& ctx) {
  const WaitingFor waiting(ctx.call().cancellation);
  HR_ASSIGN_OR_RETURN(const String directory, ctx.ScalarInput<String>(0));
  HR_ASSIGN_OR_RETURN(const std::string path, SavedPath(directory));
  SourceLog::NoteFile(SourcesOf(ctx), path);
  absl::StatusOr<std::shared_ptr<const StoredFile>> file =
      StoredFile::Open(path);
  if (absl::IsNotFound(file.status())) {
    if (TensorFlowSavedIn(directory)) {
      return Unimplemented(
          "TensorFlow saved the dataset in ", directory.view(),
          ", in a format that headrace cannot read. Save it again with "
          "headrace, or have TensorFlow write it as TFRecord files");
    }
    return NotFound("there is no finished save in ", directory.view(), " (",
                    file.status().message(), ")");
  }
  HR_RETURN_IF_ERROR(file.status());
  ctx.output(1).SetScalar(String((*file)->manifest().structure()));
  ctx.set_output(0, HandleOf(*std::move(file)));
  return absl::OkStatus();
}

HR_REGISTER_OP(
    "_OpenSavedDataset(path: string) -> (file: resource, structure: string)")
    .Traits(kExternal)
    .Shape([](InferenceContext& c) {
      c.set_output(0, TensorShape());
      c.set_output(1, TensorShape());
      return c.WithRank(0, 0).status();
    })
    .Compute(OpenSaved);

HR_REGISTER_OP("_StoredShardCount(file: resource) -> (count: int64)")
    .Traits(kExternal)
    .Shape(ScalarShape)
    .Compute([](KernelContext& ctx) {
      HR_ASSIGN_OR_RETURN(const auto file, FileOf(ctx.input(0)));
      ctx.output(0).SetScalar(file->num_shards());
      return absl::OkStatus();
    });

class StoredDataset final : public DatasetBase {
  absl::Status Initialize() override {
    HR_ASSIGN_OR_RETURN(file_, FileOf(arguments("file")[0]));
    HR_ASSIGN_OR_RETURN(shard_, Scalar<int64_t>("shard"));
    if (shard_ < kAllShards || shard_ >= file_->num_shards()) {
      return InvalidArgument(file_->path(), " has no shard ", shard_);
    }
    const auto agree = [](const TensorSpec& a, const TensorSpec& b) {
      return a.dtype == b.dtype && a.shape.IsCompatibleWith(b.shape);
    };
    if (!std::ranges::equal(file_->spec(), *element_spec(), agree)) {
      return InvalidArgument(file_->path(), " has elements of (",
                             ToString(file_->spec()), "), not of (",
                             ToString(*element_spec()), ")");
    }
    return absl::OkStatus();
  }

  int64_t ComputeCardinality() const override { return file_->size(shard_); }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions&) const override {
    return file_->NewRandomAccess(*element_spec(), shard_);
  }

  class Iterator final : public IndexedIterator<StoredDataset> {
    absl::Status Initialize() override {
      reader_ = dataset().file_->NewReader(*dataset().element_spec(),
                                           InputContext(), dataset().shard_);
      return absl::OkStatus();
    }

    int64_t size() const override { return dataset().cardinality(); }

    absl::StatusOr<bool> Next(Element& element) override {
      if (position() >= size()) return false;
      const WaitingFor waiting(context().cancellation);
      HR_RETURN_IF_ERROR(Describe(reader_->Read(position(), element)));
      return true;
    }

    std::unique_ptr<ElementReader> reader_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  std::shared_ptr<const StoredFile> file_;
  int64_t shard_ = kAllShards;
};

absl::StatusOr<ElementSpec> StoredElement(InferenceContext& c) {
  const Tensor* handle = c.input_constant(0);
  if (handle == nullptr || c.node().attrs().Find("output_types") != nullptr) {
    return DeclaredElement(c);
  }
  HR_ASSIGN_OR_RETURN(const auto file, FileOf(*handle));
  return file->spec();
}

// The handle identifies the contents, so the file is not noted as a source.
HR_REGISTER_OP(
    "_StoredDataset(file: resource, shard: int64) -> (handle: variant)")
    .Traits(kExternal)
    .With(DatasetOp<StoredDataset>(StoredElement));

}  // namespace
}  // namespace headrace::stored
