"""The variants of `classify`."""

from dataclasses import dataclass

from knowgraft.registry.base import Method, Registry


@dataclass(frozen=True, kw_only=True)
class ClassifierMethod(Method):
    implementation: str = "knowgraft.classification.learning:Head"  # what is trained on labelled items
    decoder: str = "knowgraft.classification.decoding:Decoder"


CLASSIFIERS = Registry(
    ClassifierMethod(name="flat", summary="One softmax over the concepts."),
    ClassifierMethod(
        name="hierarchical",
        paper="hierarchy-aware",
        summary="Its loss gives credit for the right ancestors.",
        implementation="knowgraft.classification.methods.hierarchy_aware:HierarchyAwareHead",
        needs=("train",),
    ),
    ClassifierMethod(
        name="boxes",
        paper="box embeddings",
        summary="Items and concepts are also boxes, and one should lie within the other.",
        implementation="knowgraft.classification.methods.box_embeddings:BoxHead",
        needs=("train",),
    ),
    ClassifierMethod(
        name="top-down",
        paper="HiLAP",
        summary="Takes the likeliest child at each level.",
        decoder="knowgraft.classification.methods.hilap:TopDownDecoder",
    ),
)
