#ifndef HEADRACE_KERNELS_DATA_DATASET_READER_H_
#define HEADRACE_KERNELS_DATA_DATASET_READER_H_

#include <memory>
#include <utility>

#include "absl/status/statusor.h"
#include "headrace/framework/iterator.h"
#include "headrace/framework/op_kernel.h"
#include "headrace/kernels/data/runtime/pipeline.h"

namespace headrace {

// Iterates over a dataset within one call of a kernel. In a dataset's function
// that is part of the calling pipeline, with its threads and its random keys.
// An eager call gets a pipeline of its own, rewritten and tuned like any other.
class DatasetReader {
 public:
  static absl::StatusOr<DatasetReader> Open(DatasetPtr dataset,
                                            const CallContext& call) {
    DatasetReader reader;
    if (call.stage == nullptr) {
      HR_ASSIGN_OR_RETURN(reader.pipeline_, Pipeline::Create(dataset, {}));
    } else {
      IteratorContext context = *call.stage;
      context.random = call.random;
      HR_ASSIGN_OR_RETURN(reader.iterator_,
                          IteratorBase::Create(std::move(dataset), context));
    }
    return reader;
  }

  // As IteratorBase::GetNext.
  absl::StatusOr<bool> GetNext(Element& element) {
    return iterator_ ? iterator_->GetNext(element) : pipeline_->Next(element);
  }

 private:
  std::unique_ptr<IteratorBase> iterator_;
  std::unique_ptr<Pipeline> pipeline_;
};

}  // namespace headrace

#endif  // HEADRACE_KERNELS_DATA_DATASET_READER_H_
