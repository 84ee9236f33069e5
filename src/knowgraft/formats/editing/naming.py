"""Ids for new concepts, in the pattern of a file's own."""

import re
import uuid
from collections import Counter
from itertools import count

from knowgraft.errors import KnowgraftError
from knowgraft.formats.draft import PATH_SEPARATOR, Draft
from knowgraft.knowledge import Taxonomy

_NUMBERED = re.compile(r"(.*?)(\d{1,18})")
_UUID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


class IdMint:
    def __init__(self, draft: Draft, taxonomy: Taxonomy) -> None:
        ids, self.taxonomy = taxonomy.ids, taxonomy
        extending = sum(ids[child].startswith(ids[parent] + ".") for child, parent in taxonomy.edges.tolist())
        self.codes = "hierarchical codes" in draft.format or extending > 0.9 * len(taxonomy.edges) > 0
        # An obsolete or alternative id is never given out again.
        self.taken = {*draft.index, *draft.obsolete, *draft.aliases, *draft.others}
        pairs = list(zip(taxonomy.ids, taxonomy.names, strict=True))
        self.by_name = all(key == name or key.replace("_", " ") == name for key, name in pairs)
        self.by_path = not self.by_name and all(key.endswith(name.replace(">", ">>")) for key, name in pairs)
        self.by_path = self.by_path and any(PATH_SEPARATOR in key for key in taxonomy.ids)
        if "outline" in draft.format or (self.by_name and "nested" in draft.format):
            self.by_name, self.by_path = False, True
        self.underscores = any(key != name for key, name in pairs)
        numbered = [match for key in taxonomy.ids if (match := _NUMBERED.fullmatch(key))]
        prefix, users = next(iter(Counter(match[1] for match in numbered).most_common(1)), ("", 0))
        self.prefix = prefix if users > len(taxonomy) / 4 else None
        used = [match[2] for key in self.taken if (match := _NUMBERED.fullmatch(key)) and match[1] == prefix]
        self.digits, self.numbers = min(map(len, used), default=1), count(max(map(int, used), default=0) + 1)

    def new_id(self, name: str, parent: str, given: str) -> str:
        """The given id, if the format has ids of its own; or else the next one."""
        if self.by_name:
            new = name.replace(" ", "_") if self.underscores else name
        elif self.by_path:
            new = parent + PATH_SEPARATOR + name.replace(">", ">>")
        elif given:
            new = given if ":" in given else _namespace(parent) + given
        else:
            new = self._next_code(parent) if self.codes else self._unused(name, parent)
        if new in self.taken:
            fix = "Leave the row unaccepted" if self.by_name or self.by_path else "Write [new] in place of the id"
            raise KnowgraftError(f"{new!r} is already in {self.taxonomy.origin.source}. {fix}.")
        self.taken.add(new)
        return new

    def _unused(self, name: str, parent: str) -> str:
        if _UUID.fullmatch(parent):
            return str(uuid.uuid5(uuid.UUID(parent), name))
        if self.prefix is not None:
            return next(
                key for number in self.numbers if (key := f"{self.prefix}{number:0{self.digits}}") not in self.taken
            )
        words, space = re.findall(r"[^\W_]+", name) or ["concept"], _namespace(parent)
        camel = re.fullmatch(r"([A-Z][a-z]*)+", parent.removeprefix(space))
        stem = space + ("".join(word[0].upper() + word[1:] for word in words) if camel else "-".join(words).lower())
        return next(
            key for number in count(1) if (key := stem + (f"-{number}" if number > 1 else "")) not in self.taken
        )

    def _next_code(self, parent: str) -> str:
        """One past the last child's, or else the first that children have elsewhere at this level."""
        taxonomy, ids = self.taxonomy, self.taxonomy.ids
        if parent in taxonomy and (children := [ids[at] for at in taxonomy.children[taxonomy.index[parent]]]):
            last = max(children, key=lambda code: (len(code), code))
            padding = min(len(code) - len(code.rstrip("0")) for code in children) * (len(last) == len(parent))
            if match := _NUMBERED.fullmatch(last[: len(last) - padding]):
                codes = (f"{match[1]}{number:0{len(match[2])}}{'0' * padding}" for number in count(int(match[2])))
                return next(code for code in codes if code not in self.taken)
        pairs = ((ids[child], ids[above]) for child, above in taxonomy.edges.tolist() if len(ids[above]) == len(parent))
        endings = Counter(child.removeprefix(above) for child, above in pairs if child.startswith(above))
        for ending in [ending for ending, _ in endings.most_common()] or [".1" if "." in "".join(ids) else "1"]:
            if parent + ending not in self.taken:
                return parent + str(ending)
        raise KnowgraftError(f"no code is free below {parent}. Write one in place of [new].")


def _namespace(concept_id: str) -> str:
    match = re.match(r"https?://.*[#/]", concept_id)
    return match[0] if match else ""
