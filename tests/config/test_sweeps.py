"""A provider's `sweep`: its variants, their names, and the commands that take the parent's name."""

import json
import re
import tomllib

import jsonschema
import pytest

from merlin_site.config.loading import load_config
from merlin_site.results.archive import Archive
from merlin_site.results.status import left_in
from merlin_site.site.hiding import with_variants_hidden
from merlin_site.site.run_list import list_runs
from tests.metered_server import MeteredServer
from tests.quizzes import lay_out
from tests.servers import Say, complaint
from tests.site.test_parts import content_of
from tests.sums import adder, lay_out_trial

PARENT = '[merlin.providers.p]\ntype = "ollama"\nmodel = "m:1b"\noptions = {top_k = 5}\n[merlin.providers.p.sweep]\n'


def variants(project, sweep):
    lay_out(project, PARENT + sweep)
    return load_config(project.root).providers


def refuse_all_layers(server):
    load = server.load
    server.load = lambda body: (
        complaint(500, "out of memory") if body.get("options", {}).get("num_gpu") == 99 else load(body)
    )


def test_each_combination_is_a_provider_whose_name_no_other_value_changes(project):
    few = variants(project, 'options.think = [true, false]\nmodel = ["qwen3:4b"]\n')
    assert list(few) == ["p--qwen3-4b--think-true", "p--qwen3-4b--think-false"]
    assert few["p--qwen3-4b--think-false"].options == {"top_k": 5, "think": False}
    more = variants(project, 'model = ["a/b:1", "qwen3:4b"]\n"options.think" = ["low", false, true]\n')
    assert len(more) == 6
    assert {name: more[name] for name in few} == few


def test_any_value_gives_a_plain_name_of_its_own(project):
    project.write("prompts/terse.md", "Be terse.")
    assert variants(project, 'system_file = ["prompts/terse.md"]')["p--terse"].system == "Be terse."
    long = "Think, then answer. " * 9
    sweep = f'system = ["", "{long}A", "{long}B", "简短", "仔细"]\noptions.num_predict = [-1, 1]\n'
    names = list(variants(project, sweep + 'options.stop = [["a,b"], ["c/d@e"]]'))
    assert len(names) == 20
    assert all(re.fullmatch(r"p--[A-Za-z0-9._-]{1,100}", name) for name in names)


def test_a_long_model_keeps_its_quantisation_in_the_name(project):
    repository = "hf.co/someone/Qwen3-30B-A3B-Instruct-2507-GGUF"
    small, large = variants(project, f'model = ["{repository}:Q3_K_M", "{repository}:Q4_K_M"]')
    assert ("GGUF-Q3_K_M" in small, "GGUF-Q4_K_M" in large) == (True, True)


@pytest.mark.parametrize(
    ("sweep", "words"),
    [
        ("", '[merlin.providers.p]: "sweep" must list the values'),
        ("model = []", '"sweep.model" must list the values'),
        ("options.think = true", '"sweep.options.think" must list the values'),
        ('modle = ["a"]', 'did you mean "model"?'),
        ('label = ["a"]', '"sweep.label" is no part of a set-up'),
        ('model = ["a/m.gguf", "b/m.gguf"]', "would give a variant the same name"),
        ('max_context_tokens = [1, "2k"]', '[merlin.providers.p]: "max_context_tokens" must be a whole number'),
        (f"options.seed = {list(range(13))}\noptions.top_k = [1, 2, 3, 4, 5]", "65 variants, and the limit is 64"),
        ('model = ["a"]\n[merlin.roster.scout]\nprovider = "p"', '"p" is a sweep; name one of its variants: p--a'),
        ('model = ["a"]\n[merlin.gate]\nrequired_providers = ["p"]', '[merlin.gate]: "p" is a sweep; name one'),
        ('model = ["a"]\n[merlin.providers.p--a]\ntype = "ollama"\nmodel = "b"', "has the name of another provider"),
        ('options.api_key = ["sk-abcdefghijklmnop1234"]', "holds a key or a password"),
    ],
)
def test_a_mistake_is_named(project, sweep, words):
    lay_out(project, PARENT + sweep)
    said = project.run("bench", "--dry-run", status=2).stderr
    assert words in said
    assert "abcdefgh" not in said


def test_the_parents_name_selects_every_variant(project, server):
    swept = server.provider(default=False, sweep={"options.think": [True, False]})
    server.models["other"] = {}
    lay_out(project, swept, server.provider("other"), '[merlin.campaigns.c]\nproviders = ["m:1b"]\n')
    for selector in (["-p", "m:1b"], ["--model", "m:1b"], ["--campaign", "c"]):
        server.chats.clear()
        project.run("bench", *selector)
        assert [asked.body["think"] for asked in server.chats] == [True, False]
    assert len(project.json("bench", "--history", "-p", "m:1b")["providers"]) == 2
    assert {result["provider"] for result in project.stored("result")} == {"m:1b--think-true", "m:1b--think-false"}


