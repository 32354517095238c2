"""The names and phrases from which several generators make up their work."""

from collections.abc import Iterable
from typing import Any

Row = dict[str, Any]

PEOPLE = (
    "Ada",
    "Bruno",
    "Chen",
    "Dara",
    "Emil",
    "Farah",
    "Goran",
    "Hana",
    "Ivo",
    "Jun",
    "Kofi",
    "Lena",
    "Mina",
    "Noor",
)
SERVICES = ("auth", "billing", "catalog", "checkout", "gateway", "images", "mailer", "orders", "reports", "search")
PRODUCTS = ("cable", "desk", "headset", "keyboard", "lamp", "monitor", "printer", "router", "scanner", "webcam")


def by_level(level: int, *amounts: int) -> int:
    """The amount for `level`, of those given from the easiest level up."""
    if not 1 <= level <= len(amounts):
        raise ValueError(f"its levels are 1 to {len(amounts)}")
    return amounts[level - 1]


def numbered(lines: Iterable[str]) -> str:
    return "\n".join(f"{number}. {line}" for number, line in enumerate(lines, 1))


def bulleted(lines: Iterable[str]) -> str:
    return "\n".join(f"- {line}" for line in lines)
