"""A template that loops or builds a huge value is refused, however it does so."""

import pytest

from merlin_site.errors import UserError
from merlin_site.suites import templates
from tests.suites.samples import load

pytestmark = pytest.mark.slow

SUITE = "[[test]]\nname = 't'\ndataset = 'r.csv'\nprompt = '''{{ q }} BODY'''\nchecks = [{type = 'not_empty'}]\n"
HUGE = {
    "loops": "{% for a in range(100000) %}{% for b in range(100000) %}{% endfor %}{% endfor %}",
    "a constant power": "{{ 9 ** (9 ** 9) }}",
    "a power that is too long to write": "{{ 9 ** 9999 }}",
    "repetition": "{{ q * 300000000 }}",
    "smaller repetition": "{{ q * 5000000 }}",
    "a list": "{{ ([q] * 300000000) | length }}",
    "padding": "{{ q | center(3000000000) }}",
    "a method": "{{ q.zfill(3000000000) }}",
    "a width": "{{ '%3000000000s' | format(q) }}",
    "a width in braces": "{{ '{:>3000000000}'.format(q) }}",
    "doubling": "{% set n = namespace(s=q) %}{% for _ in range(99) %}{% set n.s = n.s ~ n.s %}{% endfor %}",
    "replacing": "{{ q" + " | replace('', q * 99)" * 9 + " }}",
    "recursion": "{% macro f(n) %}{% if n %}{{ f(n - 1) }}{{ f(n - 1) }}{% endif %}{% endmacro %}{{ f(50) }}",
}


@pytest.fixture(autouse=True)
def _less_patience(monkeypatch):
    monkeypatch.setattr(templates, "MAX_CPU_S", 0.3)


def loaded(folder, body, rows=1):
    (folder / "r.csv").write_text("q\n" + "Why so?\n" * rows)
    return load(folder, SUITE.replace("BODY", body)).tests


@pytest.mark.parametrize("body", HUGE.values(), ids=HUGE)
def test_a_template_past_a_limit_is_refused(tmp_path, body):
    with pytest.raises(UserError, match=r"r\.csv, line 2: a template .*(limit of|too large)"):
        loaded(tmp_path, body)


def test_rows_that_are_each_within_the_limits_cannot_add_up_without_end(tmp_path, monkeypatch):
    with pytest.raises(UserError, match="takes longer"):
        loaded(tmp_path, "{% for a in range(100000) %}{% if q | upper | lower == a %}{% endif %}{% endfor %}", 100_000)
    monkeypatch.setattr(templates, "MAX_TOTAL_CHARS", 1000)
    with pytest.raises(UserError, match="for all the rows"):
        loaded(tmp_path, "{{ q * 9 }}", 100)


def test_ordinary_loops_and_arithmetic_work(tmp_path):
    (test,) = loaded(tmp_path, "{% for n in range(3) %}{{ 2 ** n }}{{ '-' * n }}{% endfor %}{{ '%03d' | format(7) }}")
    assert test.prompt == "Why so? 12-4--007"
