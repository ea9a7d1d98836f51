// WebDataset shards: tar archives in which neighbouring files whose names agree
// up to the first dot are the fields of one sample.

#include <algorithm>
#include <limits>
#include <memory>
#include <optional>
#include <string>
#include <utility>
#include <vector>

#include "absl/container/flat_hash_map.h"
#include "absl/container/inlined_vector.h"
#include "absl/strings/ascii.h"
#include "absl/strings/escaping.h"
#include "absl/strings/str_join.h"
#include "absl/strings/str_split.h"
#include "headrace/framework/dataset_op.h"
#include "headrace/framework/outages.h"
#include "headrace/framework/source_log.h"
#include "headrace/kernels/data/access_util.h"
#include "headrace/kernels/data/readers/tar_links.h"
#include "headrace/kernels/data/readers/tar_reader.h"

namespace headrace {
namespace {

// For reading little besides headers, or besides one sample.
constexpr size_t kSmallBlockBytes = 4096;

struct SampleName {
  std::string_view key;
  std::string_view suffix;
};

// Hidden files, those without a suffix and metadata belong to no sample.
std::optional<SampleName> SplitName(std::string_view name) {
  const std::string_view top = name.substr(0, name.find('/'));
  if (top.starts_with("__") && top.ends_with("__")) return std::nullopt;
  const size_t base = name.rfind('/') + 1;
  const size_t dot = name.find('.', base);
  if (dot == std::string_view::npos || dot == base) return std::nullopt;
  return SampleName{name.substr(0, dot), name.substr(dot + 1)};
}

// Goes through the members of one sample.
class Sample {
 public:
  explicit Sample(TarReader& tar) : tar_(tar) {}

  // Finds the sample's next member, for the caller to read or skip.
  absl::StatusOr<bool> NextMember() {
    while (true) {
      HR_ASSIGN_OR_RETURN(const TarReader::Member* member, tar_.Peek());
      if (member == nullptr) return false;
      if (const std::optional<SampleName> name = SplitName(member->name)) {
        if (empty()) key_ = name->key;
        if (key_ != name->key) return false;
        suffixes_.push_back(absl::AsciiStrToLower(name->suffix));
        return true;
      }
      HR_RETURN_IF_ERROR(tar_.Skip());
    }
  }

  bool empty() const { return suffixes_.empty(); }
  const std::string& key() const { return key_; }
  // In lower case, of the members so far.
  const std::vector<std::string>& suffixes() const { return suffixes_; }

 private:
  TarReader& tar_;
  std::string key_;
  std::vector<std::string> suffixes_;
};

// An archive that is being read.
struct Shard {
  // Reads the member that `tar` is at into `out`, or with a null one passes
  // over it. Unless the archive has failed, an error is about this member
  // alone.
  absl::Status Take(Tensor* out) const {
    HR_ASSIGN_OR_RETURN(const TarReader::Member* member, tar.Peek());
    absl::StatusOr<String> contents = String();
    if (member->kind == TarReader::Member::kFile) {
      if (out == nullptr) return tar.Skip();
      contents = tar.Read();
    } else {
      if (const absl::Status status = links.Prepare(tar, cancellation);
          !status.ok()) {
        contents = status;
      } else if (out != nullptr) {
        contents = links.Read(tar, cancellation);
      }
      HR_RETURN_IF_ERROR(tar.Skip());
    }
    HR_RETURN_IF_ERROR(contents.status());
    if (out != nullptr) out->SetScalar(*std::move(contents));
    return absl::OkStatus();
  }

