"""python -m benchmarks DATA [NAME...] prints the rows of docs/speed.md."""

import sys
import tempfile
from pathlib import Path

from benchmarks import commands, films, lesions, studies, training

ALL = [
    *(films.api, films.tb_score, commands.large_files, commands.many_files, commands.scoring),
    *(commands.long_manifest, lesions.outlines, lesions.whole_scans, lesions.long_series),
    *(studies.start_up, studies.preparation, studies.demo, studies.finished),
    *(training.loops, training.winograd),
]

data, *names = sys.argv[1:]
print("| What | lunglab | Peer | Ratio |\n|---|---|---|---|")
for benchmark in ALL:
    if not names or benchmark.__name__ in names:
        with tempfile.TemporaryDirectory() as scratch:
            for row in benchmark(Path(data), Path(scratch)):
                print(f"| {' | '.join(row)} |", flush=True)
