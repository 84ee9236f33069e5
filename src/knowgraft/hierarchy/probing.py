"""`probe hierarchy`: how well each model's distances respect a taxonomy."""

from collections.abc import Sequence
from dataclasses import asdict, astuple, replace
from typing import TYPE_CHECKING, Any, Unpack

from knowgraft.defaults import DEFAULT_IS_A, DEFAULT_MODEL, DEFAULT_TEMPLATE
from knowgraft.engine import Embedder, EngineKeywords, EngineOptions, listed_models
from knowgraft.engine.cache import remembered_json
from knowgraft.errors import KnowgraftError, check_choice, check_seed
from knowgraft.formats import TaxonomyLike, read_taxonomy
from knowgraft.hierarchy.distances import DISTANCES
from knowgraft.hierarchy.exam import Exam
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.hierarchy.scores import HierarchyProbe, ModelScores, Part
from knowgraft.knowledge.verbaliser import check_template
from knowgraft.output import StrPath
from knowgraft.progress import Progress, no_progress

if TYPE_CHECKING:
    from knowgraft.engine.encoder import Encoder


def probe_hierarchy(
    taxonomy: TaxonomyLike,
    model: StrPath | Sequence[StrPath] = DEFAULT_MODEL,
    *,
    method: str = "vectors",
    sentence: str = DEFAULT_IS_A,
    template: str = DEFAULT_TEMPLATE,
    distance: str = "auto",
    resample: str = "auto",
    by_layer: bool = False,
    seed: int = 0,
    progress: Progress = no_progress,
    **engine: Unpack[EngineKeywords],
) -> HierarchyProbe:
    """Score one or more models on the six properties, exactly, over every ternary.

    A model is a Hub name, a folder, a file of word vectors, or "random". The distance "auto" is cosine, or
    a hyperbolic model's own. With the method "lmscorer", a language model's score of `sentence` is the distance.
    """
    options = EngineOptions(**engine)
    check_choice("--distance", distance, ("auto", *DISTANCES))
    check_choice("--method", method, ("vectors", "lmscorer"))
    check_template(sentence, "--sentence")
    if method == "lmscorer" and (distance, template) != ("auto", DEFAULT_TEMPLATE):
        raise KnowgraftError(
            "--method lmscorer uses no vectors. Leave out --distance and --template, or set --sentence."
        )
    check_seed(seed)
    exam = Exam(Kinship(read_taxonomy(taxonomy)), template, resample=resample)
    waiting = embedders_of(model, options, seed)
    results, notices = [], []
    while waiting:  # one model in memory at a time
        embedder = waiting.pop(0)
        if method == "lmscorer":
            results.append(_probe_by_sentences(exam, embedder, sentence, progress))
        else:
            results.append(_probe(exam, embedder, distance, by_layer, progress))
        notices += embedder.notices
    return HierarchyProbe(
        results=results,
        data=exam.describe(results[0]),
        options={"method": method, "sentence": sentence, "template": template, "distance": distance, **asdict(options)},
        seed=seed,
        notices=exam.notices(results) + notices,
        _taxonomy=exam.taxonomy,
    )


def embedders_of(model: StrPath | Sequence[StrPath], options: EngineOptions, seed: int) -> list[Embedder]:
    """Find every model before running any, so that a misspelt name fails at once."""
    return [Embedder(name, options, seed) for name in listed_models(model)]


def geometry_name(embedder: Embedder) -> str:
    """A taught head sits on the model's own output, so another layer or pooling has none."""
    own_output = embedder.options.layer is None and embedder.options.pooling == "auto"
    return str(embedder.source.metadata.get("geometry", "cosine")) if own_output else "cosine"


def _probe(exam: Exam, embedder: Embedder, distance: str, by_layer: bool, progress: Progress) -> ModelScores:
    source, hyperbolic = embedder.source, geometry_name(embedder) == "poincare"
    if distance == "auto":
        distance = "poincare" if hyperbolic else "cosine"
    if distance == "poincare" and not hyperbolic:
        raise KnowgraftError(
            f"{source.name} gives no hyperbolic output. Teach with --geometry poincare, or use cosine."
        )
    embedded = embedder.embed(exam.texts, progress)
    if distance == "poincare":
        from knowgraft.hierarchy.geometry import load_geometry

        head = load_geometry(source, distance, embedded.vectors.shape[1])
        embedded = replace(embedded, vectors=head.probed(embedded.vectors))
    result = exam.grade(source.name, source.revision, embedded, distance, embedder.seed, progress)
    if not by_layer or source.kind != "network":
        return result

    def layers() -> list[tuple[Any, ...]]:
        encoder = embedder.encoder
        return list(map(astuple, layer_scores(exam, encoder, distance, progress) if encoder.has_layers else ()))

    found = remembered_json(
        layers, embedder.options, "layers", source.revision, exam.taxonomy.digest, exam.template, distance
    )
    return replace(result, by_layer=[Part(*each) for each in found])


def _probe_by_sentences(exam: Exam, embedder: Embedder, sentence: str, progress: Progress) -> ModelScores:
    from knowgraft.hierarchy.sentences import SentenceSpace

    source = embedder.source
    space = SentenceSpace(exam, source, embedder.options, sentence, progress)
    return exam.grade_by(source.name, source.revision, space.precision, space, "lmscorer", embedder.seed, progress)


def layer_scores(exam: Exam, encoder: "Encoder", distance: str, progress: Progress) -> list[Part]:
    sample = exam.sample()
    vectors = encoder.embed_every_layer(sample.texts, progress)
    flat = "cosine" if distance == "poincare" else distance  # only the output has a hyperbolic head
    return [Part(str(at), len(sample.anchors), sample.scores(vectors[:, at], flat)) for at in range(vectors.shape[1])]
