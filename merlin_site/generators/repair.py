"""A function that strays from its specification, and has to be mended."""

from random import Random

from merlin_site.generators.material import Row, by_level
from merlin_site.generators.pipelines import compose


def make(rng: Random, level: int) -> Row:
    while True:
        pipeline = compose(rng, by_level(level, 2, 4, 6, 9))
        slips = rng.sample(pipeline.steps, by_level(level, 1, 1, 2, 3))
        results = zip(pipeline.inputs, pipeline.outputs(), pipeline.outputs(slips), strict=True)
        # Two slips can undo each other, and then there is nothing to report.
        for items, wanted, got in results:
            if wanted != got:
                return {
                    "specification": pipeline.specification,
                    "code": pipeline.source(slips),
                    "report": f"{pipeline.name}({items!r}) gives {got!r}, but should give {wanted!r}.",
                    "tests": pipeline.tests,
                    "answer": pipeline.source(),
                }
