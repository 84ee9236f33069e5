"""An encoder-decoder's likeliest rewritings of texts."""

from collections.abc import Sequence

import torch

from knowgraft.engine import kernels
from knowgraft.engine.loading import load_config, load_network, load_tokenizer, quiet_libraries
from knowgraft.engine.locating import ModelSource
from knowgraft.engine.options import EngineOptions
from knowgraft.errors import KnowgraftError
from knowgraft.progress import Progress

BATCH = 8


def rewrite(
    source: ModelSource, options: EngineOptions, texts: Sequence[str], count: int, progress: Progress
) -> list[list[str]]:
    """`count` for each text, by beam search."""
    network, missing = None, ["a decoder"]
    if load_config(source, options).is_encoder_decoder:
        network, missing = load_network(source, options, "AutoModelForSeq2SeqLM")
    if network is None or missing:
        raise KnowgraftError(f"{source.name} cannot rewrite a text: it lacks {missing[0]}. Give a model like flan-t5.")
    tokenizer, device, found = load_tokenizer(source, options), kernels.choose_device(options.device), list[str]()
    kernels.speed_up(network.to(device), device, kernels.DTYPES.get(options.precision, torch.float32))
    for start in range(0, len(texts), BATCH):
        inputs = tokenizer(list(texts[start : start + BATCH]), padding=True, truncation=True, return_tensors="pt")
        with torch.inference_mode(), quiet_libraries():
            written = network.generate(
                inputs.input_ids.to(device),
                attention_mask=inputs.attention_mask.to(device),
                num_beams=count,
                num_return_sequences=count,
                do_sample=False,
                min_length=0,
                max_new_tokens=2 * inputs.input_ids.shape[1],
            )
        found += tokenizer.batch_decode(written, skip_special_tokens=True)
        progress("Paraphrasing", len(found), count * len(texts))
    return [found[at : at + count] for at in range(0, len(found), count)]