  TarReader& tar;
  TarLinks& links;
  const String& url;
  const Cancellation* cancellation;
};

// Which members become which components.
class Fields {
 public:
  absl::Status Initialize(const Node& node) {
    for (const AttrValue& field : node.attr("fields").list()) {
      const int index = fields_.size();
      fields_.push_back({field.s()});
      int rank = 0;
      for (const std::string_view suffix : absl::StrSplit(field.s(), ';')) {
        if (!slots_.emplace(absl::AsciiStrToLower(suffix), Slot{index, rank++})
                 .second) {
          return InvalidArgument("the field '", suffix, "' is named twice");
        }
      }
    }
    const auto& names = node.attr("optional_fields").list();
    const auto& values = node.attr("defaults").list();
    if (names.size() != values.size()) {
      return InvalidArgument("each optional field needs one default");
    }
    for (size_t i = 0; i < names.size(); ++i) {
      const auto field = std::ranges::find(fields_, names[i].s(), &Field::name);
      if (field == fields_.end()) {
        return InvalidArgument("there is a default for '", names[i].s(),
                               "', which is not among the fields");
      }
      field->fallback.emplace(values[i].s());
    }
    return absl::OkStatus();
  }

  // Consumes the next sample, or returns false at the end. With a null
  // `element` it has the same result, but reads no contents. Unless the archive
  // has failed, an error is about this sample alone.
  absl::StatusOr<bool> ReadSample(const Shard& shard, Element* element) const {
    TarReader& tar = shard.tar;
    if (element != nullptr) element->components.resize(fields_.size());
    Ranks ranks(fields_.size(), kAbsent);
    Sample sample(tar);
    const std::string* repeated = nullptr;
    absl::Status bad_link;
    absl::StatusOr<bool> more;
    while ((more = sample.NextMember()).ok() && *more) {
      const auto slot = slots_.find(sample.suffixes().back());
      if (slot != slots_.end()) {
        const auto [index, rank] = slot->second;
        if (rank == ranks[index]) repeated = &slot->first;
        if (rank < ranks[index]) {
          ranks[index] = rank;
          const absl::Status status = shard.Take(
              element == nullptr ? nullptr : &element->components[index]);
          if (tar.failed()) return status;
          bad_link.Update(status);
          continue;
        }
      }
      HR_RETURN_IF_ERROR(tar.Skip());
    }
    // Damage after a sample that lacks nothing is the next one's error.
    if (!more.ok() && (sample.empty() || !IsWhole(ranks))) return more;
    if (sample.empty()) return false;
    HR_RETURN_IF_ERROR(bad_link);
    if (repeated != nullptr) {
      return InvalidArgument("the sample '", absl::CHexEscape(sample.key()),
                             "' has more than one '", *repeated, "'");
    }
    HR_RETURN_IF_ERROR(FillAbsent(sample, shard.url, ranks, element));
    return true;
  }

 private:
  struct Field {
    bool IsBuiltIn() const { return name == "__key__" || name == "__url__"; }

    std::string name;
    std::optional<String> fallback = std::nullopt;
  };
  // Of a field's alternatives, as in "jpg;png", the lowest rank wins.
  struct Slot {
    int index;
    int rank;
  };
  using Ranks = absl::InlinedVector<int, 8>;
  static constexpr int kAbsent = std::numeric_limits<int>::max();

  bool IsWhole(const Ranks& ranks) const {
    for (size_t i = 0; i < fields_.size(); ++i) {
      if (ranks[i] == kAbsent && !fields_[i].IsBuiltIn()) return false;
    }
    return true;
  }

  absl::Status FillAbsent(const Sample& sample, const String& url,
                          const Ranks& ranks, Element* element) const {
    for (size_t i = 0; i < fields_.size(); ++i) {
      const Field& field = fields_[i];
      if (ranks[i] != kAbsent) continue;
      if (!field.IsBuiltIn() && !field.fallback) {
        return InvalidArgument(
            "the sample '", absl::CHexEscape(sample.key()), "' has no '",
            field.name, "' and there is no default for it. It has: ",
            absl::CHexEscape(absl::StrJoin(sample.suffixes(), ", ")));
      }
      if (element == nullptr) continue;
      element->components[i].SetScalar(field.name == "__key__"
                                           ? String(sample.key())
                                           : field.fallback.value_or(url));
    }
    return absl::OkStatus();
  }

  std::vector<Field> fields_;
  absl::flat_hash_map<std::string, Slot> slots_;
};

class WebDataset final : public DatasetBase {
  absl::Status Initialize() override {
    filenames_ = arguments("filenames")[0].flat<String>();
    return fields_.Initialize(node());
  }

