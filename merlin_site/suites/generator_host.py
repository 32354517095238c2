"""Runs a generator, as a program of its own, so that one that hangs or crashes cannot take merlin with it.

Standard input is a JSON list of the generator's path, the seconds allowed for loading it and for a row, and each row's
seed and level. Standard output gets an empty line once the generator is loaded, and then one line of JSON for each row:
the row itself, or a text that says what went wrong.
"""

import faulthandler
import importlib.util
import json
import os
import random
import sys
from collections.abc import Callable, Iterator

MAX_ROW_BYTES = 4 * 2**20


class _UnfitError(Exception):
    """The generator ran, but did not give what a generator must."""


def _load(path: str) -> Callable[[random.Random, int], object]:
    sys.path.insert(0, os.path.dirname(path))
    spec = importlib.util.spec_from_file_location("generator", path)
    if spec is None or spec.loader is None:
        raise _UnfitError("is not a Python file; give one that ends in .py")
    module = sys.modules["generator"] = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    make: Callable[[random.Random, int], object] | None = getattr(module, "make", None)
    if make is None:
        raise _UnfitError('has no function "make"; add def make(rng, level), which returns a dict')
    return make


def _encoded(row: object) -> str:
    if not isinstance(row, dict):
        raise _UnfitError(f"returned {type(row).__name__}, not a dict; return the row's values by name")
    try:
        line = json.dumps(row, allow_nan=False)
    except (TypeError, ValueError) as error:
        raise _UnfitError(f"returned what JSON cannot hold ({error}); use text, numbers, lists and dicts") from error
    if len(line) > MAX_ROW_BYTES:
        raise _UnfitError(f"returned more than the limit of {MAX_ROW_BYTES // 2**20} MiB for a row; make it smaller")
    return line


def _lines(errors: int, path: str, load_limit_s: float, limit_s: float, rows: list[tuple[str, int]]) -> Iterator[str]:
    try:
        faulthandler.dump_traceback_later(load_limit_s, file=errors, exit=True)
        make = _load(path)
        yield ""
        for seed, level in rows:
            faulthandler.dump_traceback_later(limit_s, file=errors, exit=True)
            yield _encoded(make(random.Random(seed), level))
    except _UnfitError as error:
        yield json.dumps(str(error))
    except (Exception, SystemExit) as error:
        import traceback  # This script starts twice for each family of tests, so it imports little.

        lines = [frame.lineno for frame in traceback.extract_tb(error.__traceback__) if frame.filename == path]
        place = f" in line {lines[-1]}" if lines else ""
        yield json.dumps(f"raised {type(error).__name__}{place} ({str(error)[:300]}); mend it")


def main() -> None:
    # What the generator prints must not pass for a row, and a program that it starts must not hold our pipes open.
    errors = os.dup(2)
    with os.fdopen(os.dup(1), "w") as output, open(os.devnull, "w") as nowhere:
        os.dup2(nowhere.fileno(), 1)
        os.dup2(nowhere.fileno(), 2)
        for line in _lines(errors, *json.load(sys.stdin)):
            print(line, file=output, flush=True)


if __name__ == "__main__":
    main()
