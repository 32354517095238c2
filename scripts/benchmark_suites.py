"""Times the loading of suites, each in a fresh process with its imports. Usage: python scripts/benchmark_suites.py"""

import json
import statistics
import subprocess
import sys
import tempfile
from pathlib import Path

RUNS = 5
LOAD = """
import sys, time
start = time.process_time()
from merlin_site.config.loading import load_config
from merlin_site.suites.catalog import load_suites
suites = load_suites(load_config(), sys.argv[1:] or None)
print(sum(len(suite.tests) for suite in suites.values()), time.process_time() - start)
"""
TEST = '[[test]]\nname = "{name}"\nprompt = "Double {n}."\n{more}\n[[test.checks]]\ntype = "contains"\nvalue = "{n}"\n'


def measure(root: Path, label: str, *names: str) -> None:
    command = [sys.executable, "-c", LOAD, *names]
    runs = [subprocess.check_output(command, cwd=root, text=True).split() for _ in range(RUNS)]
    print(f"{label:<20}{int(runs[0][0]):>8,} tests {statistics.median(float(run[1]) for run in runs):6.2f} s of CPU")


def main(root: Path) -> None:
    measure(root, "built-in suites")
    folder = root / "suites"
    folder.mkdir()
    for count in (1_000, 10_000, 100_000):
        (folder / "written.toml").write_text("".join(TEST.format(name=f"t{n}", n=n, more="") for n in range(count)))
        measure(root, "written out", "written")
        (folder / "rows.jsonl").write_text("".join(json.dumps({"n": n}) + "\n" for n in range(count)))
        (folder / "rows.toml").write_text(TEST.format(name="t", n="{{ n }}", more='dataset = "rows.jsonl"'))
        measure(root, "from a dataset", "rows")


if __name__ == "__main__":
    with tempfile.TemporaryDirectory() as scratch:
        main(Path(scratch))
