#include "headrace/framework/io/remote_read_ahead.h"

#include <algorithm>
#include <optional>
#include <utility>

#include "headrace/framework/dataset_graph.h"
#include "headrace/framework/ordered_queue.h"
#include "headrace/framework/platform/waiting.h"

namespace headrace {
namespace {

constexpr int64_t kMostRequests = 32;

// Reading on through this many ranges is as quick as starting again.
constexpr int64_t kNearRanges = 2;

// Turns the number of a range into its bytes.
class FetchRange final : public ElementTransform {
 public:
  FetchRange(const ReadableFile& file, int64_t range_bytes,
             const Cancellation* cancellation)
      : file_(file), range_bytes_(range_bytes), cancellation_(cancellation) {}

  absl::Status Apply(int64_t position, Element& element) override {
    const WaitingFor waiting(cancellation_);
    if (handle_ == nullptr) {
      HR_ASSIGN_OR_RETURN(handle_, file_.Duplicate());
    }
    const int64_t offset = position * range_bytes_;
    const size_t size = std::min(range_bytes_, file_.size() - offset);
    String bytes;
    char* const data = bytes.Allocate(size);
    if (data == nullptr) return ResourceExhausted("no memory to read ahead");
    HR_ASSIGN_OR_RETURN(const size_t count,
                        handle_->Read(offset, {data, size}));
    element.SetScalar(bytes.Share(bytes.view().substr(0, count)));
    return absl::OkStatus();
  }

 private:
  const ReadableFile& file_;
  const int64_t range_bytes_;
  const Cancellation* const cancellation_;
  std::unique_ptr<ReadableFile> handle_;
};

absl::StatusOr<DatasetPtr> NumbersBelow(int64_t count) {
  const auto constant = [](int64_t value) {
    return Node::Constant(Tensor::Scalar(value));
  };
  HR_ASSIGN_OR_RETURN(
      NodePtr node,
      Node::Create("RangeDataset", {constant(0), constant(count), constant(1)},
                   {{"metadata", MetadataWithName("/ranges")}}));
  return InstantiateDataset({std::move(node)});
}

class ReadAheadFile final : public ReadableFile {
 public:
  ReadAheadFile(std::unique_ptr<ReadableFile> file,
                const IteratorContext& context, int64_t range_bytes)
      : file_(std::move(file)), context_(context), range_bytes_(range_bytes) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> out) override {
    if (offset >= static_cast<uint64_t>(size())) return 0;
    out = out.subspan(0, size() - offset);
    const bool follows_last =
        std::exchange(last_end_, offset + out.size()).value_or(offset) ==
        offset;
    const int64_t first = static_cast<int64_t>(offset) / range_bytes_;
    if (!IsNear(first)) {
      if (!follows_last) return file_->Read(offset, out);
      HR_RETURN_IF_ERROR(StartAt(first));
    }
    size_t total = 0;
    while (total < out.size()) {
      const auto at = static_cast<int64_t>(offset + total);
      HR_RETURN_IF_ERROR(AdvanceTo(at / range_bytes_));
      const std::string_view bytes = range_.components[0].scalar<String>();
      const size_t start = at % range_bytes_;
      if (start >= bytes.size()) break;  // The file has shrunk.
      total += bytes.copy(out.data() + total, out.size() - total, start);
    }
    return total;
  }

  int64_t size() const override { return file_->size(); }

 private:
  bool IsNear(int64_t range) const {
    return queue_ != nullptr &&
           (range == held_ || (range >= queue_->position() &&
                               range <= queue_->position() + kNearRanges));
  }

  absl::Status StartAt(int64_t range) {
    queue_.reset();
    held_ = -1;
    HR_ASSIGN_OR_RETURN(DatasetPtr numbers,
                        NumbersBelow((size() - 1) / range_bytes_ + 1));
    // The stage's files share this node, and so what the tuner has learned.
    model::Node& node = context_.consumer->Input(context_.slot, "/read_ahead");
    OrderedQueue::Options options = {
        .node = &node,
        .make_transform =
            [this](const IteratorContext& context) {
              return std::make_unique<FetchRange>(*file_, range_bytes_,
                                                  context.cancellation);
            },
        .transform_blocks = true,
        .parallelism = &node.AddParameter(model::kParallelism, kAutoTune, 1,
                                          kMostRequests)};
    HR_ASSIGN_OR_RETURN(
        queue_,
        OrderedQueue::Create(std::move(numbers), context_, std::move(options)));
    return queue_->Discard(range);
  }

  absl::Status AdvanceTo(int64_t range) {
    if (held_ == range) return absl::OkStatus();
    held_ = -1;
    HR_RETURN_IF_ERROR(queue_->Discard(range - queue_->position()));
    HR_ASSIGN_OR_RETURN(const bool found, queue_->GetNext(range_));
    // The queue ends early only if it was cancelled.
    if (!found) return absl::CancelledError("reading was cancelled");
    held_ = range;
    return absl::OkStatus();
  }

  const std::unique_ptr<ReadableFile> file_;
  const IteratorContext context_;
  const int64_t range_bytes_;
  std::optional<uint64_t> last_end_;
  Element range_;
  int64_t held_ = -1;                    // The number of the range in `range_`.
  std::unique_ptr<OrderedQueue> queue_;  // Its workers use the members above.
};

}  // namespace

std::unique_ptr<ReadableFile> WithReadAhead(std::unique_ptr<ReadableFile> file,
                                            const IteratorContext& context,
                                            int64_t range_bytes) {
  if (!file->is_remote() || file->size() < 0) return file;
  return std::make_unique<ReadAheadFile>(std::move(file), context, range_bytes);
}

}  // namespace headrace
