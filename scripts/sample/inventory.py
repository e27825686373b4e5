"""Drawing people, things, times, places and verbs at random."""

import random
import zlib
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from sample import words as lists
from sample.topics import Topic
from sample.words import words


@dataclass(frozen=True)
class Verb:
    base: str
    past: str
    participle: str
    leads_to: str = ""  # the preposition before its place, as in "moved to"

    @classmethod
    def parse(cls, entry: str) -> "Verb":
        forms, _, leads_to = entry.partition(":")
        base, *given = forms.split("/")
        past = given[0] if given else _add_ending(base.removesuffix("e"), "ed")
        return cls(base, past, given[-1] if given else past, leads_to)

    @property
    def present(self) -> str:
        head, space, particle = self.base.partition(" ")
        hisses = head.endswith(("s", "sh", "ch", "x", "o")) or _ends_in_consonant_y(head)
        return _add_ending(head, "es" if hisses else "s") + space + particle


def _ends_in_consonant_y(stem: str) -> bool:
    return stem.endswith("y") and stem[-2] not in "aeiou"


def _add_ending(stem: str, ending: str) -> str:
    return (stem[:-1] + "i" if _ends_in_consonant_y(stem) else stem) + ending


def with_article(phrase: str) -> str:
    vowel = phrase[0].lower() in "aeiou" and not phrase.startswith(("unif", "univ"))
    return f"{'an' if vowel else 'a'} {phrase}"


@dataclass(frozen=True)
class Entity:
    """A person or a thing. It is first `before name after`, and later `short` or a pronoun."""

    name: str
    short: str
    definite: str  # in full, as a question would put it
    pronouns: tuple[str, str] = ("it", "it")
    before: str = ""
    after: str = ""

    @property
    def is_person(self) -> bool:
        return self.pronouns[0] != "it"


@dataclass(frozen=True)
class Adjunct:
    """A time or a place. `text` is the answer, and `year` the answer to "in what year"."""

    preposition: str
    text: str
    year: str = ""


def is_held_out(word: str, one_in: int) -> bool:
    return zlib.crc32(word.encode()) % one_in == 0


