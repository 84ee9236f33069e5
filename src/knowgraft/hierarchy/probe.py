"""`probe hierarchy`: how well each model's distances respect a taxonomy."""

from dataclasses import asdict, astuple, replace
from typing import TYPE_CHECKING, Annotated, Any, Unpack

from knowgraft.cache import remembered_json
from knowgraft.defaults import DEFAULT_IS_A, DEFAULT_MODEL, DEFAULT_TEMPLATE
from knowgraft.errors import KnowgraftError
from knowgraft.formats import TaxonomyInput, read_taxonomy
from knowgraft.hierarchy.distances import DISTANCES
from knowgraft.hierarchy.evaluator import RESAMPLING_UNITS, HierarchyEvaluator
from knowgraft.hierarchy.kinship import Kinship
from knowgraft.hierarchy.results import ModelScores, ProbeHierarchyResult, SubsetScores
from knowgraft.knowledge.verbaliser import check_template
from knowgraft.models import Embedder, EmbeddingKeywords, ModelOptions, Models, listed_models
from knowgraft.parameters import WITH_REPORT, Argument, OneOf, Seed, command
from knowgraft.progress import Progress, no_progress

if TYPE_CHECKING:
    from knowgraft.models.sentence_encoder import SentenceEncoder


@command("measure", parallel=True)
def probe_hierarchy(
    taxonomy: Annotated[TaxonomyInput, Argument()],
    model: Models = DEFAULT_MODEL,
    *,
    method: Annotated[str, OneOf(("vectors", "lmscorer"))] = "vectors",
    sentence: str = DEFAULT_IS_A,
    template: str = DEFAULT_TEMPLATE,
    distance: Annotated[str, OneOf(("auto", *DISTANCES))] = "auto",
    resample: Annotated[str, OneOf(RESAMPLING_UNITS)] = "auto",
    by_layer: Annotated[bool, WITH_REPORT] = False,
    seed: Seed = 0,
    progress: Progress = no_progress,
    **model_options: Unpack[EmbeddingKeywords],
) -> ProbeHierarchyResult:
    """Score models on the six hierarchy properties.

    The scores are exact, over every triplet of concepts.

    Args:
        taxonomy: A table, ontology, outline or folder. In Python also a `Taxonomy`, a data frame or a networkx graph.
        model: Hub names, folders, word-vector files or 'random'. In Python also loaded models.
        method: With lmscorer, the likelihood of `sentence` is the distance.
        sentence: For lmscorer: how to say that [X] is a kind of [Y].
        template: A concept's text, from {name}, {definition} and {synonyms}.
        distance: By default cosine, or a hyperbolic model's own.
        resample: What the intervals resample.
        by_layer: Also score every layer, as a report does.
        seed: Seeds the intervals.
        progress: Called with a job's name, how much is done, and the total.
        **model_options: Those of `ModelOptions`.
    """
    options = ModelOptions(**model_options)
    check_template(sentence, "`sentence`")
    if method == "lmscorer" and (distance, template) != ("auto", DEFAULT_TEMPLATE):
        raise KnowgraftError(
            "`method='lmscorer'` uses no vectors. Leave out `distance` and `template`, or set `sentence`."
        )
    evaluator = HierarchyEvaluator(Kinship(read_taxonomy(taxonomy)), template, resample=resample)
    waiting = embedders_of(model, options, seed)
    results = []
    notices = []
    while waiting:  # one model in memory at a time
        embedder = waiting.pop(0)
        if method == "lmscorer":
            results.append(_probe_by_sentences(evaluator, embedder, sentence, progress))
        else:
            results.append(_probe(evaluator, embedder, distance, by_layer, progress))
        notices += embedder.notices
    return ProbeHierarchyResult(
        results=results,
        data=evaluator.describe(results[0]),
        options={"method": method, "sentence": sentence, "template": template, "distance": distance, **asdict(options)},
        seed=seed,
        notices=evaluator.notices(results) + notices,
        _taxonomy=evaluator.taxonomy,
    )


def embedders_of(model: Models, options: ModelOptions, seed: int) -> list[Embedder]:
    """Find every model before running any, so that a misspelt name fails at once."""
    return [Embedder(name, options, seed) for name in listed_models(model)]


def geometry_name(embedder: Embedder) -> str:
    """A taught head sits on the model's own output, so another layer or pooling has none."""
    own_output = embedder.options.layer is None and embedder.options.pooling == "auto"
    return str(embedder.source.metadata.get("geometry", "cosine")) if own_output else "cosine"


def _probe(
    evaluator: HierarchyEvaluator, embedder: Embedder, distance: str, by_layer: bool, progress: Progress
) -> ModelScores:
    source = embedder.source
    hyperbolic = geometry_name(embedder) == "poincare"
    if distance == "auto":
        distance = "poincare" if hyperbolic else "cosine"
    if distance == "poincare" and not hyperbolic:
        raise KnowgraftError(
            f"{source.name} gives no hyperbolic output. Teach with `geometry='poincare'`, or use cosine."
        )
    embedded = embedder.embed(evaluator.texts, progress)
    if distance == "poincare":
        from knowgraft.hierarchy.geometries.loading import load_geometry

        head = load_geometry(source, distance, embedded.vectors.shape[1])
        embedded = replace(embedded, vectors=head.probed(embedded.vectors))
    result = evaluator.grade(source.name, source.revision, embedded, distance, embedder.seed, progress)
    if not by_layer or source.kind != "network":
        return result

    def layers() -> list[tuple[Any, ...]]:
        encoder = embedder.layered_encoder
        return list(map(astuple, layer_scores(evaluator, encoder, distance, progress) if encoder else ()))

    found = remembered_json(
        layers, embedder.options, "layers", source.revision, evaluator.taxonomy.digest, evaluator.template, distance
    )
    return replace(result, by_layer=[SubsetScores(*each) for each in found])


def _probe_by_sentences(
    evaluator: HierarchyEvaluator, embedder: Embedder, sentence: str, progress: Progress
) -> ModelScores:
    from knowgraft.hierarchy.lmscorer import SentenceSpace

    source = embedder.source
    space = SentenceSpace(evaluator, source, embedder.options, sentence, progress)
    return evaluator.grade_by(source.name, source.revision, space.precision, space, "lmscorer", embedder.seed, progress)


def layer_scores(
    evaluator: HierarchyEvaluator, encoder: SentenceEncoder, distance: str, progress: Progress
) -> list[SubsetScores]:
    sample = evaluator.sample()
    vectors = encoder.embed_every_layer(sample.texts, progress)
    flat = "cosine" if distance == "poincare" else distance  # only the output has a hyperbolic head
    return [
        SubsetScores(str(index), len(sample.anchors), sample.scores(vectors[:, index], flat))
        for index in range(vectors.shape[1])
    ]
