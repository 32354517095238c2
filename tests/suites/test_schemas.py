"""The JSON Schemas for editors are current, accept what merlin accepts, and catch slips."""

import json
import subprocess
import sys
import tomllib
from pathlib import Path

import jsonschema
import pytest

from tests.archives import Run, row
from tests.suites.samples import RECALL, SUM, WEATHER

ROOT = Path(__file__).parents[2]


def faults(name, document):
    schema = json.loads((ROOT / "schemas" / f"{name}.schema.json").read_text())
    return [error.message[:200] for error in jsonschema.Draft202012Validator(schema).iter_errors(document)]


@pytest.mark.slow
def test_the_schemas_are_current(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/generate_schemas.py", tmp_path], check=True)
    fresh = {path.name: path.read_text() for path in tmp_path.iterdir()}
    stale = [name for name, text in fresh.items() if (ROOT / "schemas" / name).read_text() != text]
    assert (len(fresh), stale) == (3, []), "run python scripts/generate_schemas.py"
    for text in fresh.values():
        jsonschema.Draft202012Validator.check_schema(json.loads(text))


def test_a_schema_is_printed_even_where_the_configuration_is_broken(project):
    project.write("fledge.toml", "[merlin")
    assert project.run("check", "--schema", "fledge").stdout == (ROOT / "schemas/fledge.schema.json").read_text()


@pytest.mark.slow
def test_the_suite_schema_accepts_real_suites_and_templates():
    templated = SUM.replace("prompt", 'dataset = "r.csv"\npoints = "{{ weight }}"\nprompt')
    for text in [WEATHER, RECALL, templated, *(path.read_text() for path in (ROOT / "suites").glob("*.toml"))]:
        assert faults("suite", json.loads(json.dumps(tomllib.loads(text), default=str))) == []


@pytest.mark.parametrize(("old", "new"), [("prompt", "promt"), ("equals", "same"), ("prompt", 'points = "2"\nprompt')])
def test_the_suite_schema_catches_a_slip(old, new):
    assert faults("suite", tomllib.loads(SUM.replace(old, new)))


def test_the_configuration_schema_leaves_other_tools_alone():
    ours = '[lanes]\nx = 1\n[merlin]\ntheirs = 1\n[merlin.providers.a]\ntype = "ollama"\nmodel = "m"\n'
    assert faults("fledge", tomllib.loads(ours + "[merlin.gate]\nttft_p50_ms = false")) == []
    assert faults("fledge", tomllib.loads(ours + "modle = 1"))


def test_the_result_schema_accepts_what_is_stored(tmp_path):
    run = Run(tmp_path)
    files = [run.plan(["a"], {"s": ["t"]}), run.skip("b"), run.verification([1.0]), run.result("a", "s", [row("t")])]
    assert [faults("result", json.loads(file.read_text())) for file in files] == [[]] * 4
    assert faults("result", json.loads(files[-1].read_text().replace('"pass"', '"passed"')))
