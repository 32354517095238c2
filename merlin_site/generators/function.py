"""A function to write from a specification of several steps."""

from random import Random

from merlin_site.generators.material import Row, by_level
from merlin_site.generators.pipelines import compose


def make(rng: Random, level: int) -> Row:
    pipeline = compose(rng, by_level(level, 2, 4, 6, 9))
    return {
        "specification": pipeline.specification,
        "tests": pipeline.tests,
        "answer": pipeline.source(),
        "wrong": pipeline.source([rng.choice(pipeline.steps)]),
    }
