"""What every review sheet shares: how it names a concept, how a person accepts a row, and how it is written."""

import re
from collections.abc import Sequence
from pathlib import Path

from knowgraft.errors import KnowgraftError
from knowgraft.formats.grids import Grid
from knowgraft.formats.options import spellings
from knowgraft.formats.spreadsheets import Rows, csv_bytes, xlsx_bytes
from knowgraft.knowledge import Taxonomy
from knowgraft.output import StrPath, atomic_output, check_apart, check_output

NEW = "new"
# With the words that Excel gives a tick box in its larger languages.
_ANSWERS = spellings(
    {
        "yes": "yes y x 1 1.0 true ok accept accepted ✓ ✔ ☑ ja j oui si sí sim да wahr vrai verdadero vero истина",
        "no": "no n 0 0.0 false - reject rejected ☐ nein non não нет falsch faux falso ложь",
    }
)


def label(name: str, concept_id: str) -> str:
    """A concept as "name [id]", which a spreadsheet cannot mistake for a number or a date."""
    return f"{name} [{concept_id or NEW}]"


def split_label(cell: str) -> tuple[str, str]:
    """The name, and what stands between the last brackets, if the cell ends in any."""
    parts = re.fullmatch(r"(.*)\[([^\[\]]*)\]", cell, re.DOTALL)
    return (parts[1].rstrip(), parts[2]) if parts else (cell, "")


def short_digest(taxonomy: Taxonomy) -> str:
    return taxonomy.digest[:12]


def is_accepted(cell: str, grid: Grid, row: int) -> bool:
    answer = _ANSWERS.get(cell.casefold().rstrip(".!\ufe0f") or "no")
    if answer is None:
        raise grid.error(f"accept is {cell!r}. Write yes, or no, or leave it empty.", row)
    return answer == "yes"


def check_sheet(path: StrPath | None, overwrite: bool, *inputs: object) -> None:
    if path is not None:
        if Path(path).suffix.lower() not in (".csv", ".tsv", ".xlsx"):
            raise KnowgraftError(f"The review sheet {path} should end in .csv, .tsv or .xlsx.")
        check_apart(path, *inputs)
        check_output(path, overwrite)


def write_review(rows: Rows, widths: Sequence[int], path: StrPath, overwrite: bool) -> None:
    """`rows` start with the header, and their first column is the one to accept them in."""
    suffix = Path(path).suffix.lower()
    if suffix == ".xlsx":
        data = xlsx_bytes(rows, "Review", widths, ("yes", "no"))
    else:
        data = csv_bytes(rows, "\t" if suffix == ".tsv" else ",")
    with atomic_output(path, overwrite) as staged:
        staged.write_bytes(data)
