// The file systems, compression and the TFRecord framing, for tf.io.gfile,
// TFRecordWriter and the readers that look at the start of a file.

#include <memory>
#include <string>
#include <string_view>
#include <utility>
#include <vector>

#include "headrace/framework/errors.h"
#include "headrace/framework/io/atomic_file.h"
#include "headrace/framework/io/data_files.h"
#include "headrace/framework/io/file_system.h"
#include "headrace/framework/io/input_stream.h"
#include "headrace/framework/io/patterns.h"
#include "headrace/framework/io/zstd_encoder.h"
#include "headrace/kernels/data/readers/record_format.h"
#include "headrace/python/bindings/gil.h"
#include "headrace/python/bindings/module.h"
#include "headrace/python/bindings/status.h"
#include "nanobind/stl/unique_ptr.h"

namespace headrace::python {
namespace {

std::string_view View(const nb::bytes& bytes) {
  return {bytes.c_str(), bytes.size()};
}

nb::bytes ToBytes(std::string_view text) {
  return nb::bytes(text.data(), text.size());
}

nb::list ToList(const std::vector<std::string>& names) {
  nb::list list;
  for (const std::string& name : names) list.append(ToBytes(name));
  return list;
}

std::vector<std::string> FromList(const nb::list& list) {
  std::vector<std::string> names;
  for (const nb::handle name : list) {
    names.emplace_back(View(nb::cast<nb::bytes>(name)));
  }
  return names;
}

template <typename Work>
auto Unlocked(Work work) {
  const WithoutGil without_gil;
  return work();
}

nb::bytes Read(ReadableFile& file, uint64_t offset, size_t size) {
  auto bytes = nb::steal<nb::bytes>(PyBytes_FromStringAndSize(nullptr, size));
  if (!bytes.is_valid()) throw nb::python_error();
  const absl::Span<char> out(PyBytes_AS_STRING(bytes.ptr()), size);
  const size_t count =
      ValueOrRaise(Unlocked([&] { return file.Read(offset, out); }));
  return count == size ? bytes : ToBytes({out.data(), count});
}

std::unique_ptr<InputStream> OpenStream(const nb::bytes& path,
                                        const nb::object& type) {
  const Compression compression =
      type.is_none()
          ? Compression::kByContent
          : ValueOrRaise(ParseCompression(View(nb::cast<nb::bytes>(type))));
  return ValueOrRaise(
      Unlocked([&] { return InputStream::Open(View(path), compression); }));
}

nb::bytes ReadStream(InputStream& stream, size_t size) {
  std::string bytes(size, '\0');
  bytes.resize(ValueOrRaise(
      Unlocked([&] { return stream.Read(absl::MakeSpan(bytes)); })));
  return ToBytes(bytes);
}

// It keeps the GIL, since threads may share a writer.
nb::bytes Encode(ZstdEncoder& encoder, std::string_view bytes,
                 ZstdEncoder::Flush flush) {
  return ToBytes(ValueOrRaise(encoder.Encode(bytes, flush)));
}

void BindCompression(nb::module_& module) {
  using Flush = ZstdEncoder::Flush;
  nb::class_<InputStream>(module, "InputStream").def("read", ReadStream);
  module.def("open_stream", OpenStream, nb::arg(), nb::arg().none());
  module.def("compression_hint", [](const nb::bytes& head) {
    return ToBytes(IsCompressed(View(head)) ? CompressionHint(View(head)) : "");
  });
  nb::class_<ZstdEncoder>(module, "ZstdEncoder")
      .def("__init__",
           [](ZstdEncoder* self, int level) {
             new (self) ZstdEncoder(ValueOrRaise(ZstdEncoder::Create(level)));
           })
      .def("compress",
           [](ZstdEncoder& encoder, const nb::bytes& bytes) {
             return Encode(encoder, View(bytes), Flush::kNothing);
           })
      .def("flush", [](ZstdEncoder& encoder, bool finishes) {
        return Encode(encoder, "", finishes ? Flush::kFrame : Flush::kBlock);
      });
}

nb::tuple Stat(const nb::bytes& path) {
  const auto system = ValueOrRaise(FileSystemFor(View(path)));
  const FileInfo info =
      ValueOrRaise(Unlocked([&] { return system->Stat(View(path)); }));
  return nb::make_tuple(info.size, info.modified_nanos, info.is_directory);
}

nb::list List(const nb::bytes& path) {
  const auto system = ValueOrRaise(FileSystemFor(View(path)));
  return ToList(
      ValueOrRaise(Unlocked([&] { return system->List(View(path)); })));
}

}  // namespace

// The files are not thread-safe. Python's buffered files, which wrap them,
// lock.
void BindFiles(nb::module_& module) {
  BindCompression(module);
  nb::class_<ReadableFile>(module, "ReadableFile")
      .def("read", Read)
      .def_prop_ro("size", &ReadableFile::size);
  nb::class_<WritableFile>(module, "WritableFile")
      .def("append",
           [](WritableFile& file, const nb::bytes& bytes) {
             RaiseIfError(Unlocked([&] { return file.Append(View(bytes)); }));
           })
      .def("close", [](WritableFile& file) {
        RaiseIfError(Unlocked([&] { return file.Close(); }));
      });
  module.def("open_for_reading", [](const nb::bytes& path) {
    return ValueOrRaise(Unlocked([&] { return OpenForReading(View(path)); }));
  });
  module.def("open_for_writing", [](const nb::bytes& path) {
    return ValueOrRaise(Unlocked([&] { return OpenForWriting(View(path)); }));
  });
  module.def("write_file_atomically", [](const nb::bytes& path,
                                         const nb::bytes& bytes) {
    RaiseIfError(
        Unlocked([&] { return WriteFileAtomically(View(path), View(bytes)); }));
  });
  module.def("stat", Stat);
  module.def("list_directory", List);
  module.def("match_files", [](const nb::bytes& pattern) {
    return ToList(
        ValueOrRaise(Unlocked([&] { return MatchFiles(View(pattern)); })));
  });
  module.def("find_data_files",
             [](const nb::list& names, const nb::list& suffixes) {
               const std::vector<std::string> given = FromList(names);
               const std::vector<std::string> wanted = FromList(suffixes);
               return ToList(ValueOrRaise(
                   Unlocked([&] { return FindDataFiles(given, wanted); })));
             });
  module.def("path_below", [](const nb::bytes& folder, const nb::bytes& name) {
    return ToBytes(PathBelow(View(folder), View(name)));
  });
  module.def("frame_record", [](const nb::bytes& record) {
    std::string framed;
    AppendRecord(View(record), framed);
    return ToBytes(framed);
  });
}

}  // namespace headrace::python
