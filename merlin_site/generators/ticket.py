"""A customer's untidy message, from which some fields are wanted as JSON."""

from datetime import date, timedelta
from random import Random
from typing import NamedTuple

from merlin_site.generators.material import PEOPLE, PRODUCTS, Row, bulleted, by_level

_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_ASIDES = (
    "sorry for typos, on my phone.",
    "This is the second time I am writing!!",
    "The driver was very polite, no complaint there.",
    "We have been customers since 2019.",
    "Your chat widget kept timing out btw.",
    "Our office is on floor 3, the lift is broken.",
)


class _Field(NamedTuple):
    key: str
    meaning: str
    value: object
    said: str
    correction: str
    """What a follow-up message says to change the field."""
    corrected: object
    decoy: str = ""
    """A wrong value that `said` holds too. There is none if the right one has to be worked out."""


def make(rng: Random, level: int) -> Row:
    sent = date(2026, 1, 1) + timedelta(days=rng.randrange(330))
    makers = [_order, _email, _damaged, _product, _phone, _deadline, _refund][: by_level(level, 5, 6, 7, 7)]
    fields = [maker(rng, level, sent) for maker in rng.sample(makers, by_level(level, 3, 4, 6, 7))]
    changed = rng.sample(fields, by_level(level, 1, 1, 2, 4))
    if not any(f.said.rfind(f.decoy) > f.said.find(str(f.value)) for f in fields if f not in changed):
        return make(rng, level)  # The last value that is mentioned would be right for every field.
    sentences = [field.said for field in fields] + rng.sample(_ASIDES, level)
    rng.shuffle(sentences)
    follow_ups = [f"Follow-up, same day: {field.correction}" for field in changed]
    return {
        "ticket": "\n".join([f"Sent {_WEEKDAYS[sent.weekday()]} {sent}", " ".join(sentences), *follow_ups]),
        "fields": bulleted(f"{field.key}: {field.meaning}" for field in fields),
        "answer": {field.key: field.corrected if field in changed else field.value for field in fields},
        "wrong": {field.key: field.value for field in fields},
    }


def _order(rng: Random, level: int, sent: date) -> _Field:
    right, other, later = (f"{rng.choice('ABKMT')}-{number}" for number in rng.sample(range(1000, 9999), 3))
    said = rng.choice(
        [
            f"Order {other} was fine, but {right} was not.",
            f"This is about order {right} (not {other}, that one is sorted).",
            f"Unlike {other} last month, order {right} has gone wrong.",
        ]
    )
    return _Field(
        "order", "the id of the order with the problem", right, said, f"I misread, it is order {later}.", later, other
    )


def _email(rng: Random, level: int, sent: date) -> _Field:
    right, other, later = (f"{name.lower()}@example.org" for name in rng.sample(PEOPLE, 3))
    said = rng.choice(
        [
            f"Pls answer to {right}, nobody reads {other} any more.",
            f"The account is under {other} but write back to {right}.",
            f"I am using a colleague's login ({other}), you can reach me at {right}.",
        ]
    )
    return _Field(
        "email", "the address to reply to", right, said, f"I am away now, so reply to {later} instead.", later, other
    )


def _damaged(rng: Random, level: int, sent: date) -> _Field:
    total, broken, more = rng.randint(20, 60), rng.randint(2, 9), rng.randint(2, 6)
    said = rng.choice([f"Of the {total} units, {broken} came damaged.", f"{broken} units out of {total} are cracked."])
    correction = f"Counted again, {broken + more} units are damaged."
    if level > 2:
        said = f"Only {total - broken} of the {total} units are undamaged."
        correction = f"We found {more} more damaged units."
    return _Field(
        "damaged", "how many units are damaged, as a number", broken, said, correction, broken + more, str(total)
    )


def _product(rng: Random, level: int, sent: date) -> _Field:
    right, other, later = rng.sample(PRODUCTS, 3)
    said = rng.choice(
        [f"The {other} is great, it is the {right} that is faulty.", f"Faulty: the {right}. The {other} works."]
    )
    correction = f"My mistake, the faulty one is the {later}, not the {right}."
    return _Field("product", "the faulty product, as one singular word", right, said, correction, later, other)


def _phone(rng: Random, level: int, sent: date) -> _Field:
    right, other, later = (f"555-01{number}" for number in rng.sample(range(10, 99), 3))
    meaning, correction = "the number to call, or null if there is none", f"You can call me on {later} from now on."
    if level > 1 and rng.random() < 0.5:
        return _Field("phone", meaning, None, f"Don't ring {other}, that line is dead.", correction, later, other)
    return _Field("phone", meaning, right, f"Call {right}, since {other} is just the fax.", correction, later, other)


def _deadline(rng: Random, level: int, sent: date) -> _Field:
    days, delay = rng.randint(2, 6), rng.randint(2, 5)
    due = sent + timedelta(days=days)
    said = rng.choice(
        [
            f"We need replacements by {days} days from today.",
            f"Replacements must be here by the coming {_WEEKDAYS[due.weekday()]}.",
        ]
    )
    correction = f"The replacements can come {delay} days later than I said."
    meaning = "the last day for replacements to arrive, as YYYY-MM-DD"
    return _Field("deadline", meaning, str(due), said, correction, str(due + timedelta(days=delay)))


def _refund(rng: Random, level: int, sent: date) -> _Field:
    quoted, extra, credit = rng.randint(120, 900), rng.randint(30, 90), rng.randint(5, 25)
    said = f"You quoted ${quoted} and charged ${quoted + extra}, so refund the difference."
    correction = f"${credit} of the refund has reached us already."
    return _Field("refund", "the dollars still to be refunded, as a number", extra, said, correction, extra - credit)