def test_the_editors_schema_takes_a_model_that_is_only_swept(project):
    schema = jsonschema.Draft202012Validator(json.loads(project.run("check", "--schema", "fledge").stdout))
    table = PARENT.replace('model = "m:1b"\n', "")
    assert schema.is_valid(tomllib.loads(table + 'model = ["a"]'))
    assert not schema.is_valid(tomllib.loads(table + "options.seed = [1]"))


@pytest.mark.slow
def test_advice_names_the_parents_table_and_works_there(project, server):
    def configure(**keys):
        swept = server.provider(options={"unheard_of": 1}, sweep={"options.top_k": [1, 2]}, **keys)
        lay_out(project, swept, '[merlin.gate]\nlatency_suites = ["quiz"]\ncost_suites = ["quiz"]\n', suite=12)

    def fallen():
        return [fall["provider"] for fall in project.json("gate", status=1)["regressions"]]

    configure()
    project.run("bench")
    server.answer = lambda asked: Say("no", tokens=(10, asked.body["options"]["num_predict"]))
    for variant in ("m:1b--top_k-1", "m:1b--top_k-2"):
        project.run("bench", "-p", variant)
    assert fallen() == ["m:1b--top_k-1", "m:1b--top_k-2"]
    report, why = (project.root / "performance-report.md").read_text(), project.run("why", "m:1b--top_k-1").stdout
    checked = project.run("check")
    for said in (report, why, checked.stdout + checked.stderr):
        assert set(re.findall(r"\[merlin\.providers\..*?\]", said)) == {'[merlin.providers."m:1b"]'}
    assert (checked.stdout + checked.stderr).count('no option "unheard_of"') == 1
    assert '"m:1b" is a sweep' in project.run("compare", "m:1b", "m:1b--top_k-1", status=2).stderr

    configure(baseline=re.search(r'baseline = "(.*?)"', report)[1])
    assert fallen() == ["m:1b--top_k-2"]


def test_hiding_the_parent_hides_a_variant_that_has_left_the_sweep(project, server):
    hide = '[merlin.site]\nhide_providers = ["m:1b"]\n'
    lay_out(project, server.provider(sweep={"options.top_k": [1, 2]}), hide)
    project.run("bench")
    for providers in (server.provider(sweep={"options.top_k": [2]}), ""):
        lay_out(project, providers, hide)
        config = with_variants_hidden(load_config(project.root), Archive(project.root / "results"))
        assert set(config.site.hide_providers) == {"m:1b--top_k-1", "m:1b--top_k-2"}


def test_speed_gives_one_table_in_which_too_large_is_a_result(project):
    with MeteredServer() as server:
        refuse_all_layers(server)
        lay_out(project, server.provider(retries=0, sweep={"options.num_gpu": [99, 10]}))
        said = project.run("speed", "-p", "m:1b", "--context", "1k,2k", "--repeat", 1).stdout
    assert said.count("First token") == 1
    rows = [line.split() for line in said.splitlines() if re.match(r"num_gpu-\d+ +\dk ", line.strip())]
    assert [(*row[:2], row[-1] == "large") for row in rows] == [
        ("num_gpu-99", "1k", True),
        ("num_gpu-10", "1k", False),
        ("num_gpu-99", "2k", True),
        ("num_gpu-10", "2k", False),
    ]


def test_bench_takes_a_variant_that_is_too_large_as_a_result(project, server):
    refuse_all_layers(server)
    lay_out(project, server.provider(retries=0, sweep={"options.num_gpu": [99, 10]}))
    said = project.run("bench").stderr
    assert "m:1b--num_gpu-99: this variant is too large" in said
    assert "--resume" not in said
    [run] = list_runs(content_of(project))
    assert (run.status, run.outstanding, run.skipped) == ("Complete", 0, ["m:1b--num_gpu-99"])
    archive = Archive(project.root / "results")
    assert not any(left_in(archive, *archive.plans()).values())
    lay_out(project, server.provider(retries=0, options={"num_gpu": 99}))
    project.run("bench", status=1)


@pytest.mark.slow
def test_a_trial_names_the_best_variant_that_fits(project, server):
    refuse_all_layers(server)
    swept = server.provider("p", retries=0, sweep={"model": ["new", "third"], "options.num_gpu": [99, 10]})
    lay_out_trial(project, server, adder(old=0, new=0.4, third=1), swept.replace('model = "p"\n', ""))
    verdicts = {trial["challenger"]: trial["verdict"] for trial in project.json("trial", "p")}
    assert [verdicts[f"p--{model}--num_gpu-99"] for model in ("new", "third")] == ["unfit"] * 2
    assert project.json("roster")[0]["leader"] == "p--third--num_gpu-10"
