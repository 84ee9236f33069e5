"""XML edits that keep comments, prefixes and indentation."""

import re
from collections.abc import Mapping
from typing import Any

from lxml import etree

from knowgraft.formats.editing.change import Change, Lines
from knowgraft.formats.xml_guard import without_declaration


def parsed(change: Change) -> Any:
    # The reader has already refused entities that are external or huge.
    parser = etree.XMLParser(resolve_entities="internal", strip_cdata=False)
    return etree.fromstring(without_declaration(change.source.text).lstrip(), parser)


def serialised(change: Change, root: Any) -> bytes:
    declaration = re.match(r"\s*<\?xml[^>]*\?>\s*", change.source.text)
    body = etree.tostring(root.getroottree(), encoding="unicode")
    return Lines(change.source).rewritten(f"{declaration[0] if declaration else ''}{body}\n")


def remove(element: Any) -> None:
    holder, previous = element.getparent(), element.getprevious()
    if previous is None:
        holder.text = element.tail
    else:
        previous.tail = element.tail
    holder.remove(element)


def add(
    holder: Any, tag: str, attributes: Mapping[str, str], text: str | None = None, before: tuple[str, ...] = ()
) -> Any:
    """A new child, on its own line: the last, or ahead of the first with one of some tags."""
    element, depth = etree.SubElement(holder, tag, attributes), sum(1 for _ in holder.iterancestors())
    element.text = text and re.sub(r"[\x00-\x08\x0b\x0c\x0e-\x1f]", " ", text)
    indent = holder.text = holder.text if holder.text and len(holder) > 1 else "\n" + "    " * (depth + 1)
    indent = "\n" + indent.rpartition("\n")[2]
    following, previous = next(holder.iterchildren(*before), None) if before else None, element.getprevious()
    if following is not None:
        following.addprevious(element)
        element.tail = indent
    elif previous is None:
        element.tail = "\n" + "    " * depth
    else:
        element.tail, previous.tail = previous.tail, indent
    return element
