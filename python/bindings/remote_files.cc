// The file system for URLs, whose work headrace._io.remote does with fsspec.

#include <algorithm>
#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "absl/functional/function_ref.h"
#include "headrace/framework/errors.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/platform/waiting.h"
#include "headrace/python/bindings/callbacks/interpreter.h"
#include "headrace/python/bindings/module.h"

namespace headrace::python {
namespace {

nb::bytes ToBytes(std::string_view text) {
  return nb::bytes(text.data(), text.size());
}

std::string_view View(nb::handle bytes) {
  const auto checked = nb::cast<nb::bytes>(bytes);
  return {checked.c_str(), checked.size()};
}

// Runs `body` with the GIL. The module's errors are whole messages, so the name
// of their class is dropped.
absl::Status WithRemote(absl::FunctionRef<absl::Status()> body) {
  absl::Status status = RunInPython(body);
  const std::string_view message = status.message();
  const size_t colon = message.find(": ");
  if (colon == std::string_view::npos ||
      !message.substr(0, colon).ends_with("Error") || absl::IsUnknown(status)) {
    return status;
  }
  return {status.code(), message.substr(colon + 2)};
}

nb::object CallRemote(const char* function, std::string_view url) {
  const nb::object import =
      nb::module_::import_("importlib").attr("import_module");
  // The first import runs Python code, which only Call() may.
  const nb::object remote = Call(import, nb::make_tuple("headrace._io.remote"));
  return Call(remote.attr(function), nb::make_tuple(ToBytes(url)));
}

absl::Status Do(const char* function, std::string_view url) {
  return WithRemote([&] {
    CallRemote(function, url);
    return absl::OkStatus();
  });
}

// Python hands bytes over in pieces, which are not joined. It never sees the
// engine's memory, since a request may outlive a cancelled read.
size_t SizeOf(nb::handle pieces) {
  size_t size = 0;
  for (const nb::handle piece : pieces) size += View(piece).size();
  return size;
}

size_t Copy(nb::handle pieces, absl::Span<char> out) {
  size_t count = 0;
  for (const nb::handle piece : pieces) {
    count += View(piece).copy(out.data() + count, out.size() - count);
  }
  return count;
}

class RemoteReadableFile final : public ReadableFile {
 public:
  RemoteReadableFile(std::shared_ptr<const PythonRef> file, int64_t size)
      : file_(std::move(file)), size_(size) {}

  absl::StatusOr<size_t> Read(uint64_t offset, absl::Span<char> out) override {
    if (std::cmp_greater_equal(offset, size_) || out.empty()) return 0;
    const uint64_t end =
        offset + std::min<uint64_t>(out.size(), size_ - offset);
    size_t count = 0;
    HR_RETURN_IF_ERROR(WithRemote([&] {
      count = Copy(Call(file_->get().attr("read"), nb::make_tuple(offset, end)),
                   out);
      return absl::OkStatus();
    }));
    return count;
  }

  int64_t size() const override { return size_; }
  bool is_remote() const override { return true; }

  absl::StatusOr<std::unique_ptr<ReadableFile>> Duplicate() const override {
    return std::make_unique<RemoteReadableFile>(file_, size_);
  }

 private:
  const std::shared_ptr<const PythonRef> file_;
  const int64_t size_;
};

// Dropping the Python object abandons an upload that was not finished.
class RemoteWritableFile final : public WritableFile {
 public:
  explicit RemoteWritableFile(PythonRef upload) : upload_(std::move(upload)) {}

  absl::Status Append(std::string_view bytes) override {
    return WithRemote([&] {
      Call(upload_.get().attr("append"), nb::make_tuple(ToBytes(bytes)));
      return absl::OkStatus();
    });
  }

  absl::Status Close() override {
    return WithRemote([&] {
      Call(upload_.get().attr("finish"), nb::tuple());
      return absl::OkStatus();
    });
  }

 private:
  const PythonRef upload_;
};

class RemoteFileSystem final : public FileSystem {
  absl::StatusOr<std::unique_ptr<ReadableFile>> OpenForReading(
      std::string_view path) override {
    std::unique_ptr<ReadableFile> file;
    HR_RETURN_IF_ERROR(WithRemote([&] {
      const nb::object opened = CallRemote("Download", path);
      file = std::make_unique<RemoteReadableFile>(
          std::make_shared<PythonRef>(opened),
          nb::cast<int64_t>(opened.attr("size")));
      return absl::OkStatus();
    }));
    return file;
  }

  absl::StatusOr<String> ReadWhole(std::string_view path) override {
    String contents;
    HR_RETURN_IF_ERROR(WithRemote([&] {
      const nb::object pieces = CallRemote("read_whole", path);
      const size_t size = SizeOf(pieces);
      char* const data = contents.Allocate(size);
      if (data == nullptr) return ResourceExhausted(path, ": out of memory");
      Copy(pieces, {data, size});
      return absl::OkStatus();
    }));
    return contents;
  }

  absl::StatusOr<std::unique_ptr<WritableFile>> OpenForWriting(
      std::string_view path) override {
    std::unique_ptr<WritableFile> file;
    HR_RETURN_IF_ERROR(WithRemote([&] {
      file = std::make_unique<RemoteWritableFile>(
          PythonRef(CallRemote("Upload", path)));
      return absl::OkStatus();
    }));
    return file;
  }

  absl::StatusOr<FileInfo> Stat(std::string_view path) override {
    FileInfo info;
    HR_RETURN_IF_ERROR(WithRemote([&] {
      const nb::object found = CallRemote("stat", path);
      info = {nb::cast<int64_t>(found[0]), nb::cast<int64_t>(found[1]),
              nb::cast<bool>(found[2]), nb::str(nb::object(found[3])).c_str()};
      return absl::OkStatus();
    }));
    return info;
  }

  absl::StatusOr<std::vector<std::string>> List(
      std::string_view path) override {
    std::vector<std::string> names;
    HR_RETURN_IF_ERROR(WithRemote([&] {
      const nb::object listed = CallRemote("list_directory", path);
      for (const nb::handle name : listed) names.emplace_back(View(name));
      return absl::OkStatus();
    }));
    return names;
  }

  absl::Status Remove(std::string_view path) override {
    return Do("remove", path);
  }
  absl::Status MakeDirectories(std::string_view path) override {
    return Do("make_directories", path);
  }
  absl::Status CheckReachable(std::string_view path) override {
    return Do("check_reachable", path);
  }
  bool PublishesOnClose() const override { return true; }
};

}  // namespace

void BindRemoteFiles(nb::module_& module) {
  RegisterFallbackFileSystem(std::make_shared<RemoteFileSystem>());
  module.def("check_still_wanted", [] { RaiseIfError(CheckStillWanted()); });
}

}  // namespace headrace::python
