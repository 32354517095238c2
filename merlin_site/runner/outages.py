"""Tells a model's own timeouts and errors from an outage of its server."""

from collections.abc import Callable

FAILURES_IN_A_ROW = 5
"""After this many, a batch is broken off to see whether the server still answers."""
_TRIES_WHERE_UNSTEADY = 3


class OutageError(Exception):
    """The model no longer answers a test that it answered before."""


class FailureCheck:
    """For one provider, throughout a trial."""

    def __init__(self) -> None:
        self._is_unsteady = False
        """Some failure has gone away on asking again, so two in a row may be chance."""

    def recurs(self, answers_again: Callable[[], bool], answers_another: Callable[[], bool]) -> bool:
        """Whether a test that failed goes on failing, each time between two answers to another. Raises OutageError.

        Each function asks its test once, and says whether an answer came, right or wrong.
        """
        for _ in range(_TRIES_WHERE_UNSTEADY if self._is_unsteady else 1):
            if not answers_another():
                raise OutageError
            if answers_again():
                self._is_unsteady = True
                return False
        if not answers_another():
            raise OutageError
        return True
