"""The site's figures as CSV and JSON."""

import csv
import io
from collections.abc import Iterator, Sequence

import msgspec

from merlin_site.results.records import judges_text
from merlin_site.scores.figures import Figure, hard_suites
from merlin_site.scores.pooling import mean
from merlin_site.site.content import Content
from merlin_site.site.run_list import Run
from merlin_site.text.escaping import visible

Line = dict[str, object]


def files(content: Content, runs: Sequence[Run]) -> Iterator[tuple[str, bytes]]:
    tables = {
        "scorecard": list(_scorecard(content)),
        "suites": [
            {"provider": provider, "suite": suite, "hard": content.outlines[suite].hard, **_flat(found)}
            for suite, figures in content.figures.items()
            for provider, found in figures.items()
        ],
        "tests": list(_tests(content)),
        "speed": [msgspec.to_builtins(line) for curve in content.history.speed() for line in curve.lines()],
        "runs": msgspec.to_builtins(runs),
    }
    for name, lines in tables.items():
        yield f"data/{name}.json", msgspec.json.encode(lines) + b"\n"
        yield f"data/{name}.csv", _csv(lines)


def _scorecard(content: Content) -> Iterator[Line]:
    for number, group in enumerate(content.groups, 1):
        for standing in group.standings:
            pool, loaded = content.pools[standing.provider], content.loaded[standing.provider]
            hard = hard_suites(pool)
            yield {
                "provider": standing.provider,
                "model": pool.newest.model.name,
                "group": number,
                "rank": standing.rank,
                "suites": list(group.suites),
                **_flat(standing.figure),
                "hard_pass_rate": hard.pass_rate,
                "hard_suites_run": hard.run,
                "vram_bytes": loaded and loaded.vram_bytes,
                "spill_bytes": loaded and loaded.spill_bytes,
            }


def _tests(content: Content) -> Iterator[Line]:
    for provider, pool in content.pools.items():
        for (suite, name), test in pool.tests.items():
            statuses = [seen.row.status for seen in test.observations]
            yield {
                "provider": provider,
                "suite": suite,
                "test": name,
                "hash": test.hash,
                "stale": test.stale,
                "pass_rate": test.rate,
                "score": test.score,
                "points": test.points,
                "rows": len(statuses),
                "timeouts": statuses.count("timeout"),
                "errors": statuses.count("error"),
                "ungraded": statuses.count("ungraded"),
                "newest_status": statuses[-1],
                "latency_ms": test.latency_ms,
                "cost_usd": test.cost_usd,
                "judged": bool(test.judged),
                "judges": judges_text(test.judged),
                "judge_cost_usd": mean(mark.cost_usd for mark in test.judged),
            }


def _flat(found: Figure) -> Line:
    line = msgspec.structs.asdict(found)
    low, high = line.pop("interval") or (None, None)
    return line | {"interval_low": low, "interval_high": high}


def _csv(lines: Sequence[Line]) -> bytes:
    """With the byte order mark that Excel needs to read UTF-8."""
    text = io.StringIO()
    writer = csv.writer(text, quoting=csv.QUOTE_NONNUMERIC)
    if lines:
        writer.writerow(lines[0].keys())
    writer.writerows(map(_cell, line.values()) for line in lines)
    return text.getvalue().encode("utf-8-sig")


def _cell(value: object) -> object:
    """A spreadsheet runs text that starts like a formula, unless an apostrophe comes first."""
    if isinstance(value, list | tuple):
        value = ", ".join(value)
    if not isinstance(value, str):
        return value
    text = visible(value)
    return f"'{text}" if text.lstrip().startswith(tuple("=+-@＝＋－＠")) else text
