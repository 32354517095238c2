"""Which of the roles' proven swaps fit on the card together."""

from collections.abc import Mapping, Sequence
from itertools import accumulate, product

from msgspec import Struct

from merlin_site.config.settings import FILE, Config
from merlin_site.decisions.comparison_wording import listed
from merlin_site.decisions.footprints import Footprint, Footprints
from merlin_site.decisions.next_commands import adopt_command, trial_command
from merlin_site.decisions.roster import Advice, settling_for
from merlin_site.text import units

Models = Mapping[str, str]
"""The provider of each role."""


class Load(Struct, frozen=True, kw_only=True):
    """What the models of the roles that are loaded at once take between them."""

    bytes: int
    estimated: bool
    unknown: tuple[str, ...]
    """The roles whose model has no known size, and so is not in `bytes`."""

    @property
    def text(self) -> str:
        return ("over " if self.unknown else "about " if self.estimated else "") + units.size(self.bytes)


class Member(Struct, frozen=True, kw_only=True):
    role: str
    provider: str
    """The model that should hold the role."""
    memory: Footprint
    incumbent: str
    incumbent_memory: Footprint
    together: bool
    """Whether it counts toward the team's load."""


class Share(Struct, frozen=True):
    """One loaded model's part of the load, with the roles that it serves."""

    roles: tuple[str, ...]
    bytes: int


class Lineup(Struct, frozen=True, kw_only=True):
    """The team as it is once the advice has been followed."""

    members: tuple[Member, ...]
    load: Load
    shares: tuple[Share, ...]
    vram_gb: float | None
    card_bytes: int | None
    """The VRAM of the machine on which the team's models last ran."""
    commands: tuple[str, ...]
    """They make the swaps, starting with those that make room."""
    sentence: str


