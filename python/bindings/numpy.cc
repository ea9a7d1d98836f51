#include "headrace/python/bindings/numpy.h"

#include <cstdint>
#include <cstring>
#include <memory>
#include <utility>

#include "headrace/framework/errors.h"
#include "headrace/framework/tensor_util.h"
#include "hwy/cache_control.h"
#include "hwy/highway.h"

// Otherwise the module would load only in releases near that of the headers.
#define NPY_TARGET_VERSION NPY_1_23_API_VERSION
#define NPY_NO_DEPRECATED_API NPY_1_23_API_VERSION
#include "numpy/arrayobject.h"

namespace headrace::python {
namespace {

// Below this size a copy is cheaper than an owner for the buffer.
constexpr size_t kMinSharedBytes = 512;

// A copy of this size outgrows a core's share of the cache. memcpy goes by the
// whole cache, which on a server is hundreds of megabytes.
constexpr size_t kMinStreamedBytes = size_t{16} << 20;

// `to` is the start of a tensor, and so is aligned to 16 bytes.
void CopyBytes(const void* from, size_t size, char* to) {
  namespace hn = hwy::HWY_NAMESPACE;
  const auto* source = static_cast<const uint8_t*>(from);
  auto* target = reinterpret_cast<uint8_t*>(to);
  size_t done = 0;
  if (size >= kMinStreamedBytes) {
    const hn::CappedTag<uint8_t, 16> tag;
    for (; done + hn::Lanes(tag) <= size; done += hn::Lanes(tag)) {
      hn::Stream(hn::LoadU(tag, source + done), tag, target + done);
    }
    hwy::FlushStream();
  }
  std::memcpy(target + done, source + done, size - done);
}

nb::object Checked(PyObject* object) {
  if (object == nullptr) throw nb::python_error();
  return nb::steal(object);
}

PyArrayObject* AsArray(nb::handle array) {
  return reinterpret_cast<PyArrayObject*>(array.ptr());
}

int TypeNumber(DataType dtype) {
  switch (dtype) {
    case DataType::kBool:
      return NPY_BOOL;
    case DataType::kInt8:
      return NPY_INT8;
    case DataType::kInt16:
      return NPY_INT16;
    case DataType::kInt32:
      return NPY_INT32;
    case DataType::kInt64:
      return NPY_INT64;
    case DataType::kUint8:
      return NPY_UINT8;
    case DataType::kBFloat16:
    case DataType::kUint16:
      return NPY_UINT16;
    case DataType::kUint32:
      return NPY_UINT32;
    case DataType::kUint64:
      return NPY_UINT64;
    case DataType::kFloat16:
      return NPY_FLOAT16;
    case DataType::kFloat32:
      return NPY_FLOAT32;
    case DataType::kFloat64:
      return NPY_FLOAT64;
    case DataType::kComplex64:
      return NPY_COMPLEX64;
    case DataType::kComplex128:
      return NPY_COMPLEX128;
    case DataType::kString:
      return NPY_OBJECT;
    default:
      throw nb::type_error(
          absl::StrCat("a ", dtype, " tensor has no NumPy form").c_str());
  }
}

TensorShape ShapeOfContiguous(nb::handle object, DataType dtype) {
  PyArrayObject* array = AsArray(object);
  if (!PyArray_Check(object.ptr()) || !PyArray_ISCARRAY_RO(array) ||
      !PyArray_EquivTypenums(PyArray_TYPE(array), TypeNumber(dtype))) {
    throw nb::type_error("expected a contiguous array of the tensor's dtype");
  }
  return TensorShape(
      absl::MakeConstSpan(PyArray_DIMS(array), PyArray_NDIM(array)));
}

// Returns a new reference.
PyArray_Descr* Descriptor(DataType dtype) {
  if (dtype != DataType::kBFloat16)
    return PyArray_DescrFromType(TypeNumber(dtype));
  nb::object descriptor = nb::module_::import_("headrace._framework.dtypes")
                              .attr("numpy_bfloat16")();
  return reinterpret_cast<PyArray_Descr*>(descriptor.release().ptr());
}

// With null `data`, NumPy allocates the elements.
nb::object NewArray(const Tensor& tensor, char* data) {
  static_assert(sizeof(npy_intp) == sizeof(int64_t));
  return Checked(PyArray_NewFromDescr(
      &PyArray_Type, Descriptor(tensor.dtype()), tensor.rank(),
      tensor.shape().dims().data(), nullptr, data,
      data == nullptr ? 0 : NPY_ARRAY_CARRAY, nullptr));
}

// An array like `tensor` over `data`, which lasts as long as `owner`.
nb::object OwnedArray(const Tensor& tensor, char* data, nb::object owner) {
  nb::object array = NewArray(tensor, data);
  if (PyArray_SetBaseObject(AsArray(array), owner.release().ptr()) != 0) {
    throw nb::python_error();
  }
  return array;
}

// A Python object that is only room for bytes, which follow it.
struct alignas(16) Storage {
  PyVarObject header;
};

PyTypeObject* storage_type = nullptr;

void MakeStorageType() {
  PyType_Slot slots[] = {{0, nullptr}};
  PyType_Spec spec = {"headrace._core.Storage", sizeof(Storage), 1,
                      Py_TPFLAGS_DEFAULT | Py_TPFLAGS_DISALLOW_INSTANTIATION,
                      slots};
  storage_type = reinterpret_cast<PyTypeObject*>(
      Checked(PyType_FromSpec(&spec)).release().ptr());
}

// NumPy's own allocator reads a context variable and reports to tracemalloc,
// which for a small array takes longer than all the rest.
nb::object SmallCopy(const Tensor& tensor) {
  Storage* storage = PyObject_NewVar(Storage, storage_type, tensor.byte_size());
  nb::object owner = Checked(reinterpret_cast<PyObject*>(storage));
  char* data = reinterpret_cast<char*>(storage + 1);
  std::memcpy(data, tensor.data(), tensor.byte_size());
  return OwnedArray(tensor, data, std::move(owner));
}

nb::object ToBytes(const String& text) {
  return Checked(PyBytes_FromStringAndSize(text.data(), text.size()));
}

String ToString(PyObject* item) {
  if (PyBytes_Check(item)) {
    return String(
        {PyBytes_AS_STRING(item), static_cast<size_t>(PyBytes_GET_SIZE(item))});
  }
  if (!PyUnicode_Check(item)) {
    throw nb::type_error(
        absl::StrCat("expected bytes or str, got ", Py_TYPE(item)->tp_name)
            .c_str());
  }
  // The error handler gives back the bytes of a file name that is not UTF-8.
  return ToString(
      Checked(PyUnicode_AsEncodedString(item, "utf-8", "surrogateescape"))
          .ptr());
}

}  // namespace

void ImportNumpy() {
  if (_import_array() < 0) throw nb::python_error();
  MakeStorageType();
}

Tensor BorrowNumpy(nb::handle object, DataType dtype,
                   std::shared_ptr<const void> owner) {
  if (dtype == DataType::kString || dtype == DataType::kBool) {
    throw nb::type_error("only numbers can be borrowed");
  }
  TensorShape shape = ShapeOfContiguous(object, dtype);
  return ValueOrRaise(Tensor::Borrow(dtype, std::move(shape),
                                     PyArray_DATA(AsArray(object)),
                                     std::move(owner)));
}

Tensor FromNumpy(nb::handle object, DataType dtype) {
  PyArrayObject* array = AsArray(object);
  Tensor tensor =
      ValueOrRaise(Tensor::Allocate(dtype, ShapeOfContiguous(object, dtype)));
  if (dtype == DataType::kString) {
    auto* const* items = static_cast<PyObject**>(PyArray_DATA(array));
    for (String& text : tensor.mutable_flat<String>())
      text = ToString(*items++);
  } else if (dtype == DataType::kBool) {
    // A view of other bytes may hold values that a C++ bool must not.
    const auto* bytes = static_cast<const uint8_t*>(PyArray_DATA(array));
    for (bool& value : tensor.mutable_flat<bool>()) value = *bytes++ != 0;
  } else {
    CopyBytes(PyArray_DATA(array), tensor.byte_size(), tensor.mutable_data());
  }
  return tensor;
}

nb::object ToNumpy(Tensor tensor) {
  if (tensor.dtype() == DataType::kString) {
    if (tensor.rank() == 0) return ToBytes(tensor.scalar<String>());
    nb::object array = NewArray(tensor, nullptr);
    auto** items = static_cast<PyObject**>(PyArray_DATA(AsArray(array)));
    for (const String& text : tensor.flat<String>()) {
      Py_XSETREF(*items, ToBytes(text).release().ptr());
      ++items;
    }
    return array;
  }
  if (tensor.rank() == 0) {
    PyArray_Descr* descriptor = Descriptor(tensor.dtype());
    const nb::object owner = nb::steal(reinterpret_cast<PyObject*>(descriptor));
    return Checked(PyArray_Scalar(tensor.mutable_data(), descriptor, nullptr));
  }
  if (tensor.byte_size() < kMinSharedBytes) return SmallCopy(tensor);
  auto owned = std::make_unique<Tensor>(tensor.is_exclusive()
                                            ? std::move(tensor)
                                            : ValueOrRaise(DeepCopy(tensor)));
  nb::capsule owner(owned.get(), [](void* held) noexcept {
    delete static_cast<Tensor*>(held);
  });
  Tensor& held = *owned.release();
  return OwnedArray(held, held.mutable_data(), std::move(owner));
}

}  // namespace headrace::python