  class Iterator final : public DatasetIterator<WebDataset> {
    absl::StatusOr<bool> Next(Element& element) override {
      return Advance(&element);
    }

    absl::StatusOr<int64_t> Skip(int64_t count) override {
      for (int64_t skipped = 0; skipped < count; ++skipped) {
        const absl::StatusOr<bool> result = Advance(nullptr);
        HR_RETURN_IF_ERROR(context().cancellation->Check());
        if (result.ok() && !*result) return skipped;
      }
      return count;
    }

    absl::StatusOr<bool> Advance(Element* element) {
      while (file_ < std::ssize(dataset().filenames_)) {
        if (tar_ == nullptr) {
          absl::Status status = Outages::Recurring(context(), FileStep(file_));
          if (status.ok()) status = Open(0);
          if (!status.ok()) {
            return Describe(Outages::Tag(context(), FileStep(file_++), status));
          }
        }
        const uint64_t step = FileStep(file_, origin_.record);
        const absl::Status again = Outages::Recurring(context(), step);
        const absl::StatusOr<bool> result =
            !again.ok()
                ? again
                : dataset().fields_.ReadSample(
                      {*tar_, *links_, origin_.file, context().cancellation},
                      element);
        if (result.ok() && *result) {
          if (element != nullptr) element->origin = origin_;
          ++origin_.record;
          return true;
        }
        const absl::Status status = origin_.Blame(
            Describe(Outages::Tag(context(), step, result.status())));
        ++origin_.record;
        if (status.ok() || tar_->failed() || IsOutage(status)) {
          tar_.reset();
          ++file_;
        }
        HR_RETURN_IF_ERROR(status);
      }
      return false;
    }

    absl::Status Open(uint64_t offset) {
      origin_ = {String(dataset().filenames_[file_].view()), 0};
      open_ = SourceLog::NoteOpen(context().sources, origin_.file);
      links_.emplace(origin_.file);
      const IteratorContext stage = InputContext();
      HR_ASSIGN_OR_RETURN(
          tar_,
          TarReader::Open(origin_.file, {.offset = offset, .stage = &stage}));
      return absl::OkStatus();
    }

    void State(Archive& archive) override {
      archive.InFile(open_.source);
      int64_t offset = tar_ ? static_cast<int64_t>(tar_->offset()) : -1;
      int64_t record = tar_ ? origin_.record : 0;
      archive.Counter("file", file_);
      archive.Counter("offset", offset);
      archive.Counter("record", record);
      const int64_t files = std::ssize(dataset().filenames_);
      if (archive.restoring() &&
          archive.Check("file", file_ >= 0 && (offset < 0 || file_ < files)) &&
          archive.Check("record",
                        record >= 0 && (offset < 0 || record <= offset)) &&
          offset >= 0 && archive.Update(Open(offset))) {
        origin_.record = record;
      }
    }

    int64_t file_ = 0;
    std::unique_ptr<TarReader> tar_;
    std::optional<TarLinks> links_;
    SourceLog::OpenFile open_;
    Origin origin_;
  };

  std::unique_ptr<IteratorBase> NewIterator() const override {
    return std::make_unique<Iterator>();
  }

  absl::StatusOr<RandomAccessPtr> NewRandomAccess(
      const RandomAccessOptions& options) const override {
    return ChainedAccess(filenames_.size(), options, [&](int64_t file) {
      return AccessShard(filenames_[file], options.context);
    });
  }

