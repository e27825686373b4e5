"""Chains of events. Each shares a person, a thing or a verb with the last, so that a reader
must match more than one word of the question to find the right one."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import count

from sample import words as lists
from sample.inventory import Adjunct, Entity, Inventory, Verb
from sample.topics import Topic
from sample.words import words

BORN = Verb("bear", "bore", "born")
BECOME = Verb("become", "became", "become")
SITED = [Verb.parse(entry) for entry in ("locate:in", "situate:in", "base:in")]
BE = Verb("be", "was", "been")


@dataclass(frozen=True, eq=False)
class Event:
    """Without a subject it is a bare passive, and without an object intransitive."""

    subject: Entity | None
    verb: Verb
    object: Entity | None
    time: Adjunct | None
    place: Adjunct | None

    @property
    def is_action(self) -> bool:
        """Whether it can be told in the active and in the passive."""
        return bool(self.subject and self.object) and self.verb not in (BE, BECOME)


Core = tuple[Entity | None, Verb, Entity | None]


class Story:
    def __init__(self, inventory: Inventory, topic: Topic, tense: str) -> None:
        self.draw, self.topic, self.tense = inventory, topic, tense
        self.person = inventory.person(topic)
        self._nouns: set[str] = set()
        self.thing = self._new_thing()
        self.action = inventory.verb(words(topic.verbs))
        self.dated = tense == "past" and inventory.chance(0.3 if self._is_homely else 0.96)
        # Some stories give no times or no places, which leaves questions without an answer.
        self.time_share = inventory.rng.choice([0.0, 0.7, 0.8, 0.9, 0.9, 1.0, 1.0, 1.0])
        self.place_share = inventory.rng.choice([0.0, 0.3, 0.5, 0.6, 0.8, 0.9])

    @property
    def _is_homely(self) -> bool:
        return self.topic.name in ("Daily life", "Food and farming")

    def events(self) -> Iterator[Event]:
        """An endless chain in which no two events have the same verb and the same object."""
        draw, seen = self.draw, set()
        year = draw.rng.randint(1500, 1990) if draw.chance(0.5) else draw.rng.randint(1880, 2005)
        for index in count():
            subject, verb, object_ = self._core(index == 0)
            if (verb.base, object_ or subject) in seen:
                continue
            seen.add((verb.base, object_ or subject))
            time = place = None
            bare = not (subject and object_)
            if verb.leads_to or draw.chance(self.place_share + 0.25 * bare):
                place = draw.place("" if verb in SITED else verb.leads_to)
            if draw.chance(self.time_share) or (bare and not place):
                time = draw.time(year if self.dated else None)
            if verb == BE or verb in SITED:
                time = None
            if verb in (BE, BECOME):
                place = None
            yield Event(subject, verb, object_, time, place)
            year += draw.rng.randint(20, 30) if verb == BORN else draw.rng.randint(1, 7)

    def _new_thing(self) -> Entity:
        """A thing that "the bridge" could not confuse with an earlier one."""
        while (thing := self.draw.thing(self.topic)).short in self._nouns:
            pass
        self._nouns.add(thing.short)
        return thing

    @property
    def _has_premises(self) -> bool:
        return self.topic.name in ("Buildings", "Business")

    def _core(self, first: bool) -> Core:
        if first and self.dated and self.draw.chance(0.16):
            return None, BORN, self.person
        kinds = [self._action, self._life, self._fate, self._meeting, self._office, self._occasion]
        return self.draw.rng.choices(kinds, [60, 15, 10, 6, 5, 4])[0]()

    def _action(self) -> Core:
        draw = self.draw
        kept = draw.rng.choices(["person", "thing", "both", "verb", ""], [22, 38, 12, 14, 14])[0]
        if kept not in ("person", "both"):
            agent = draw.agent(self.topic)
            self.person = agent if agent.pronouns[0] != "they" else self.person
        else:
            agent = self.person
        if kept not in ("thing", "both"):
            self.thing = self._new_thing()
        if kept != "verb":
            self.action = draw.verb(words(self.topic.verbs))
        return agent, self.action, self.thing

    def _life(self) -> Core:
        if self.draw.chance(0.3):
            self.person = self.draw.person(self.topic)
        person = self.person
        if self.dated and self.draw.chance(0.25):
            self.person = self.draw.person(self.topic)
            if self.draw.chance(0.5):
                return None, BORN, self.person
            return person, Verb.parse("die"), None
        if self.draw.chance(0.15):
            return None, self.draw.verb(lists.LIFE_PASSIVES), person
        return person, self.draw.verb(self.draw.rng.sample(lists.LIFE_VERBS, 12)), None

    def _fate(self) -> Core:
        if self.draw.chance(0.5):
            return None, self.draw.verb(words(self.topic.verbs)), self.thing
        if self._has_premises and self.draw.chance(0.3):
            return None, self.draw.rng.choice(SITED), self.thing
        verb = self.draw.verb(lists.PLACE_VERBS if self._has_premises else lists.THING_VERBS)
        return self.thing, verb, None

    def _meeting(self) -> Core:
        return self.person, self.draw.verb(lists.SOCIAL_VERBS), self.draw.person(self.topic)

    def _office(self) -> Core:
        pick = self.draw.rng.choice
        self.person = self.draw.person(self.topic)
        office = f"the {pick(['', '', 'first ', 'new ', 'last '])}{pick(lists.OFFICES)}"
        name = f"{office} of {self.thing.definite if self._has_premises else self.draw.town()}"
        return self.person, pick([BE, BECOME]), Entity(name, office, name)

    def _occasion(self) -> Core:
        noun = self.draw.rng.choice(lists.OCCASIONS)
        occasion = Entity(f"the {noun}", f"the {noun}", f"the {noun}")
        return occasion, self.draw.verb(lists.OCCASION_VERBS), None
