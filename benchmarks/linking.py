"""How fast `link` finds 100,000 names in T-REx's sentences, alone and with its other work; and that it streams."""

import tempfile
from pathlib import Path

from common import KNOWGRAFT, header, measured, parser, row, timed
from features import Inputs
from flashtext import KeywordProcessor
from peers import rows_of

from knowgraft.knowledge.names import NameFinder

with tempfile.TemporaryDirectory() as folder:
    inputs = Inputs(parser(__doc__).parse_args().data, Path(folder))
    names, lines = (
        [each["name"] for each in rows_of(inputs.entities())],
        [each.replace("İ", "I") for each in inputs.sentences],
    )
    blocks = ["\0".join(lines[at : at + 1000]) for at in range(0, len(lines), 1000)]
    megabytes, finder, peer = sum(len(each.encode()) for each in blocks) / 1e6, NameFinder(names), KeywordProcessor()
    peer.add_keywords_from_list(names)
    header(f"{len(names):,} names", "MB of text", "MB a second", "mentions", "peak MB")
    for name, find in (
        ("matching", finder.find),
        ("flashtext", lambda text: peer.extract_keywords(text, span_info=True)),
    ):
        seconds, count = timed(lambda find=find: sum(len(find(each)) for each in blocks), 2)
        row(name, megabytes, megabytes / seconds, f"{count:,}", "")
    for size in (80_000, 800_000):
        text = Path(inputs.text(size))
        seconds, peak, _ = measured(
            [*KNOWGRAFT, "link", text, "--entities", inputs.entities(), "--out", Path(folder, f"{size}.jsonl")]
        )
        row("the whole command", text.stat().st_size / 1e6, text.stat().st_size / 1e6 / seconds, "", round(peak))