  // Where each of the iterator's results for this file starts, errors included.
  absl::StatusOr<std::vector<uint64_t>> FindSamples(
      const String& path, TarLinks& links,
      const IteratorContext& context) const {
    SourceLog::NoteFile(context.sources, path);
    HR_ASSIGN_OR_RETURN(
        const std::unique_ptr<TarReader> tar,
        TarReader::Open(path, {kSmallBlockBytes, context.cancellation}));
    if (tar->compressed()) {
      return FailedPrecondition("random access needs plain tar files, but ",
                                path.view(), " is compressed");
    }
    std::vector<uint64_t> offsets;
    while (true) {
      const uint64_t offset = tar->offset();
      const absl::StatusOr<bool> found = fields_.ReadSample(
          {*tar, links, path, context.cancellation}, nullptr);
      if (found.ok() && !*found) return offsets;
      offsets.push_back(offset);
      // Only these are sure to be found again, at the same place.
      if (found.ok() || absl::IsInvalidArgument(found.status())) {
        if (!tar->failed()) continue;
      }
      if (absl::IsDataLoss(found.status())) return offsets;
      if (!found.ok()) return Origin{path}.Blame(found.status());
    }
  }

  absl::Status ReadAt(const String& path, TarLinks& links, uint64_t offset,
                      const Cancellation* cancellation,
                      Element& element) const {
    HR_ASSIGN_OR_RETURN(const std::unique_ptr<TarReader> tar,
                        TarReader::Open(path, {kSmallBlockBytes, cancellation,
                                               offset, /*known_plain=*/true}));
    HR_ASSIGN_OR_RETURN(
        const bool found,
        fields_.ReadSample({*tar, links, path, cancellation}, &element));
    return found ? absl::OkStatus()
                 : DataLoss("the archive has changed since it was indexed");
  }

  absl::StatusOr<RandomAccessPtr> AccessShard(
      const String& path, const IteratorContext& context) const {
    const auto links = std::make_shared<TarLinks>(path);
    HR_ASSIGN_OR_RETURN(std::vector<uint64_t> offsets,
                        FindSamples(path, *links, context));
    links->Seal();
    const int64_t size = offsets.size();
    return MakeAccess(
        size,
        [this, &path, links, offsets = std::move(offsets)](
            const IteratorContext& reader) -> ReadFunction {
          return [&, cancellation = reader.cancellation](int64_t index,
                                                         Element& element) {
            element.origin = {path, index};
            return element.origin.Blame(
                ReadAt(path, *links, offsets[index], cancellation, element));
          };
        });
  }

  absl::Span<const String> filenames_;
  Fields fields_;
};

absl::StatusOr<ElementSpec> FieldStrings(InferenceContext& c) {
  const size_t count = c.attr("fields").list().size();
  if (count == 0) return InvalidArgument("there must be at least one field");
  return ElementSpec(count, {DataType::kString, TensorShape()});
}

HR_REGISTER_OP("_WebDataset(filenames: string) -> (handle: variant)")
    .Attr("fields: list(string)")
    .Attr("optional_fields: list(string) = []")
    .Attr("defaults: list(string) = []")
    .Traits(kReader | kExternal)
    .With(DatasetOp<WebDataset>(FieldStrings));

absl::StatusOr<std::vector<std::string>> FirstSuffixes(std::string_view path) {
  HR_ASSIGN_OR_RETURN(const std::unique_ptr<TarReader> tar,
                      TarReader::Open(path, {}));
  for (Sample sample(*tar);;) {
    HR_ASSIGN_OR_RETURN(const bool more, sample.NextMember());
    if (!more) return sample.suffixes();
    HR_RETURN_IF_ERROR(tar->Skip());
  }
}

// The suffixes in a shard's first sample.
absl::Status WebDatasetFields(KernelContext& ctx) {
  if (ctx.input(0).rank() != 0) {
    return InvalidArgument("filename must be a scalar, not shape ",
                           ctx.input(0).shape());
  }
  const String& path = ctx.input(0).scalar<String>();
  const absl::StatusOr<std::vector<std::string>> found = FirstSuffixes(path);
  HR_RETURN_IF_ERROR(Origin{path}.Blame(found.status()));
  const std::vector<String> suffixes(found->begin(), found->end());
  ctx.output(0) = Tensor::Vector<String>(suffixes);
  return absl::OkStatus();
}

HR_REGISTER_OP("_WebDatasetFields(filename: string) -> (fields: string)")
    .Traits(kExternal)
    .Compute(WebDatasetFields);

}  // namespace
}  // namespace headrace
