"""Our verdicts against published labels. docs/checks.md credits the data; $MERLIN_TEST_DATA names its folder."""

import gzip
import json
import os
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.checks.judged import fenced, passes


@pytest.fixture
def rows(need):
    need(os.environ.get("MERLIN_TEST_DATA"), "set MERLIN_TEST_DATA to the folder of public data")

    def read(name):
        data = (Path(os.environ["MERLIN_TEST_DATA"]) / name).read_bytes()
        return [json.loads(line) for line in (gzip.decompress(data) if name.endswith(".gz") else data).splitlines()]

    return read


@pytest.fixture
def solves(rows, confined):
    """Grades a reply to each HumanEval task."""
    tasks = {task["task_id"]: task for task in rows("humaneval/HumanEval.jsonl.gz")}

    def grade(name, reply):
        tests = f"{tasks[name]['test']}\ncheck({tasks[name]['entry_point']})"
        return passes(reply, "python", preamble=tasks[name]["prompt"], tests=tests, timeout_s=3)

    def grade_all(replies):
        with ThreadPoolExecutor(os.cpu_count()) as pool:
            return dict(zip(replies, pool.map(grade, replies, replies.values()), strict=True))

    return grade_all


@pytest.mark.slow
def test_every_humaneval_reference_solution_passes(rows, solves):
    replies = {task["task_id"]: task["canonical_solution"] for task in rows("humaneval/HumanEval.jsonl.gz")}
    assert len(replies) == 164
    assert solves(replies) == dict.fromkeys(replies, True)


@pytest.mark.parametrize(("model", "dress"), [("codellama_7b", str), ("qwen2.5-coder_7b", fenced)])
@pytest.mark.slow
def test_every_humaneval_completion_gets_its_published_verdict(rows, solves, model, dress):
    results = rows(f"humaneval/{model}_results.jsonl")
    assert len(results) == 164
    found = solves({row["task_id"]: dress(row["completion"]) for row in results})
    assert found == {row["task_id"]: row["passed"] for row in results}


@pytest.mark.slow
def test_every_gsm8k_solution_gets_its_published_verdict(rows):
    cases = [
        (row["ground_truth"].rpartition("A: ")[2], attempt)
        for row in rows("gsm8k/example_model_solutions.jsonl")
        for attempt in row.values()
        if isinstance(attempt, dict)
    ]
    assert len(cases) == 1200
    assert [one for key, one in cases if passes(one["solution"], "number", value=key) != one["is_correct"]] == []


def ifeval_check(instruction, given):
    match instruction.split(":", 1)[1]:
        case "keywords:existence":
            return {"type": "keywords_all", "values": given["keywords"]}
        case "keywords:forbidden_words":
            return {"type": "keywords_none", "values": given["forbidden_words"]}
        case "punctuation:no_comma":
            return {"type": "not_contains", "value": ","}
        case "detectable_format:json_format":
            return {"type": "json", "allow_fence": True}
        case "detectable_format:number_bullet_lists":
            return {"type": "bullet_count", "equals": given["num_bullets"]}
        case "length_constraints:number_words" if given["relation"] == "at least":
            return {"type": "word_count", "min": given["num_words"]}
        case "length_constraints:number_words":
            return {"type": "word_count", "max": given["num_words"] - 1}
    return None


@pytest.mark.slow
def test_ifeval_verdicts_agree_98_times_in_100(rows):
    arguments = {row["prompt"]: row["kwargs"] for row in rows("ifeval/en_input_data.jsonl")}
    agreed = [
        passes(row["response"], **check) == label
        for row in rows("ifeval/gpt-4o.strict.jsonl")
        for instruction, given, label in zip(
            row["instruction_id_list"], arguments[row["prompt"]], row["follow_instruction_list"], strict=True
        )
        if (check := ifeval_check(instruction, given))
    ]
    print(f"IFEval: {sum(agreed)} of {len(agreed)}")
    assert len(agreed) == 254
    assert sum(agreed) / len(agreed) >= 0.98


def test_sentences_are_counted_right_in_47_of_the_48_golden_rules(rows):
    agreed = [
        passes(row["text"], "sentence_count", equals=row["count"]) for row in rows("sentences/golden_rules_en.jsonl")
    ]
    print(f"Sentences: {sum(agreed)} of {len(agreed)}")
    assert len(agreed) == 48
    assert sum(agreed) >= 47