class Selector:
    def __init__(self, config: Config, footprints: Footprints) -> None:
        self._footprints, self._vram_gb = footprints, config.team.vram_gb
        self._holders = {name: role.provider for name, role in config.roster.items()}
        self._together = [role for role in config.roster if role in (config.team.together or config.roster)]

    def fitted(self, advice: Sequence[Advice]) -> list[Advice]:
        """Where a role's best model finds no room, it gets the next that does, or keeps its holder."""
        best = {found.role: found.choice for found in advice}
        if self._fits(self._load(best)):
            return list(advice)
        ranked = {found.role: _gains(found) for found in advice if found.role in self._together}

        def merit(team: Models) -> tuple[bool, float, int]:
            places = sum(list(ranked[role]).index(name) for role, name in team.items())
            return self._fits(self._load(team)), sum(ranked[role][name] for role, name in team.items()), -places

        teams = (dict(zip(ranked, names, strict=True)) for names in product(*ranked.values()))
        chosen = best | max(filter(self._allows, teams), key=merit)
        return [self._settled(found, chosen) for found in advice]

    def lineup(self, advice: Sequence[Advice]) -> Lineup:
        chosen = {found.role: found.choice for found in advice}
        members = tuple(
            Member(
                role=role,
                provider=name,
                memory=self._footprints.of(name, role),
                incumbent=self._holders[role],
                incumbent_memory=self._footprints.of(self._holders[role], role),
                together=role in self._together,
            )
            for role, name in chosen.items()
        )
        return Lineup(
            members=members,
            load=self._load(chosen),
            shares=self._shares(chosen),
            vram_gb=self._vram_gb,
            card_bytes=self._card(chosen),
            commands=tuple(adopt_command(role, chosen[role]) for role in self._in_order(chosen)),
            sentence=self.sentence(chosen),
        )

    def sentence(self, team: Models) -> str:
        """Its total against the card. A role that `team` leaves out has its holder."""
        load, card = self._load(team), self._card(team)
        who = "The team" if len(self._together) == len(self._holders) else f"The team ({', '.join(self._together)})"
        if load.unknown and not load.bytes:
            return f"{who} has no known size yet."
        if not load.bytes:
            return f"{who} takes no memory here."
        said = f"{who} takes {load.text}"
        if card and load.bytes > card and self._fits(load):
            fix = f"{'lower' if self._vram_gb else 'set'} vram_gb in [merlin.team] to be advised only what fits"
            said += f", more than the card's {units.size(card)}; {fix}"
        elif self._vram_gb:
            said += f"{', more than' if load.bytes > self._vram_gb * 1e9 else ' of'} its {self._vram_gb:g} GB"
        elif card:
            said += f" of the card's {units.size(card)}"
        return f"{said}; {_unknown(load)}." if load.unknown else f"{said}."

    def refusal(self, advice: Sequence[Advice], role: str, model: str) -> str | None:
        """Why the model cannot take the role today, and what to do about it."""
        chosen = {found.role: found.choice for found in advice}
        order = self._in_order(chosen) if chosen[role] == model else []
        # Where one model leaves two roles, there is room only after the second swap, so the first must be let through.
        if self._allows({role: model}) or order[:1] == [role]:
            return None
        if order:
            fix = f"first run: {adopt_command(order[0], chosen[order[0]])}"
        elif self._footprints.of(model, role).size is None:
            fix = f"to measure it, run: {trial_command(role, model)}"
        else:
            fix = f"choose another model, or change [merlin.team] in {FILE}"
        return f"there is no room for {model} as {role}: {self._shortfall({role: model})}; {fix}"

    def _seated(self, team: Models) -> Models:
        """The roles that are loaded at once. One that `team` leaves out has its holder."""
        return {role: team.get(role, self._holders[role]) for role in self._together}

    def _load(self, team: Models) -> Load:
        found = {role: self._footprints.of(name, role) for role, name in self._seated(team).items()}
        return Load(
            bytes=sum(share.bytes for share in self._shares(team)),
            estimated=any(footprint.estimated for footprint in found.values()),
            unknown=tuple(role for role, footprint in found.items() if footprint.size is None),
        )

    def _shares(self, team: Models) -> tuple[Share, ...]:
        sizes: dict[tuple[str | None, ...], dict[str, int]] = {}
        for role, name in self._seated(team).items():
            sizes.setdefault(self._footprints.loaded_as(name), {})[role] = self._footprints.of(name, role).size or 0
        return tuple(Share(tuple(by_role), max(by_role.values())) for by_role in sizes.values())

    def _fits(self, load: Load) -> bool:
        return self._vram_gb is None or (not load.unknown and load.bytes <= self._vram_gb * 1e9)

    def _allows(self, team: Models) -> bool:
        """A team that is too large already, or of unknown size, may still change in any way that takes no more."""
        load = self._load(team)
        is_unknown_kept = all(self._seated(team)[role] == self._holders[role] for role in load.unknown)
        return self._fits(load) or (is_unknown_kept and load.bytes <= self._load({}).bytes)

    def _card(self, team: Models) -> int | None:
        return next(filter(None, map(self._footprints.card, self._seated(team).values())), None)

    def _in_order(self, chosen: Models) -> list[str]:
        """The roles that change hands, so that each step leaves the team as small as it can."""
        waiting = [role for role, name in chosen.items() if name != self._holders[role]]
        made: dict[str, str] = {}
        while waiting:
            role = min(waiting, key=lambda role: self._load(made | {role: chosen[role]}).bytes)
            made[role] = chosen[role]
            waiting.remove(role)
        return list(made)

    def _settled(self, advice: Advice, chosen: Models) -> Advice:
        ranked = list(_gains(advice))
        better = ranked[: ranked.index(chosen[advice.role])]
        no_room = {name: self._shortfall({**chosen, advice.role: name}) for name in better}
        return settling_for(advice, chosen[advice.role], no_room) if no_room else advice

    def _shortfall(self, team: Models) -> str:
        load = self._load(team)
        return _unknown(load) if load.unknown else f"the team would take {load.text}, and vram_gb is {self._vram_gb:g}"


def _gains(advice: Advice) -> dict[str, float]:
    """In points over the holder, best first and the holder last. A lucky lead never outweighs a model above it."""
    leads = accumulate((max(0.0, found.gain) for found in advice.favoured), min)
    return dict(zip((found.provider for found in advice.favoured), leads, strict=True)) | {advice.incumbent: 0.0}


def _unknown(load: Load) -> str:
    return f"no size is known for the model of {listed(load.unknown)}, which needs a run or a size_gb"
