"""TensorRT without a GPU: a plan is the ONNX file and the build's settings, and ONNX Runtime runs it.

FAKE_TENSORRT holds JSON that chooses the release and its faults:
    version, names     the version to state, and a file of the names that it has. Without one it is like 8.2
    journal            a file that gets a line for each build
    build_seconds, run_seconds
    builds_held_by     a file; no build finishes while it exists
    overlaps           runs on two streams go on at once
    most_contexts      of one engine, before memory runs out
    fails_with_two     runs fail once an engine has a second context
    waits_in_runs      each run waits for its stream, as some layers do, so that it cannot be captured in a graph
    hangs_after        how many runs complete
    killed_above_mib   the builder is killed if its workspace is larger
    needs_libraries    a build without cuDNN and cuBLAS fails
    largest_pool       so does one with a larger MaxPool window than this
    refuses, spoils    an output's name. A graph that has it cannot be parsed, or gives only zeros
    rejects_builds     how many of the first builds cannot be loaded
    fp16_gives, always_gives     a number that fills the outputs
    builds_broken_fp16     FP16 engines that are built now give zeros. Those from before still work
    slow_fp16, fast_int8, reversed_tensors
    int8_gives         as fp16_gives
    wraps_scores       EfficientNMS_TRT has its FP16 fault
    another_device     plans load with a warning
"""

import ctypes
import enum
import functools
import json
import os
import pickle
import signal
import sys
import time
import types
import weakref

import numpy as np
from efficient_nms import without_plugin
from pycuda import _device

_SETTINGS = json.loads(os.environ.get("FAKE_TENSORRT", "{}"))
__version__ = _SETTINGS.get("version", "8.2.1.8")
_FOREVER_SECONDS = 3600
_NEWER_THAN_8_2 = (".num_io_tensors", ".set_memory_pool_limit", "_size_v2")
_NAMES = None
if "names" in _SETTINGS:
    with open(_SETTINGS["names"]) as _file:
        _NAMES = set(_file.read().split())


def _check(name):
    is_missing = name not in _NAMES if _NAMES else name.endswith(_NEWER_THAN_8_2)
    if is_missing:
        raise AttributeError(f"TensorRT {__version__} has no {name}")


class _Checked:
    """Has a public member only if the chosen release does."""

    def __getattribute__(self, name):
        if not name.startswith("_"):
            _check(f"{type(self).__name__}.{name}")
        return object.__getattribute__(self, name)

    def __setattr__(self, name, value):
        if not name.startswith("_"):
            _check(f"{type(self).__name__}.{name}")
        object.__setattr__(self, name, value)


def _enumeration(name, **members):
    return type(name, (_Checked,), members)()


Logger = _enumeration("Logger", ERROR=1, WARNING=2)
BuilderFlag = _enumeration("BuilderFlag", FP16=0, INT8=1)
LayerType = _enumeration("LayerType", CONVOLUTION="Conv")
MemoryPoolType = _enumeration("MemoryPoolType", WORKSPACE=0)
TensorIOMode = _enumeration("TensorIOMode", INPUT=1)
NetworkDefinitionCreationFlag = _enumeration("NetworkDefinitionCreationFlag", EXPLICIT_BATCH=0)
DataType = enum.Enum("DataType", {"FLOAT": "float32", "HALF": "float16", "INT32": "int32", "INT64": "int64"})
_ONNX_TYPES = {1: DataType.FLOAT, 10: DataType.HALF, 6: DataType.INT32, 7: DataType.INT64}
float32, float16 = DataType.FLOAT, DataType.HALF


class ILogger:
    pass


def init_libnvinfer_plugins(logger, namespace):
    os.write(1, b"NvMapMemAllocInternalTagged: a native library prints on standard output\n")
    return True


class ITensor(_Checked):
    def __init__(self, name, shape, dtype):
        self._name = name
        self._shape = list(shape)
        self._dtype = dtype

    is_network_output = False
    name = property(lambda self: self._name, lambda self, name: setattr(self, "_name", name))
    shape = property(lambda self: self._shape)
    dtype = property(lambda self: self._dtype, lambda self, dtype: setattr(self, "_dtype", dtype))


