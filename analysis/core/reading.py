"""Answer files, as people save them."""

from pathlib import Path

import pandas as pd

from analysis.core.cleaning import OPTIONAL, REQUIRED, require_columns
from annotation.errors import Refused
from annotation.sheets import find_header, open_text, unguarded

MOST_BYTES = 2_000_000_000


def read_answers(path: str | Path) -> pd.DataFrame:
    """The columns of a CSV or TSV file that the analysis uses, as text, indexed by a spreadsheet's row numbers."""
    path = Path(path)
    header = find_header(path, lambda names: len(set(names) & set(REQUIRED)))
    if path.stat().st_size > MOST_BYTES:
        raise Refused(f"{path.name} is larger than the limit of {MOST_BYTES // 10**9} GB.")
    require_columns(header.names, path.name)
    used = {place: name for place, name in enumerate(header.names) if name in REQUIRED + OPTIONAL}
    with open_text(path):  # for its messages; pandas decodes faster from the path
        try:
            answers = pd.read_csv(
                path,
                encoding="utf-8-sig",
                sep=header.separator,
                skiprows=header.rows_above,
                usecols=list(used),
                index_col=False,
                dtype="category",
                na_filter=False,
                skip_blank_lines=False,
                skipinitialspace=True,
            )
        except pd.errors.ParserError as error:
            raise Refused(f"{path.name} is not a readable table: {str(error).split('error: ')[-1].strip()}") from error
    answers.columns = pd.Index(used.values())
    answers.index += header.rows_above + 2
    for name in answers:
        values = answers[name].cat.categories.astype(str)
        if values.str.startswith("'").any():
            answers[name] = answers[name].map(unguarded)
    return answers
