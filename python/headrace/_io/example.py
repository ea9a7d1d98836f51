"""The Example family of messages."""

from headrace._io import repeated
from headrace._io.message import Message, Submessage


class BytesList(Message):
    """A list of bytes objects."""

    __slots__ = ()
    value = repeated.Strings(1)


class FloatList(Message):
    """A list of float32 values."""

    __slots__ = ()
    value = repeated.Floats(1)


class Int64List(Message):
    """A list of int64 values."""

    __slots__ = ()
    value = repeated.Int64s(1)


class Feature(Message):
    """One of the three kinds of list."""

    __slots__ = ()
    _oneof = "kind"
    bytes_list = Submessage(1, BytesList)
    float_list = Submessage(2, FloatList)
    int64_list = Submessage(3, Int64List)


class Features(Message):
    """Features by name."""

    __slots__ = ()
    feature = repeated.Map(1, Feature)


class FeatureList(Message):
    """A Feature for each step of a sequence."""

    __slots__ = ()
    feature = repeated.Messages(1, Feature)


class FeatureLists(Message):
    """FeatureLists by name."""

    __slots__ = ()
    feature_list = repeated.Map(1, FeatureList)


class Example(Message):
    """The record that `tf.io.parse_example` reads."""

    __slots__ = ()
    features = Submessage(1, Features)


class SequenceExample(Message):
    """The record that `tf.io.parse_sequence_example` reads."""

    __slots__ = ()
    context = Submessage(1, Features)
    feature_lists = Submessage(2, FeatureLists)