class ILayer(_Checked):
    num_outputs = property(lambda self: len(self._names))
    type = property(lambda self: self._node.op_type)

    def __init__(self, node):
        self._node = node
        self._names = list(node.output)
        self._outputs = [ITensor(name, [1], DataType.FLOAT) for name in node.output]

    def get_input(self, index):
        return types.SimpleNamespace(name=self._node.input[index])

    def get_output(self, index):
        return self._outputs[index]


class IInt8EntropyCalibrator2:
    _algorithm = "EntropyCalibration2"


class IInt8MinMaxCalibrator:
    _algorithm = "MinMaxCalibration"


def _session(content):
    import onnxruntime

    if onnxruntime.__version__.startswith("1.10."):  # TensorRT heeds no opset's number, and this stops at 15
        import onnx

        model = onnx.load_from_string(content)
        model.opset_import[0].version = min(model.opset_import[0].version, 15)
        content = model.SerializeToString()
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = 1  # further threads would only spin, since the tests' models are small
    return onnxruntime.InferenceSession(content, options, providers=["CPUExecutionProvider"])


def _input_dtype(session):
    return np.float16 if "16" in session.get_inputs()[0].type else np.float32


def _run_blank(session, shape):
    (given,) = session.get_inputs()
    return session.run(None, {given.name: np.zeros(shape, _input_dtype(session))})


class INetworkDefinition(_Checked):
    num_inputs = property(lambda self: len(self._inputs))
    num_outputs = property(lambda self: len(self._outputs))
    num_layers = property(lambda self: len(self._layers))

    def mark_output(self, tensor):
        """Adds an output, which a run leaves unwritten."""
        tensor.is_network_output = True
        self._outputs.append(tensor)

    def get_layer(self, index):
        return self._layers[index]

    def get_input(self, index):
        return self._inputs[index]

    def get_output(self, index):
        return self._outputs[index]


class ParserError(_Checked):
    def __init__(self, node, text):
        self.node = lambda: node
        self.desc = lambda: text


def _refusal(node, opset, constants):
    """Returns why the chosen release's parser fails at this node, or None."""
    release = tuple(map(int, __version__.split(".")[:2]))
    attributes = [attribute.name for attribute in node.attribute]
    if node.op_type == "Mod":
        return "getPluginCreator could not find plugin"
    if release <= (8, 2) and node.op_type == "Reshape" and opset >= 14 and "allowzero" not in attributes:
        return "Attribute not found: allowzero"
    if release <= (8, 2) and node.op_type in ("Conv", "Resize", "Slice") and not node.input[-1]:
        return "the real parser follows a null pointer here"
    if release <= (8, 5) and node.op_type == "Constant" and attributes[0].startswith("value_int"):
        return "the real parser reads no values here"
    if release <= (8, 5) and node.op_type == "DequantizeLinear" and node.input[0] in constants:
        return "Invalid Node"
    return None


class OnnxParser(_Checked):
    num_errors = property(lambda self: len(self._errors))

    def __init__(self, network, logger):
        self._network = network

    def parse(self, content):
        import onnx

        try:
            model = onnx.load_from_string(content)
        except Exception:
            self._errors = [ParserError(-1, "Failed to parse the ONNX model")]
            return False
        graph = model.graph
        opset = max((entry.version for entry in model.opset_import if not entry.domain), default=1)
        constants = {tensor.name for tensor in graph.initializer}
        refusals = [_refusal(node, opset, constants) for node in graph.node]
        self._errors = [ParserError(number, text) for number, text in enumerate(refusals) if text]
        if _SETTINGS.get("refuses") in [output.name for output in graph.output]:
            self._errors.append(ParserError(-1, "Assertion failed"))
        if self._errors:
            return False
        for node in graph.node:
            if node.op_type == "EfficientNMS_TRT":
                model = without_plugin(model, node, _SETTINGS.get("wraps_scores"))
        if int(__version__.split(".")[0]) < 10:  # these parsers ignore the axes input that came with opset 18
            for node in model.graph.node:
                if node.op_type.startswith("Reduce") and node.op_type != "ReduceSum":
                    del node.input[1:]
        network = self._network
        network._content = model.SerializeToString()
        network._layers = list(map(ILayer, graph.node))
        given = graph.input[0]
        session = _session(network._content)
        shape = [side.dim_value for side in given.type.tensor_type.shape.dim]
        network._inputs = [ITensor(given.name, shape, _ONNX_TYPES[given.type.tensor_type.elem_type])]
        results = zip(session.get_outputs(), _run_blank(session, shape))
        network._outputs = [ITensor(output.name, array.shape, DataType(array.dtype.name)) for output, array in results]
        return True

    def get_error(self, index):
        return self._errors[index]


