"""ONNX Runtime, with its telemetry off."""

import os
from functools import cache
from typing import Any

_NO_TELEMETRY = "ORT_DISABLE_TELEMETRY"
_ERRORS_ONLY = 3


@cache
def _onnxruntime() -> Any:
    """Its builds report their use to Microsoft, unless this variable is set as they start."""
    was_set = _NO_TELEMETRY in os.environ
    os.environ.setdefault(_NO_TELEMETRY, "1")
    try:
        import onnxruntime

        onnxruntime.disable_telemetry_events()  # Windows has a second kind
    finally:
        if not was_set:
            del os.environ[_NO_TELEMETRY]
    return onnxruntime


def open_session(graph: bytes, threads: int = 1) -> Any:
    """A call to it takes so many threads. Several calls at once, a batch each, beat threads that share one batch."""
    runtime = _onnxruntime()
    settings = runtime.SessionOptions()
    settings.intra_op_num_threads = threads
    settings.add_session_config_entry("session.intra_op.allow_spinning", "0")
    settings.enable_cpu_mem_arena = threads == 1  # sessions of one layer each would all keep their buffers
    settings.enable_mem_pattern = False  # few batches have the same shape
    settings.log_severity_level = _ERRORS_ONLY
    return runtime.InferenceSession(graph, settings, ["CPUExecutionProvider"])
