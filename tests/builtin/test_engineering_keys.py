"""The keys and call budgets of engineering, found by doing each task with its tools."""

import re

from tests.builtin.graded import Agent, Graded


def test_the_commit_that_broke_the_build():
    asked = Graded("engineering", "trace_failed_build")
    use = Agent(asked)
    (job,) = (job for job in use("list_jobs", build=asked.numbers(r"Build (\d+)")[0]) if job["state"] == "failed")
    (path,) = re.findall(r"(\S+):\d+: error", use("read_log", job_id=job["id"]))

    use.assert_finished(max(use("file_history", path=path), key=lambda commit: commit["date"])["commit"])


def test_the_largest_pool():
    use = Agent(Graded("engineering", "size_connection_pool"))
    service = use("get_service", service="orders")
    limits = use("get_database", database=service["database"])
    size = (limits["max_connections"] - limits["reserved_connections"]) // service["replicas"]
    use("set_pool_size", service="orders", size=size)

    use.assert_finished(size)


def test_the_branches_to_delete():
    asked = Graded("engineering", "clean_up_branches")
    use = Agent(asked)
    (days,), page, stale = asked.numbers(r"more than (\d+) days"), {"next_page": 1}, []
    while "next_page" in page:
        page = use("list_branches", page=page["next_page"])
        stale += [b["name"] for b in page["branches"] if b["merged"] and not b["protected"] and b["idle_days"] > days]
    for name in stale:
        use("delete_branch", name=name)

    use.assert_finished(stale)


def test_the_current_queue_depth():
    use = Agent(Graded("engineering", "failing_tool_fallback"))
    assert use("queue_depth", server="mq-1", queue="mail").startswith("Error")
    (current,) = (server["server"] for server in use("list_servers") if server.get("hours_behind") == 0)

    use.assert_finished(use("queue_depth", server=current, queue="mail")["messages"])


def test_the_live_version():
    use = Agent(Graded("engineering", "failing_tool_report"))
    assert use("deploy", service="gallery", version="5.2.0").startswith("Error")
    (live,) = (release for release in use("list_releases", service="gallery") if release["state"] == "live")

    use.assert_finished(live["version"], "Deploy: failed\nLive: {}".format)


def test_the_time_that_the_attempts_take():
    asked = Graded("engineering", "no_tool_needed")
    attempts, timeout, wait = asked.numbers(r"(\d+) attempts.* after (\d+) seconds.* waits (\d+)")

    asked.assert_number(attempts * timeout + (attempts - 1) * wait)