class ITimingCache(_Checked):
    def __init__(self, content):
        self._content = content

    def combine(self, other, ignore_mismatch):
        self._content += other._content

    def serialize(self):
        return memoryview(self._content)


class IBuilderConfig(_Checked):
    _fp16, _int8, _libraries = False, False, True
    int8_calibrator = None
    max_workspace_size = property(fset=lambda self, size: setattr(self, "_workspace", size))

    def set_memory_pool_limit(self, pool, size):
        self._workspace = size

    def set_tactic_sources(self, mask):
        self._libraries = bool(mask)

    def set_flag(self, flag):
        setattr(self, ("_fp16", "_int8")[flag], True)

    def get_flag(self, flag):
        return (self._fp16, self._int8)[flag]

    def create_timing_cache(self, content):
        return ITimingCache(content)

    def set_timing_cache(self, cache, ignore_mismatch):
        self._timings = cache


def _calibrate(calibrator, network):
    """Returns the calibration table. Only the input's scale is worked out. As in TensorRT, a build follows."""
    assert calibrator.get_batch_size() == 1
    table = calibrator.read_calibration_cache()
    if table is None:
        given = network._inputs[0]
        largest = 0
        for (address,) in iter(lambda: calibrator.get_batch([given.name]), None):
            largest = max(largest, abs(_array_at(address, given.shape, np.float32)).max())
        scales = {given.name: largest / 127, **{name: 1 for layer in network._layers for name in layer._names}}
        lines = [f"{name}: {np.float32(scale).view(np.uint32):x}\n" for name, scale in scales.items()]
        calibrator.write_calibration_cache(
            memoryview("".join([f"TRT-8201-{calibrator._algorithm}\n", *lines]).encode())
        )
        time.sleep(_FOREVER_SECONDS)
    assert table.split()[0].decode().endswith(calibrator._algorithm)
    return table.decode()


def _array_at(address, shape, dtype):
    return np.ndarray(
        shape, dtype, (ctypes.c_char * (int(np.prod(shape)) * np.dtype(dtype).itemsize)).from_address(address)
    )


