"""The messages of a serialized tensor."""

from headrace._io import repeated
from headrace._io.message import Message, Scalar, Submessage


class TensorShapeProto(Message):
    """The sizes of a tensor."""

    class Dim(Message):
        __slots__ = ()
        size = Scalar(1, int)

    __slots__ = ()
    dim = repeated.Messages(2, Dim)
    unknown_rank = Scalar(3, bool)


class TensorProto(Message):
    """What `tf.io.serialize_tensor` writes. The values are either in `tensor_content` or in the dtype's list."""

    __slots__ = ()
    dtype = Scalar(1, int)
    tensor_shape = Submessage(2, TensorShapeProto)
    version_number = Scalar(3, int)
    tensor_content = Scalar(4, bytes)
    float_val = repeated.Floats(5)
    double_val = repeated.Doubles(6)
    int_val = repeated.Int64s(7)
    string_val = repeated.Strings(8)
    scomplex_val = repeated.Floats(9)
    int64_val = repeated.Int64s(10)
    bool_val = repeated.Bools(11)
    dcomplex_val = repeated.Doubles(12)
    half_val = repeated.Int64s(13)
    uint32_val = repeated.Unsigneds(16)
    uint64_val = repeated.Unsigneds(17)
