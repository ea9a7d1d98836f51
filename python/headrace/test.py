"""What programs ask about TensorFlow's accelerators."""

from headrace._compat import devices as _devices
from headrace._compat.devices import gpu_device_name as gpu_device_name, is_gpu_available as is_gpu_available
from headrace._framework import unsupported as _unsupported

is_built_with_cuda = is_built_with_gpu_support = is_built_with_rocm = is_built_with_xla = _devices.is_built_for_gpus
TestCase = _unsupported.placeholder("test.TestCase")

_unsupported.explain_missing_names(__name__)
