"""A short Python program, whose output has to be worked out without running it."""

from random import Random
from typing import Any

from merlin_site.generators.material import SERVICES, Row, by_level


def make(rng: Random, level: int) -> Row:
    while True:
        limit = rng.randint(8, 24)
        blocks = rng.sample(_plain(rng, limit), by_level(level, 1, 2, 2, 2))
        blocks += rng.sample(_subtle(rng, limit), by_level(level, 0, 0, 1, 3))
        sizes = [rng.randint(2, 30) for _ in range(by_level(level, 3, 4, 5, 6))]
        rng.shuffle(blocks)
        lazy = [[other for other in blocks if other != block] for block in blocks]
        if any(f"> {limit}" in block for block in blocks):
            sizes = rng.sample([limit, limit + 1, *sizes[2:]], len(sizes))
            lazy += [[block.replace(f"> {limit}", f"> {limit + shift}") for block in blocks] for shift in (-1, 1)]
        start = [f"sizes = {sizes}", f"total = {rng.randint(1, 40)}"]
        answer = _total([*start, *blocks])
        if all(_total([*start, *misread]) != answer for misread in lazy):
            return {"program": "\n".join([*start, *blocks, "print(total)"]), "answer": answer}


def _total(blocks: list[str]) -> int:
    names: dict[str, Any] = {}
    exec("\n".join(blocks), names)  # This runs only the lines that are written in this file.
    return int(names["total"])


def _plain(rng: Random, limit: int) -> list[str]:
    factor = rng.randint(2, 4)
    return [
        f"for size in sizes:\n    if size > {limit}:\n        total += size\n    else:\n        total -= {factor}",
        "for i, size in enumerate(sizes):\n    total += i * size",
        f"sizes.append({limit})\ntotal += sum(sizes[{factor - 1}:])",
        f"sizes.sort()\ntotal += sizes[-1] * {factor} - sizes[1]",
        f"for size in sizes:\n    if size % 2 == 0:\n        continue\n    total += size // {factor}",
        f'total += len("{rng.choice(SERVICES)}"[{factor - 1}:]) * max(sizes)',
    ]


def _subtle(rng: Random, limit: int) -> list[str]:
    """Each turns on a rule of the language that a hasty reader gets wrong."""
    factor = rng.randint(2, 4)
    return [
        f"backup = {rng.choice(['sizes', 'sizes[:]'])}\nbackup[0] += {limit}\ntotal += sizes[0] + backup[0]",
        "def note(size, seen=[]):\n    seen.append(size)\n    return sum(seen)\n"
        "total += note(sizes[0]) + note(sizes[1])",
        f"steps = [lambda x: x + n for n in range({factor + 1})]\ntotal += steps[0](sizes[-1])",
        f"for size in sizes:\n    if size > {limit}:\n        break\n    total += 1\nelse:\n    total *= 2",
        f"buckets = {{size % {factor}: size for size in sizes}}\ntotal += sum(buckets.values())",
        f"large = (size for size in sizes if size > {limit})\ntotal += sum(large) + len(list(large))",
        f"try:\n    total += sizes[{factor + 3}]\nexcept IndexError:\n    total -= {limit}\n"
        f"finally:\n    total += {factor}",
        f"total += -sizes[1] // {factor} + -sizes[2] % {factor + 1}",
    ]
