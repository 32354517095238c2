"""A list that must be rewritten as one line, by several rules at once."""

from random import Random

from merlin_site.generators.material import SERVICES, Row, bulleted, by_level

_SEPARATORS = {"|": "a vertical bar", ";": "a semicolon", ",": "a comma", "/": "a slash", "+": "a plus sign"}


def make(rng: Random, level: int) -> Row:
    names = rng.sample(SERVICES, by_level(level, 3, 5, 7, 10))
    alerts = dict(zip(names, rng.sample(range(2, 60), len(names)), strict=True))
    optional = ["capitals", "order", "prefix", "choice", "count", "short", "total"][: by_level(level, 3, 5, 7, 7)]
    wanted = rng.sample(optional, by_level(level, 1, 3, 5, 7))
    rules, kept = [], names
    if "choice" in wanted:
        least = sorted(alerts.values())[len(names) // 3]
        below = max((name for name in names if alerts[name] < least), key=lambda name: alerts[name])
        alerts[below] = least - 1  # There is a service on each side of the limit.
        kept = [name for name in names if alerts[name] >= least]
        rules.append(f"Leave out services with fewer than {least} alerts.")
    orders = {
        "in the order given": kept,
        "in alphabetical order": sorted(kept),
        "with the most alerts first": sorted(kept, key=lambda name: -alerts[name]),
    }
    if len({tuple(listed) for listed in orders.values()}) < len(orders):
        return make(rng, level)  # A wrong order would pass.
    order = rng.choice(list(orders)[1:]) if "order" in wanted else "in the order given"
    kept = items = orders[order]
    rules.append(f"List the names of the services {order}.")
    if "short" in wanted:
        length = rng.randint(3, 4)
        items = [item[:length] for item in items]
        rules.append(f"Shorten each name to its first {length} letters.")
    if "capitals" in wanted:
        items = [item.upper() for item in items]
    rules.append(f"Write the names in {'capital' if 'capitals' in wanted else 'small'} letters.")
    if "count" in wanted:
        items = [f"{item}={alerts[name]:03}" for item, name in zip(items, kept, strict=True)]
        rules.append("Follow each name with = and its number of alerts, padded with zeros to three digits.")
    separator = rng.choice(list(_SEPARATORS))
    line = separator.join(items)
    rules.append(f"Put {_SEPARATORS[separator]} ({separator}) between services.")
    if "prefix" in wanted:
        prefix = rng.choice(["watch", "page", "check"])
        line = f"{prefix}:{line}"
        rules.append(f'Start the line with "{prefix}:".')
    if "total" in wanted:
        line += f"#{sum(alerts[name] for name in kept)}"
        rules.append("End the line with # and the total alerts of the services that it lists, not padded.")
    rules.append("Use no spaces anywhere in the line.")
    return {
        "services": "\n".join(f"{name} has {count} alerts" for name, count in alerts.items()),
        "rules": bulleted(rules),
        "stems": "|".join(name[:3] for name in names),
        "answer": line,
        "wrong": line.replace(separator, f"{separator} "),
    }
