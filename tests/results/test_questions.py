from merlin_site.chat.messages import Message
from merlin_site.results.archive import Archive
from merlin_site.results.questions import question
from merlin_site.suites.hashing import question_hash
from merlin_site.suites.records import TestTable as Table
from merlin_site.suites.records import Tool
from tests.archives import Run, row


def questions(root, rows):
    Run(root).result("llama", "sums", rows)
    return [question(seen.row) for seen in Archive(root).observations()]


def asked(name, prompt, *later):
    return row(name, transcript=(Message(role="user", content=prompt), *later, Message(role="assistant", content=name)))


def test_generated_rows_without_a_stored_question_are_known_by_their_transcript(tmp_path):
    first, second, third = questions(tmp_path, [asked("sum_1", "1+1?"), asked("sum_2", "2+2?"), asked("sum_3", "1+1?")])
    assert first == third != second
    assert first == question_hash(Table(name="other", prompt="1+1?", max_tokens=5))


def test_the_same_words_with_other_tools_are_another_question(tmp_path):
    tests = [Table(name="look", prompt="Look.", tools=(Tool(name="see", result=seen),)) for seen in ("cat", "dog")]
    assert question_hash(tests[0]) != question_hash(tests[1])
    rows = [asked(f"look_{n}", "Look.", Message(role="tool", content=seen)) for n, seen in ((1, "cat"), (2, "dog"))]
    assert len(set(questions(tmp_path, rows))) == 2
