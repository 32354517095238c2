"""The gate's comment on a pull request."""

from merlin_site.github.comment import MARKER
from tests.github_api import REPOSITORY, TOKEN, comment, comments_api


def post(project, comments, report, token=TOKEN):
    path = project.write("report.md", report) if report else project.root / "missing.md"
    with comments_api(comments) as url:
        env = {"GITHUB_API_URL": url, "GITHUB_REPOSITORY": REPOSITORY, "GITHUB_TOKEN": token}
        return project.run("actions", "comment", "--pull-request", 7, path, env=env)


def test_one_comment_is_kept_up_to_date_and_no_other_is_touched(project):
    others = [comment(number, "Coverage rose.") for number in range(120)] + [comment(500, MARKER, "someone")]
    comments = [dict(other) for other in others]
    post(project, comments, "# FAIL")
    post(project, comments, "# PASS")
    assert comments[:-1] == others
    assert comments[-1]["body"].endswith("\n# PASS")


def test_a_gate_that_wrote_no_report_does_not_leave_the_last_verdict_standing(project):
    comments = [comment(1, f"{MARKER}\n# PASS")]
    post(project, comments, None)
    assert "could not be evaluated" in comments[0]["body"]


def test_a_long_report_is_cut_at_a_line(project):
    comments = []
    post(project, comments, "# FAIL\n" + "| é |\n" * 20_000)
    assert comments[0]["body"].endswith("| é |\n\nThe job's summary has the rest.")


def test_a_token_that_may_not_comment_is_no_failure(project):
    comments = []
    errors = post(project, comments, "# PASS", token="of-a-fork").stderr
    assert (comments, "403" in errors) == ([], True)