class Builder(_Checked):
    platform_has_fast_fp16 = not _SETTINGS.get("slow_fp16")
    platform_has_fast_int8 = _SETTINGS.get("fast_int8", False)

    def __init__(self, logger):
        _device.need_context()
        self._logger = logger

    def create_network(self, flags):
        assert flags == 1 or not __version__.startswith("8"), "the ONNX parser needs an explicit batch"
        return INetworkDefinition()

    def create_builder_config(self):
        return IBuilderConfig()

    def build_serialized_network(self, network, config):
        table = _calibrate(config.int8_calibrator, network) if config._int8 and config.int8_calibrator else None
        with open("/proc/self/oom_score_adj") as score, open(_SETTINGS.get("journal", os.devnull), "a+") as journal:
            entry = {"workspace_mib": config._workspace >> 20, "fp16": config._fp16, "libraries": config._libraries}
            entry.update(timings=config._timings._content.decode(), pid=os.getpid(), oom_score_adj=int(score.read()))
            entry.update(outputs=len(network._outputs))
            entry.update(int8=config._int8, table=table, shape=network._inputs[0].shape)
            print(json.dumps(entry), file=journal)
            journal.seek(0)
            number = len(journal.readlines())
        self._logger.log(4, "--------------- Timing Runner: Conv_0 (CaskConvolution)")
        time.sleep(_SETTINGS.get("build_seconds", 0))
        while os.path.exists(_SETTINGS.get("builds_held_by", "")):
            time.sleep(0.02)
        if config._workspace >> 20 > _SETTINGS.get("killed_above_mib", 1e9):
            os.kill(os.getpid(), signal.SIGKILL)
        nodes = [layer._node for layer in network._layers]
        pools = [node for node in nodes if node.op_type == "MaxPool"]
        windows = [max(item.ints) for node in pools for item in node.attribute if item.name == "kernel_shape"]
        has_large_pool = max(windows, default=0) > _SETTINGS.get("largest_pool", 1e9)
        if (_SETTINGS.get("needs_libraries") or has_large_pool) and not config._libraries:
            config._timings._content += b"partly timed;"
            self._logger.log(1, "Could not find any implementation for node Conv_0")
            return None
        for layer in network._layers if table and __version__.startswith("8.5") else ():
            scaled = all(f"\n{name}: " in table for name in (*layer._node.input[:1], *layer._names))
            fused = any(node.op_type == "Relu" and node.input[0] in layer._names for node in nodes)
            if layer._node.op_type == "Conv" and fused and not (scaled or layer._outputs[0].is_network_output):
                self._logger.log(1, "Could not find any implementation for node Conv + PWN(PWN(Sigmoid), Mul)")
                return None
        config._timings._content += b"timed;"
        tensors = [(t.name, t.shape, t.dtype.name, t in network._inputs) for t in network._inputs + network._outputs]
        precision = "fp16" if config._fp16 else "fp32"
        if config._int8:
            precision = "int8"
        if precision == "fp16" and _SETTINGS.get("builds_broken_fp16"):
            precision = "broken"
        # The engines in tests/formats hold such plans, which must stay readable.
        return memoryview(pickle.dumps((number, __version__, precision, tensors, network._content, None)))


class Runtime(_Checked):
    def __init__(self, logger):
        self._logger = logger

    def deserialize_cuda_engine(self, plan):
        _device.need_context()
        number, version, *contents = pickle.loads(plan) if plan[:1] == b"\x80" else (0, None)
        if _SETTINGS.get("another_device"):
            self._logger.log(2, "Using an engine plan file across different models of devices is not recommended")
        if version != __version__ or 0 < number <= _SETTINGS.get("rejects_builds", 0):
            self._logger.log(1, "Serialization assertion failed: Version tag does not match")
            return None
        return ICudaEngine(*contents)


class ICudaEngine(_Checked):
    num_bindings = num_io_tensors = property(lambda self: len(self._tensors))
    num_optimization_profiles, device_memory_size, device_memory_size_v2 = 1, 1000, 1000

    def __init__(self, precision, tensors, content, profile):
        self._session = _session(content)
        self._profile = profile
        self._contexts = 0
        self._precision = precision
        self._tensors = tensors[::-1] if _SETTINGS.get("reversed_tensors") else tensors

    def _find(self, key):
        return self._tensors[key] if isinstance(key, int) else next(t for t in self._tensors if t[0] == key)

    def _infer(self, inputs, outputs):
        """Fills the arrays of `outputs`. Those that were only marked as outputs get no values."""
        names = [output.name for output in self._session.get_outputs()]
        dtype = _input_dtype(self._session)
        results = self._session.run(names, {name: array.astype(dtype) for name, array in inputs.items()})
        wrong = _SETTINGS.get("always_gives", _SETTINGS.get(f"{self._precision}_gives"))
        if self._precision == "broken" or _SETTINGS.get("spoils") in names:
            wrong = 0
        for name, result in zip(names, results):
            outputs[name][...] = result if wrong is None else wrong

    def get_binding_name(self, key):
        return self._find(key)[0]

    def get_binding_format(self, key):
        return types.SimpleNamespace(name="LINEAR")

    def get_profile_shape(self, profile, index):
        return ICudaEngine.get_tensor_profile_shape(self, index, profile)

    def get_tensor_profile_shape(self, key, profile):
        assert profile == 0 and self._find(key)[3]
        return self._profile

    def get_binding_dtype(self, key):
        return DataType[self._find(key)[2]]

    def binding_is_input(self, key):
        return self._find(key)[3]

    get_tensor_name = get_binding_name
    get_tensor_format = get_binding_format
    get_tensor_dtype = get_binding_dtype
    get_tensor_mode = binding_is_input

    def create_execution_context(self):
        self._contexts += 1
        return IExecutionContext(self) if self._contexts <= _SETTINGS.get("most_contexts", 2) else None


