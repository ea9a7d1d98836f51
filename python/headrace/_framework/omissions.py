"""The names of TensorFlow that headrace lacks, and why. Errors and docs/compatibility.md both quote these."""

import fnmatch

# Patterns for what follows "tf.", separated by spaces, and the reason with the way out. A pattern covers
# only names that are missing.
REASONS = (
    (
        "data.experimental.make_saveable_from_iterator",
        "It served TensorFlow 1's Saver. Use tf.train.Checkpoint or iterator.save().",
    ),
    (
        "data.experimental.service data.experimental.distributed_save",
        "There is no dispatcher to run. Use dataset.distribute on Ray, or give each host its part with for_rank.",
    ),
    (
        "tfds.* tfds.*.* tfds.core.*.*",
        "headrace.tfds only reads prepared TFRecord directories. For anything else, use tensorflow-datasets.",
    ),
    (
        "data.experimental.SqlDataset",
        "There is no SQL reader. Use tf.data.Dataset.from_generator over sqlite3.",
    ),
    (
        "data.experimental.enable_debug_mode data.experimental.get_model_proto",
        "It is tied to TensorFlow's runtime. To debug a function, call it on one element, where its ops run at once.",
    ),
    (
        "io.decode_jxl image.decode_jxl",
        "No JPEG XL library is among the dependencies. Decode the file in tf.numpy_function.",
    ),
    (
        "io.decode_proto io.encode_proto io.decode_json_example",
        "It needs protobuf descriptors at run time. Use the protobuf package in tf.numpy_function.",
    ),
    (
        "io.*serialize*_sparse",
        "It served TensorFlow 1's queues. Datasets carry sparse tensors directly.",
    ),
    (
        "io.match_filenames_once",
        "It makes a variable. Use tf.io.matching_files.",
    ),
    (
        "io.write_graph Graph GraphDef import_graph_def graph_util autograph.to_code autograph.trace Operation "
        "Tensor.op Tensor.graph",
        "Graphs and converted source are not exposed. Use dataset.explain() or tf.data.experimental.to_graph_def.",
    ),
    (
        "io.gfile.get_registered_schemes experimental.register_filesystem_plugin load_library load_op_library",
        "TensorFlow's plugins do not load. Wrap the code in tf.numpy_function or tf.data.Dataset.from_generator.",
    ),
    (
        "lookup.experimental.*",
        "Use tf.lookup.StaticHashTable, or outside a dataset's functions tf.lookup.experimental.MutableHashTable.",
    ),
    (
        "strings.unicode_script",
        "Its results are ICU's script numbers, and ICU is not a dependency. Use tf.strings.regex_full_match with a "
        "class such as \\p{Han}.",
    ),
    (
        "text.*",
        "Only TensorFlow Text's main tokenizers are here, with the ops that prepare their tokens for a model. Use "
        "tf.text.BertTokenizer, tf.text.Tokenizer for a model's own files, or tf.strings.",
    ),
    (
        "feature_column",
        "Feature columns belong to the model. Use tf.searchsorted for buckets, and tf.lookup, "
        "tf.strings.to_hash_bucket_fast or tf.sparse.cross_hashed for categories.",
    ),
    (
        "keras initializers losses metrics optimizers",
        "It leads to Keras 3 once headrace stands in for TensorFlow. Call headrace.stand_in() first.",
    ),
    (
        "layers *_initializer get_variable",
        "It builds a model in TensorFlow 1's way. Use Keras, or tf.Variable with a tensor as its initial value.",
    ),
    (
        "GradientTape gradients custom_gradient IndexedSlices* sparse.mask",
        "There are no gradients.",
    ),
    (
        "train.* estimator.* distributions.* losses metrics optimizers lite quantization tpu "
        "xla nn.* random.*_candidate_sampler image.generate_bounding_box_proposals sparse.sampled_addmm "
        "edit_distance",
        "It belongs to a model or its training, not to input. Take it from the model's framework, or wrap other "
        "code in tf.numpy_function.",
    ),
    (
        "summary.* Summary* saved_model.*",
        "Logs of training and saved models belong to the model's framework. For TensorBoard, use tensorboardX or "
        "torch.utils.tensorboard.",
    ),
    (
        "distribute.* distribute.*.* config.* profiler debugging.*_log_device_placement",
        "It controls TensorFlow's devices and runtime. Pipelines run on this host's CPU: set them up with "
        "tf.data.Options, and divide them with dataset.for_rank.",
    ),
    (
        "Session InteractiveSession ConfigProto placeholder disable_v2_behavior disable_eager_execution "
        "data.make_initializable_iterator Tensor.eval",
        "There is no graph mode. Iterate over the dataset, and read a tensor with numpy().",
    ),
    (
        "queue *Queue *Reader train.*batch train.*_producer",
        "Datasets replace queues and their readers. Use tf.data.",
    ),
    (
        "contrib",
        "TensorFlow 2 removed it. Most of contrib.data is in tf.data.experimental, and contrib.image.transform is "
        "tf.raw_ops.ImageProjectiveTransformV3.",
    ),
    (
        "app flags",
        "It is another name for a module of absl-py. Import that.",
    ),
    (
        "Dimension",
        "Sizes are ints or None.",
    ),
    (
        "compat.v1.batch_to_space compat.v1.space_to_batch compat.v1.image.extract_glimpse compat.v1.nn.convolution "
        "compat.v1.nn.crelu compat.v1.nn.dilation2d compat.v1.nn.erosion2d compat.v1.nn.pool "
        "compat.v1.nn.space_to_batch compat.v1.nn.weighted_moments compat.v1.svd compat.v1.nn.ctc_loss "
        "compat.v1.nn.embedding_lookup_sparse compat.v1.nn.safe_embedding_lookup_sparse",
        "Its arguments had other meanings in TensorFlow 1. Use the present function.",
    ),
    (
        "math.approx_*_k approx_top_k",
        "It is for TPUs. Use tf.math.top_k.",
    ),
    (
        "math.special",
        "The Bessel functions of the first kind are in tf.math. For the others, use SciPy in tf.numpy_function.",
    ),
    (
        "linalg.* eig eigvals matrix_square_root math.betainc math.polygamma math.zeta math.sobol_sample",
        "Input code rarely needs it. Use NumPy or SciPy in tf.numpy_function.",
    ),
    (
        "signal.*fftnd *fftnd",
        "Use the forms for one, two and three dimensions.",
    ),
    (
        "extract_volume_patches",
        "Compose it from slices and tf.reshape.",
    ),
    (
        "random.create_rng_state random.experimental.create_rng_state",
        "A generator's state is not exposed. Use tf.random.Generator.from_seed.",
    ),
    (
        "experimental.numpy.*",
        "There is one set of ops. Use those of tf, or NumPy itself in tf.numpy_function.",
    ),
    (
        "experimental.DynamicRaggedShape experimental.RowPartition",
        "Use a ragged tensor's bounding_shape() and row_splits.",
    ),
    (
        "experimental.*ExtensionType* experimental.StructuredTensor",
        "An element is a nest of dense, ragged and sparse tensors. Use a dict or a namedtuple.",
    ),
    (
        "qint* quint* experimental.float* experimental.*int2 experimental.*int4",
        "There are no quantized dtypes, and none narrower than int8 or float16.",
    ),
    (
        "debugging.*able_check_numerics debugging.*traceback_filtering* debugging.experimental",
        "It instruments TensorFlow's runtime. To check values, use tf.debugging.check_numerics.",
    ),
    (
        "types",
        "It holds only type annotations. Use tf.Tensor or typing.Any.",
    ),
    (
        "test.*",
        "Use pytest or unittest, with numpy.testing.",
    ),
    (
        "timestamp",
        "Call time.time in tf.numpy_function.",
    ),
    (
        "get_current_name_scope Tensor.ref",
        "Scopes are not kept, and tensors have no references. To tell tensors apart, use id(tensor).",
    ),
)


def reason_for(name: str) -> str | None:
    """The reason for a missing name such as "compat.v1.train.Saver". The most specific pattern decides."""
    spellings = name, name.removeprefix("compat.v1.").removeprefix("compat.v2.")
    matches = [
        (len(pattern.replace("*", "")), reason)
        for patterns, reason in REASONS
        for pattern in patterns.split()
        for spelling in spellings
        if spelling.count(".") == pattern.count(".") and fnmatch.fnmatchcase(spelling, pattern)
    ]
    return max(matches)[1] if matches else None
