"""The columns that every table of trials has."""

from merlin_site.reports.table import Cell
from merlin_site.scores.trials import Trial
from merlin_site.scores.wording import interval_text
from merlin_site.units import UNKNOWN


def trial_cells(trial: Trial) -> list[Cell]:
    lead, interval = (f"{trial.lead:+.0f}", interval_text(trial.low, trial.high)) if trial.tests else (UNKNOWN, "")
    return [
        Cell("Lead", lead, trial.lead if trial.tests else None, interval, unit="in points", highest_first=True),
        Cell("Tests", f"{trial.tests:,}", trial.tests, highest_first=True),
    ]