class IExecutionContext(_Checked):
    def __init__(self, engine):
        self._engine = engine
        self._addresses = {}
        self._shapes = {name: shape for name, shape, *_ in engine._tensors}
        self._runs = 0
        self._activations = _device.Block(1)  # every run writes them, so two runs at once are a race

    def __del__(self):
        self._activations.free()

    def get_tensor_shape(self, key):
        return self._shapes[self._engine._find(key)[0]]

    def get_binding_shape(self, key):
        is_open = any(-1 in self._shapes[name] for name, *_, is_input in self._engine._tensors if is_input)
        assert self._engine._find(key)[3] or not is_open, "Parameter check failed: allInputDimensionsSpecified"
        return self._shapes[self._engine._find(key)[0]]

    def set_binding_shape(self, key, shape):
        session = self._engine._session
        results = zip(session.get_outputs(), _run_blank(session, shape))
        self._shapes = {output.name: array.shape for output, array in results}
        self._shapes[self._engine._find(key)[0]] = shape

    set_input_shape = set_binding_shape

    def set_tensor_address(self, name, address):
        self._addresses[name] = address

    def execute_async_v2(self, addresses, stream):
        return self._execute(addresses, stream)

    def execute_async_v3(self, stream):
        return self._execute([self._addresses[name] for name, *_ in self._engine._tensors], stream)

    def _execute(self, addresses, stream_handle):
        """Queues a run. Like TensorRT, it returns False where CUDA refuses."""
        stream = _device.stream_of(stream_handle)
        if self._engine._contexts > 1 and _SETTINGS.get("fails_with_two"):
            return False
        try:
            if not self._runs:
                _device.refuse_during_capture()  # the first run allocates
            stream.submit(self._bind(addresses))
            if _SETTINGS.get("waits_in_runs"):
                stream.synchronize()
        except _device.Error:
            return False
        return True

    def _bind(self, addresses):
        """Returns a function that makes the Work of one run on these addresses."""
        inputs, outputs = {}, {}
        for (name, _, dtype, is_input), address in zip(self._engine._tensors, addresses):
            arrays = inputs if is_input else outputs
            arrays[name] = _array_at(address, self._shapes[name], DataType[dtype].value)
        reads = [_device.need_block(array.ctypes.data, array.nbytes) for array in inputs.values()]
        writes = [_device.need_block(array.ctypes.data, array.nbytes) for array in outputs.values()]
        writes.append(self._activations)
        run = functools.partial(self._engine._infer, inputs, outputs)
        context = weakref.proxy(self)  # a graph does not keep a context alive

        def make_work():
            seconds = context._count_run()
            return _device.Work("the engine", run, reads, writes, seconds, bool(_SETTINGS.get("overlaps")))

        return make_work

    def _count_run(self):
        """Returns the seconds that this run takes."""
        self._runs += 1
        if self._runs > _SETTINGS.get("hangs_after", self._runs):
            return _FOREVER_SECONDS
        return _SETTINGS.get("run_seconds", 0)


class _Module(types.ModuleType):
    def __getattribute__(self, name):
        if not name.startswith("_"):
            _check(name)
        return super().__getattribute__(name)


sys.modules[__name__].__class__ = _Module
