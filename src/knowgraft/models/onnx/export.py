"""From a torch encoder to a converted one, which must give the same tokens and vectors on some sample texts."""

import io
import os
import warnings
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

import numpy as np
import torch
from tokenizers import Tokenizer
from torch import Tensor, nn

from knowgraft.knowledge.general_text import general_sentences
from knowgraft.models.batching import Batch
from knowgraft.models.loading import quiet_libraries
from knowgraft.models.onnx.encoder import INPUT, Conversion, OnnxEncoder, Vectors, token_batches
from knowgraft.models.onnx.quantization import OPSET, quantized, ranges_of
from knowgraft.models.sentence_encoder import SentenceEncoder

SAMPLES = Path(__file__).with_name("samples.txt")
# Exporting holds several copies of the weights, and an ONNX file ends at 2 GB.
MAX_PARAMETERS = 400_000_000
# Longer than any model's local attention, which a trace of a short text could leave out.
LONG_TEXT_WORDS = 450
MAX_ERROR = 1e-4  # as a share of the vector's length
# The mean cosine to float32, once what all texts have in common is taken out.
GOOD_COSINE = 0.99


class ConversionError(Exception):
    """Its message completes "it cannot be converted, since"."""


class _Traced(nn.Module):
    def __init__(self, encoder: SentenceEncoder) -> None:
        super().__init__()
        self.weights = encoder.module
        self._encoder = encoder

    def forward(self, tokens: Tensor) -> Tensor:
        mask = torch.ones_like(tokens)
        # Without a mask, a causal model looks for texts that share a row, in a way that cannot be exported.
        inputs = {INPUT: tokens, "attention_mask": mask} if self._encoder.is_causal else {INPUT: tokens}
        return self._encoder.vectors(Batch(inputs, mask))


def exported(encoder: SentenceEncoder) -> Conversion:
    """The encoder in float32. It must be on the CPU, with its own layers."""
    if sum(weight.numel() for weight in encoder.module.parameters()) > MAX_PARAMETERS:
        raise ConversionError(f"it has over {MAX_PARAMETERS:,} parameters")
    sentences = general_sentences(measured=True)
    texts = [*_samples()[:6], sentences[0], " ".join(" ".join(sentences).split()[:LONG_TEXT_WORDS])]
    expected, _ = encoder.embed(texts)
    try:
        conversion = Conversion(_graph(encoder), _tokenizer(encoder), "float32")
        converted = OnnxEncoder(conversion, encoder.prefix)
        vectors, _ = converted.embed(texts)
    except Exception as error:  # the exporter and the runtime have no error class of their own
        raise ConversionError(f"it cannot be exported ({str(error).strip().partition(chr(10))[0][:200]})") from error
    worded = [*_samples(), " Two  spaces,\ta tab\nand a line ", " ".join(sentences * 20)]
    if converted.tokenize(worded) != encoder.tokenize(worded):
        raise ConversionError("its texts are prepared by more than its tokenizer")
    errors = np.linalg.norm(vectors - expected, axis=1)
    if not np.all(errors <= MAX_ERROR * np.linalg.norm(expected, axis=1)):
        raise ConversionError("its exported copy gives other vectors")
    return conversion


def in_int8(exact: Conversion, encoder: SentenceEncoder) -> tuple[Conversion, float]:
    """The fastest kind that stays close to float32, or else the closest; and its mean cosine on other texts."""
    sentences = general_sentences(measured=False)
    phrases = [" ".join(sentence.split()[1 : 2 + index % 3]) for index, sentence in enumerate(sentences[100:220])]
    calibration = [*_samples()[6:], *sentences[:70], *phrases[:100], " ".join(sentences[70:80])]
    checked = [*_samples()[:6], *general_sentences(measured=True)[:16], *phrases[100:]]
    expected, _ = encoder.embed(checked)
    sequences = sorted(encoder.tokenize(calibration)[0], key=len)
    ranges = ranges_of(exact.graph, [{INPUT: batch} for batch in token_batches(sequences)])
    if not ranges:
        raise ConversionError("it has no linear layer")
    for by_token in (False, True):
        conversion = replace(exact, graph=quantized(exact.graph, ranges, by_token), precision="int8")
        cosine = _centred_cosine(OnnxEncoder(conversion, encoder.prefix).embed(checked)[0], expected)
        if cosine >= GOOD_COSINE:
            break
    return conversion, cosine


def _samples() -> list[str]:
    return SAMPLES.read_text(encoding="utf-8").splitlines()[1:]


def _graph(encoder: SentenceEncoder) -> bytes:
    file = io.BytesIO()
    example = torch.tensor([encoder.tokenize(["a few words to trace"])[0][0]] * 3)
    # The tracing exporter takes a third of the newer one's time. It warns of each branch, which the check covers.
    with warnings.catch_warnings(action="ignore"), quiet_libraries(), _without_stdout(), torch.no_grad():
        torch.onnx.export(
            _Traced(encoder).eval(),
            (example,),
            file,  # type: ignore[arg-type]
            dynamo=False,
            input_names=[INPUT],
            dynamic_axes={INPUT: {0: "texts", 1: "tokens"}},
            opset_version=OPSET,
        )
    return file.getvalue()


@contextmanager
def _without_stdout() -> Iterator[None]:
    """An export that fails prints its whole graph there, from C++, which would spoil a command's JSON."""
    with open(os.devnull, "wb") as nowhere, open(os.dup(1), "wb") as stdout:
        os.dup2(nowhere.fileno(), 1)
        try:
            yield
        finally:
            os.dup2(stdout.fileno(), 1)


def _tokenizer(encoder: SentenceEncoder) -> str:
    tokenizer = Tokenizer.from_str(encoder.tokenizer.backend_tokenizer.to_str())
    tokenizer.no_padding()
    tokenizer.enable_truncation(encoder.limit, direction=encoder.tokenizer.truncation_side)
    return str(tokenizer.to_str())


def _centred_cosine(vectors: Vectors, expected: Vectors) -> float:
    """Some models put all texts in a narrow cone, where any two vectors have a high cosine."""
    found, wanted = (each - expected.mean(axis=0) for each in (vectors, expected))
    lengths = np.linalg.norm(found, axis=1) * np.linalg.norm(wanted, axis=1)
    return float(np.mean(np.vecdot(found, wanted) / np.maximum(lengths, 1e-30)))
