"""Plant faults in real taxonomies, and count how many of the audit's top findings are those faults."""

from dataclasses import replace

import numpy as np
import rustworkx as rx
from common import MINILM, TAXONOMIES, header, parser, row

import knowgraft

DEV = {"SYMP": "taxonomies/obo/symp.obo", "IAB": "taxonomies/iab/Content Taxonomy 3.1.tsv", "UAT": TAXONOMIES["UAT"]}
TEST = {name: TAXONOMIES[name] for name in ("PATO", "Google products")}


def with_moves(taxonomy, random):
    """2% of the concepts under a wrong parent: in turn an uncle, and any concept. Also {id: whether to an uncle}."""
    graph, moved = taxonomy.downward.copy(), {}
    for concept in random.permutation(np.flatnonzero(taxonomy.depths > 1)).tolist():
        if len(moved) == round(0.02 * len(taxonomy)):
            break
        parent, to_uncle = int(random.choice(taxonomy.parents[concept])), len(moved) % 2 == 0
        uncles = {uncle for above in taxonomy.parents[parent] for uncle in taxonomy.children[above]}
        line = {concept, *rx.descendants(graph, concept), *rx.ancestors(graph, concept)}
        if targets := sorted((uncles if to_uncle else set(range(len(taxonomy)))) - line):
            graph.remove_edge(parent, concept)
            graph.add_edge(int(random.choice(targets)), concept, None)
            moved[taxonomy.ids[concept]] = to_uncle
    return replace(taxonomy, edges=np.array(graph.edge_list())[:, ::-1]), moved


def with_reversals(taxonomy, random):
    """1% of the concepts change places with their parent. Also the ids of those parents."""
    names, definitions, synonyms = map(list, (taxonomy.names, taxonomy.definitions, taxonomy.synonyms))
    used, lowered = set(), set()
    for child, parent in random.permutation(taxonomy.edges).tolist():
        if len(lowered) < round(0.01 * len(taxonomy)) and not used & {child, parent}:
            used |= {child, parent}
            lowered.add(taxonomy.ids[child])
            for column in (names, definitions, synonyms):
                column[child], column[parent] = column[parent], column[child]
    return replace(taxonomy, names=tuple(names), definitions=tuple(definitions), synonyms=tuple(synonyms)), lowered


def figures(taxonomy, model, seed):
    damaged, moved = with_moves(taxonomy, np.random.default_rng(seed))
    findings = knowgraft.audit(damaged, model, seed=seed).findings
    found = {each.concept for each in findings[: len(moved)]} & moved.keys()
    near = sum(moved[concept] for concept in found)
    return (
        len(moved),
        100 * len(found) / len(moved),
        200 * near / len(moved),
        200 * (len(found) - near) / len(moved),
        len(findings),
    )


if __name__ == "__main__":
    arguments = parser(__doc__)
    arguments.add_argument("--model", default=MINILM)
    arguments.add_argument("--part", choices=["dev", "test"], default="test")
    arguments.add_argument("--seeds", type=int, default=3)
    options = arguments.parse_args()
    header(
        "",
        "moves",
        "top findings that are moves",
        "uncle moves found",
        "far moves found",
        "findings",
        "by seed",
        "reversals found",
        "other edges called reversed",
    )
    for name, file in (TEST if options.part == "test" else DEV).items():
        taxonomy = knowgraft.read_taxonomy(options.data / file)
        runs = [figures(taxonomy, options.model, seed) for seed in range(options.seeds)]
        damaged, lowered = with_reversals(taxonomy, np.random.default_rng(0))
        called = {
            each.concept for each in knowgraft.audit(damaged, options.model).findings if each.code == "reversed-edge"
        }
        by_seed = ", ".join(f"{run[1]:.1f}" for run in runs)
        row(
            name,
            runs[0][0],
            *np.mean(runs, axis=0)[1:],
            by_seed,
            f"{len(called & lowered)} of {len(lowered)}",
            len(called - lowered),
        )
