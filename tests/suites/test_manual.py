"""The samples and tables of docs/suites.md and docs/datasets.md are true."""

import re

from merlin_site.suites import datasets, records, templates
from merlin_site.suites.readers import workbooks
from merlin_site.system.files import bundled
from tests.suites.samples import NO_BUILTINS

PAGE = "".join((bundled("docs") / page).read_text(encoding="utf-8") for page in ("suites.md", "datasets.md"))


def blocks(language):
    return re.findall(rf"(?ms)^```{language}\n(.*?)^```", PAGE)


def test_the_samples_pass_merlin_check(project):
    project.write("fledge.toml", NO_BUILTINS)
    project.write("suites/orders.csv", *blocks("csv"))
    project.write("suites/prompts/clerk.txt", "Be exact.")
    project.write("suites/documents/lease.txt", "The tenant gives sixty days' notice, and pays $900.")
    project.write("suites/manual.toml", "\n".join(blocks("toml")))
    report = project.json("check")
    assert (report["tests"], report["examples"], report["problems"]) == (9, 14, [])


def test_every_key_and_limit_is_stated():
    keys = [*records.SuiteTable.__struct_fields__, *records.TestTable.__struct_fields__]
    sizes = [f" {limit // 2**20} MiB" for limit in (records.MAX_SUITE_BYTES, records.MAX_DATASET_BYTES)]
    sizes += [f" {workbooks.MAX_UNPACKED_BYTES // 2**20} MiB", f" {datasets.MAX_UNPACKING_MIB:,} MiB"]
    sizes += [
        f" {templates.MAX_MEMORY_MIB} MiB",
        f" {templates.MAX_TEST_CHARS:,} characters",
        f" {templates.MAX_CPU_S} s of",
    ]
    counts = [f"| {records.MAX_TESTS:,} |", f" {records.MAX_ROWS:,} rows", f" {records.MAX_NAME} characters"]
    counts.append(f" {datasets.MAX_LINES:,} lines")
    assert [fact for fact in [*(f"`{key}`" for key in keys), *sizes, *counts] if fact not in PAGE] == []
