"""A model is converted once, and the cache keeps the result, or the reason why there is none."""

import json
from dataclasses import dataclass, replace
from functools import lru_cache

import numpy as np

from knowgraft.cache import Arrays, remembered
from knowgraft.models.onnx.encoder import Conversion
from knowgraft.models.options import ModelOptions
from knowgraft.models.prefixes import prefix_of
from knowgraft.models.resolve import ModelSource
from knowgraft.runtime import distributed


@dataclass(frozen=True)
class Outcome:
    conversion: Conversion | None
    obstacle: str = ""  # why there is none
    cosine: float = 1.0  # to float32, on sample texts


def converted(source: ModelSource, options: ModelOptions, precision: str) -> Outcome:
    """`precision` is float32 or int8. Without the cache, the process still keeps its last conversion."""
    wanted = replace(options, device="cpu", precision=precision)
    # The model's card may change its prefix, and is no part of its revision.
    identity = source.revision, prefix_of(source, options)
    if options.cache and not source.copy:
        arrays = remembered(lambda: _convert(source, wanted), "models", wanted, *identity)
    else:
        arrays = _convert_once(source, wanted)
    record = json.loads(arrays["record"].tobytes())
    if "obstacle" in record:
        return Outcome(None, record["obstacle"])
    return Outcome(Conversion(arrays["graph"].tobytes(), record["tokenizer"], precision), cosine=record["cosine"])


def _convert(source: ModelSource, options: ModelOptions) -> Arrays:
    from knowgraft.models.onnx.export import ConversionError, exported, in_int8
    from knowgraft.models.sentence_encoder import NoLayersError, SentenceEncoder

    try:
        with distributed.single_process():
            encoder = SentenceEncoder(source, replace(options, precision="float32"), trainable=True)
            conversion = exported(encoder)
            conversion, cosine = in_int8(conversion, encoder) if options.precision == "int8" else (conversion, 1.0)
    except NoLayersError:
        return _arrays(b"", obstacle="it is not one transformer followed by pooling")
    except ConversionError as error:
        return _arrays(b"", obstacle=str(error))
    return _arrays(conversion.graph, tokenizer=conversion.tokenizer, cosine=cosine)


_convert_once = lru_cache(maxsize=1)(_convert)


def _arrays(graph: bytes, **record: object) -> Arrays:
    return {"graph": np.frombuffer(graph, np.uint8), "record": np.frombuffer(json.dumps(record).encode(), np.uint8)}
