"""A map of the notebooks, read from their code, for someone who opens the lab."""

import pandas as pd

from lunglab.study.running.chapters import CHAPTERS, SUMMARY
from lunglab.study.running.forecast import in_words, preset_seconds
from lunglab.study.running.notebooks import Notebook


def overview() -> pd.DataFrame:
    """A row for each notebook of a study: what it reads and writes, and how long it takes here."""
    rows = []
    for chapter in CHAPTERS:
        notebook = Notebook(chapter.path)
        earlier = sorted({name[:2] for name in notebook.loads})
        kept = ["an exported model" if name == "files" else name for name in notebook.keeps]
        reads, writes = ", ".join(["data", *earlier]), ", ".join(["tables", *kept])
        times = (in_words(preset_seconds(preset, chapter.name)) for preset in ("demo", "quick"))
        rows.append((chapter.name, "ours" if chapter.ours else "papers", reads, writes, *times))
    rows.append((SUMMARY.name, "", "all tables", "the verdicts", "", ""))
    return pd.DataFrame(rows, columns=["notebook", "whose", "reads", "writes", "demo", "quick"])
