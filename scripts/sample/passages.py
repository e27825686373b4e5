"""Telling events as sentences, and noting where each answer lands.

In a pattern, S is the subject, O the object, V the active verb, W the passive verb, D its bare
participle and B "to be". T is the time, P the place, A both in either order, and C a whole clause.
A 2 after a letter means the second event. Every other word stands for itself.
"""

import re

from sample import words as lists
from sample.events import BE, BORN, Event
from sample.inventory import Adjunct, Entity, Inventory, Verb, with_article
from sample.topics import TOPICS, Topic

Span = tuple[int, int]

ACTIVE = ["S V O A"] * 7 + ["T , S V O P"] * 2 + ["T S V O P", "P , S V O T", "T , P , S V O"]
PASSIVE = ["O W by S A"] * 3 + ["O W A by S"] * 2
PASSIVE += ["T , O W by S P", "O W T by S P", "O W P by S T", "P , O W by S T"]
RARE = ["it B S who V O A", "S B the one who V O A", "S , working alone , V O A"]
BARE_PASSIVE = ["O W A"] * 5 + ["T , O W P"]
INTRANSITIVE = ["S V P T"] * 4 + ["T , S V P", "T S V P"]
OFFICE = ["S V O T", "S V O T", "T , S V O"]

ANY_TWO = ["C , and C2"] * 3 + ["C and C2", "C , but C2", "C ; C2", "C , while C2"]
ANY_TWO += ["after C , C2", "C before C2", "although C , C2", "C , and then C2"]
ANY_TWO += ["C , until C2", "when C , C2"]
SAME_SUBJECT = ["S V O P T and V2 O2 P2 T2"] * 3 + [
    "S , who V O P T , V2 O2 P2 T2",
    "T , S V O P , and T2 V2 O2 P2",
    "S V O P T , then V2 O2 P2 T2",
    "S V O P T but V2 O2 P2 T2",
]
SAME_OBJECT = ["O W by S A and D2 by S2 A2"] * 2 + [
    "O W A by S and D2 A2 by S2",
    "D by S A , O W2 by S2 A2",
    "D A by S , O W2 A2 by S2",
    "O , D by S A , W2 by S2 A2",
    "O , which S V A , W2 by S2 A2",
    "O , which W by S A , W2 A2 by S2",
    "S2 V2 O2 , which S V A , A2",
]
PASSIVE_THEN_ACTIVE = ["O W A and V2 O2 P2 T2"] * 3
PASSIVE_THEN_ACTIVE += ["D A , O V2 O2 P2 T2", "O , who W A , V2 O2 P2 T2", "O , D A , V2 O2 P2 T2"]
JOINERS = (";", " and", " but", " while", " and then")


def active(verb: Verb, tense: str) -> str:
    present = "is" if verb == BE else verb.present
    return {"past": verb.past, "present": present, "future": f"will {verb.base}"}[tense]


