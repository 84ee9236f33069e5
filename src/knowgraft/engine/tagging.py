"""Named entities, as a token classifier finds them."""

from collections.abc import Sequence

import transformers

from knowgraft.engine import batching, kernels
from knowgraft.engine.loading import load_network, load_tokenizer, quiet_libraries
from knowgraft.engine.locating import ModelSource
from knowgraft.engine.options import EngineOptions
from knowgraft.errors import KnowgraftError
from knowgraft.knowledge.passages import Mention


class Tagger:
    def __init__(self, source: ModelSource, options: EngineOptions) -> None:
        network, missing = load_network(source, options, "AutoModelForTokenClassification")
        if missing:
            raise KnowgraftError(
                f"{source.name} cannot tag names: it lacks {missing[0]}. Give a model like dslim/bert-base-NER."
            )
        tokenizer, device = load_tokenizer(source, options), kernels.choose_device(options.device)
        tokenizer.model_max_length = min(tokenizer.model_max_length, batching.position_limit(network.config))
        kernels.speed_up(
            network.to(device), device, kernels.DTYPES[kernels.choose_precision(options.precision, network, device)]
        )
        with quiet_libraries():
            self._pipeline = transformers.pipeline(
                "token-classification",
                network,
                tokenizer=tokenizer,
                device=device,
                aggregation_strategy="first",
                stride=8,
            )

    def __call__(self, texts: Sequence[str]) -> list[list[Mention]]:
        order = sorted(range(len(texts)), key=lambda at: len(texts[at]))
        with quiet_libraries():
            found = dict(zip(order, self._pipeline([texts[at] for at in order], batch_size=16), strict=True))
        return [
            [Mention(int(each["start"]), int(each["end"]), "", each["entity_group"]) for each in found[at]]
            for at in range(len(texts))
        ]