class Inventory:
    """Training draws no held-out name or verb. Dev and test draw only held-out names."""

    def __init__(self, rng: random.Random, held_out: bool) -> None:
        self.rng = rng
        self.held_out = held_out

    def chance(self, probability: float) -> bool:
        return self.rng.random() < probability

    def _name(self, draw: Callable[[], str]) -> str:
        while is_held_out(name := draw(), 4) != self.held_out:
            pass
        return name

    def _listed(self, names: Sequence[str]) -> str:
        return self._name(lambda: self.rng.choice(names))

    def _coined(self, ends: Sequence[str]) -> str:
        pick = self.rng.choice
        return self._name(lambda: pick(lists.STARTS) + pick(["", pick(lists.MIDDLES)]) + pick(ends))

    def surname(self) -> str:
        if self.chance(0.15):
            return self._listed(lists.SURNAMES)
        return self._coined(lists.SURNAME_ENDS)

    def town(self) -> str:
        if self.chance(0.35):
            return self._listed(lists.CITIES)
        town = self._coined(lists.TOWN_ENDS)
        return f"{self.rng.choice(lists.TOWN_PREFIXES)} {town}" if self.chance(0.2) else town

    def verb(self, entries: Sequence[str]) -> Verb:
        """Earlier entries are likelier, so that some verbs are rare at any threshold."""
        verbs = [Verb.parse(entry) for entry in entries]
        verbs = [verb for verb in verbs if self.held_out or not is_held_out(verb.base, 9)]
        return self.rng.choices(verbs, [1 / (rank + 8) for rank in range(len(verbs))])[0]

    def _given_name(self, woman: bool) -> str:
        if self.chance(0.6):
            return self._listed(lists.WOMEN if woman else lists.MEN)
        return self._coined(words("a ina ia ette" if woman else "o us an ik"))

    def person(self, topic: Topic) -> Entity:
        pick, woman = self.rng.choice, self.chance(0.5)
        given, surname = self._given_name(woman), self.surname()
        name, short = self.rng.choices(
            [
                (f"{given} {surname}", pick([surname, surname, given])),
                (given, given),
                (surname, surname),
                (f"{given} {self._given_name(woman)} {surname}", surname),
                (f"{given} {pick(words('van de von da'))} {surname}", given),
                (f"{given} {pick('ABCEFHJKLMRTW')}. {surname}", surname),
                (f"{pick(['Dr.', 'Professor', 'Captain'])} {given} {surname}", surname),
                (f"{pick(['Dr.', 'Mrs.' if woman else 'Mr.'])} {surname}", surname),
                (f"{given} {self.surname()}-{surname}", given),
            ],
            [56, 16, 6, 9, 3, 3, 3, 2, 2],
        )[0]
        role = pick(words(topic.roles))
        described = f"{pick([*lists.NATIONALITIES, 'young', 'local', 'retired'])} {role}"
        before, after = self.rng.choices(
            [
                ("", ""),
                (pick([f"the {role}", role, f"the {described}"]), ""),
                (f"{with_article(role)} named", ""),
                ("", f", {with_article(described)},"),
                ("", f", {with_article(role)} from {self.town()},"),
            ],
            [70, 17, 2, 7, 4],
        )[0]
        pronouns = ("she", "her") if woman else ("he", "him")
        return Entity(name, short, name, pronouns, before, after)

    def agent(self, topic: Topic) -> Entity:
        """Mostly a person; sometimes a pair, a crowd or an organisation."""
        if self.chance(0.9):
            return self.person(topic)
        pick = self.rng.choice
        name = pick(
            [
                f"the {self.surname()} {pick(lists.GROUPS)}",
                f"a group of {pick(lists.CROWDS)}",
                f"the {pick(['city', 'town', 'parish', 'county'])} council",
                f"the {self.surname()} family",
                f"a local {pick(words(topic.roles))}",
            ]
        )
        definite = "the " + name.partition(" ")[2]
        return Entity(name, definite, definite, ("they", "them"))

    def thing(self, topic: Topic) -> Entity:
        pick = self.rng.choice
        noun = pick(words(topic.things))
        if self.chance(0.17):
            name = f"the {pick([self.surname(), self.town()])} {noun.title()}"
            return Entity(name, f"the {noun}", name)
        if self.chance(0.3) and topic.name in ("Books", "Music and film", "Art", "Business"):
            name = f"{pick(['The ', ''])}{pick(lists.TITLE_WORDS)} {pick(lists.TITLE_NOUNS)}"
            if topic.name == "Business":
                name = self._coined(lists.BRAND_ENDS) + pick(["", " Labs", " Works"])
            return Entity(name, name, name, before=pick(["", "", f"the {noun}"]))
        if self.chance(0.25) and topic.name == "Science":
            name = self._coined(words("ium ite ine ase")).lower()
            return Entity(name, name, name)
        modifier, adjective = pick(words(topic.modifiers)), pick(lists.ADJECTIVES)
        phrase = pick([noun, noun, *[f"{modifier} {noun}"] * 2, f"{adjective} {noun}"])
        if self.chance(0.08):
            phrase = f"{adjective} {modifier} {noun}"
        indefinite = self.chance(0.3) and not phrase.startswith(("first", "last"))
        name = with_article(phrase) if indefinite else f"the {phrase}"
        qualifier = pick([f"of {self.town()}", pick(lists.QUALIFIERS), pick(lists.QUALIFIERS)])
        after = qualifier if self.chance(0.12) else ""
        return Entity(name, f"the {noun}", f"the {phrase}", after=after)

    def time(self, year: int | None) -> Adjunct:
        """A time in `year`, or without one a time in the week or the year."""
        pick = self.rng.choice
        day, month = self.rng.randint(1, 28), pick(lists.MONTHS)
        if year is None:
            return pick(
                [
                    Adjunct("on", pick(lists.WEEKDAYS)),
                    Adjunct("on", f"{pick(lists.WEEKDAYS)} {pick(['morning', 'evening'])}"),
                    Adjunct("in", month),
                    Adjunct("on", pick([f"{day} {month}", f"{month} {day}"])),
                    Adjunct("at", pick(["noon", "dawn", "midnight", f"{day % 11 + 1} pm"])),
                ]
            )
        preposition, text = self.rng.choices(
            [
                ("in", f"{year}"),
                ("in", f"{month} {year}"),
                ("on", f"{day} {month} {year}"),
                ("on", f"{month} {day}, {year}"),
                ("in", f"the {pick(lists.SEASONS)} of {year}"),
                (pick(["around", "during"]), f"{year}"),
            ],
            [62, 10, 11, 11, 3, 3],
        )[0]
        return Adjunct(preposition, text, str(year))

    def place(self, leads_to: str = "") -> Adjunct:
        pick, town = self.rng.choice, self.town()
        spot = pick(lists.SPOTS).partition(" ")
        preposition, text = self.rng.choices(
            [
                ("in", town),
                ("in", self._listed(lists.COUNTRIES)),
                ("in", f"{town}, {pick(lists.COUNTRIES)}"),
                (pick(["near", "at", "outside"]), town),
                ("at", f"{town} {pick(lists.INSTITUTIONS)}"),
                ("at", f"the University of {town}"),
                (f"in the {pick(['town', 'village', 'city'])} of", town),
                ("on", f"{self.surname()} {pick(['Street', 'Island', 'Hill', 'Road'])}"),
                (spot[0], spot[2]),
            ],
            [52, 9, 6, 7, 5, 2, 3, 4, 12],
        )[0]
        return Adjunct(leads_to or preposition, text)