class Passage:
    """The text so far, and in `spans` the answer for each (event, S or O or T or P)."""

    def __init__(self, inventory: Inventory, topic: Topic, tense: str) -> None:
        self.draw, self.topic, self.tense = inventory, topic, tense
        self.text = ""
        self.events: list[Event] = []
        self.spans: dict[tuple[Event, str], Span] = {}
        self._named: dict[Entity, Span] = {}
        self._latest: dict[str, Entity] = {}  # what each pronoun would now mean
        self._starting = True

    @property
    def length(self) -> int:
        return len(re.findall(r"\w+|[^\w\s]", self.text))

    def tell(self, *events: Event) -> None:
        """Add one sentence about one or two events."""
        pattern = self._pair_pattern(*events) if len(events) == 2 else "C"
        if self.text and pattern == "C" and self.draw.chance(0.12):
            self._put(self.draw.rng.choice(lists.OPENERS) + ",")
        self._expand(pattern, events)
        if self.draw.chance(0.14):
            self._put(self._tail())
        self._stop()
        for event in events:
            for role, entity in (("S", event.subject), ("O", event.object)):
                if entity:
                    self.spans.setdefault((event, role), self._named[entity])
        self.events += events

    def aside(self) -> None:
        pick = self.draw.rng.choice
        other = pick(TOPICS)
        sentence = pick(lists.ASIDES).format(
            participle=self.draw.verb(lists.words(other.verbs)).participle,
            modifier=pick(lists.words(other.modifiers)),
            other=pick(lists.words(other.things)),
            role=pick(lists.words(other.roles)),
            number=self.draw.rng.randint(12, 900),
            adjective=pick(["remarkable", "modest", "curious", "great", "splendid"]),
            crowd=pick(lists.CROWDS),
            nationality=pick(lists.NATIONALITIES),
            thing=pick(lists.words(self.topic.things)),
            town=self.draw.town(),
            surname=self.draw.surname(),
        )
        self._put(sentence)
        self._stop()
        self._latest.pop("it", None)

    def _tail(self) -> str:
        pick = self.draw.rng.choice
        if self.draw.chance(0.7):
            return pick(lists.TAILS)
        name = self.draw.person(self.topic).name
        self._latest.clear()
        kin = with_article(pick(lists.KIN))
        return pick([f"on the advice of {name}", f"for {name}", f"at the request of {kin}, {name}"])

    def _pair_pattern(self, first: Event, second: Event) -> str:
        patterns = ANY_TWO
        if first.subject and first.subject == second.subject:
            patterns = SAME_SUBJECT if first.subject.is_person else SAME_SUBJECT[:3]
        elif first.is_action and second.is_action and first.object == second.object:
            patterns = SAME_OBJECT + ANY_TWO[:5]
        elif not first.subject and first.object and first.object == second.subject:
            patterns = PASSIVE_THEN_ACTIVE if first.object.is_person else PASSIVE_THEN_ACTIVE[:4]
        return self.draw.rng.choice(patterns)

    def _clause_pattern(self, event: Event, subordinate: bool) -> str:
        if event.is_action:
            patterns = self.draw.rng.choices([ACTIVE, PASSIVE, RARE], [60, 37, 3])[0]
        elif event.subject and event.object:
            patterns = OFFICE + ["O V S"] * 3 * (event.verb == BE)
        else:
            patterns = INTRANSITIVE if event.subject else BARE_PASSIVE
        if subordinate:
            patterns = [pattern for pattern in patterns if pattern[0] not in "TP"]
        return self.draw.rng.choice(patterns)

    def _expand(self, pattern: str, events: tuple[Event, ...]) -> None:
        symbols = pattern.split()
        for before, symbol, after in zip(["", *symbols], symbols, [*symbols[1:], ""], strict=False):
            if not symbol[0].isupper():
                self._put(symbol)
                continue
            event, role = events[symbol.endswith("2")], symbol[0]
            if role == "C":
                subordinate = before in ("after", "although", "before", "until", "when")
                self._expand(self._clause_pattern(event, subordinate), (event,))
            elif role == "A":
                self._expand("P T" if self.draw.chance(0.65) else "T P", (event,))
            elif role in "TP":
                self._adjunct(event, role, event.time if role == "T" else event.place)
            elif role in "SO":
                entity = event.subject if role == "S" else event.object
                governed = before == "by" or before.startswith("V")
                may_be_pronoun = after not in (",", "who") and before != "by"
                if entity:
                    self._mention(entity, governed, may_be_pronoun)
                    self.spans[event, role] = self._named[entity]
            else:
                self._put(self._verb_phrase(event.verb, role))

    def _verb_phrase(self, verb: Verb, role: str) -> str:
        be = active(BE, self.tense)
        adverb = ""
        if self.tense == "past" and self.events and verb not in (BE, BORN):
            adverb = self.draw.rng.choice(lists.ADVERBS) + " " if self.draw.chance(0.13) else ""
        return {
            "V": adverb + active(verb, self.tense),
            "W": f"{be} {adverb}{verb.participle}",
            "D": verb.participle,
            "B": be,
        }[role]

    def _mention(self, entity: Entity, governed: bool, may_be_pronoun: bool) -> None:
        if entity not in self._named:
            self._put(entity.before)
            self._named[entity] = self._put(self._owned(entity) if governed else entity.name)
            self._put(entity.after)
        elif (
            may_be_pronoun
            and self._latest.get(entity.pronouns[0]) == entity
            and self.draw.chance(0.65 if entity.is_person else 0.5)
        ):
            self._put(entity.pronouns[governed])
        else:
            again = entity.short if self.draw.chance(0.8) else entity.definite
            self._named[entity] = self._put(again)
        self._latest[entity.pronouns[0]] = entity

    def _owned(self, entity: Entity) -> str:
        """Sometimes "her first novel" for "the first novel", just after she is named."""
        owner = next(reversed(self._named), None)
        is_common = entity.name.startswith("the ") and entity.name.islower()
        if owner and is_common and not entity.is_person and self.draw.chance(0.15):
            determiner = {"she": "her", "he": "his"}.get(owner.pronouns[0], "the")
            return determiner + entity.name.removeprefix("the")
        return entity.name

    def _adjunct(self, event: Event, role: str, adjunct: Adjunct | None) -> None:
        if adjunct:
            self._put(adjunct.preposition)
            self.spans[event, role] = self._put(adjunct.text)

    def _put(self, phrase: str) -> Span:
        """Append a phrase with the right spacing, capital and commas, and return its span."""
        if phrase.startswith((",", ";", ".")):
            # A fronted time or place that the event lacks leaves its comma with nothing before it.
            if self._starting or (phrase == "," and self.text.endswith(JOINERS)):
                return len(self.text), len(self.text)
            self.text = self.text.removesuffix(",")
        elif phrase and self.text:
            self.text += " "
        if phrase and self._starting:
            phrase, self._starting = phrase[0].upper() + phrase[1:], False
        self.text += phrase
        return len(self.text) - len(phrase), len(self.text)

    def _stop(self) -> None:
        self._put(".")
        self._starting = True
