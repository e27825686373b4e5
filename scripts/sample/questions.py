"""Asking about the events of a passage."""

from dataclasses import dataclass, replace

from sample import words as lists
from sample.events import BE, BECOME, BORN, Event
from sample.inventory import Adjunct, Entity, Verb
from sample.passages import Passage, Span, active

ROLE_WEIGHTS = {"S": 1.25, "T": 1.0, "P": 1.25, "O": 0.3}


@dataclass(frozen=True)
class Question:
    text: str
    answer: Span | None


def answerable(passage: Passage, number: int) -> list[Question]:
    """Up to `number` questions, each on a different slot, and none with two right answers."""
    rng = passage.draw.rng
    slots = [slot for slot in passage.spans if _can_ask(passage, *slot)]
    slots.sort(key=lambda slot: rng.expovariate(ROLE_WEIGHTS[slot[1]]))
    questions = []
    for event, role in slots[:number]:
        start, end = passage.spans[event, role]
        year = event.time.year if role == "T" and event.time and rng.random() < 0.2 else ""
        if year:
            start = end - len(year)
        text = _word(passage, _paraphrase(passage, event), role, by_year=bool(year))
        questions.append(Question(text, (start, end)))
    return questions


def unanswerable(passage: Passage) -> Question:
    """A question on a time or a place that is never given, or on an event that is never told."""
    draw, topic = passage.draw, passage.topic
    event = draw.rng.choice(passage.events)
    given = {role for _, role in passage.spans}
    missing = [role for role in "TP" if role not in given]
    if missing and event.verb not in (BE, BECOME) and draw.chance(0.7):
        return Question(_word(passage, event, draw.rng.choice(missing)), None)
    while True:
        verb, thing = draw.verb(lists.words(topic.verbs)), draw.thing(topic)
        is_new = all(verb.base != told.verb.base for told in passage.events)
        if is_new and thing.short.split()[-1].lower() not in passage.text.lower():
            break
    known = event.subject and event.subject.is_person and draw.chance(0.3)
    subject = event.subject if known else draw.person(topic)
    untold = Event(subject, verb, thing, None, None)
    if draw.chance(0.15) and passage.tense == "past":
        untold = Event(None, BORN, draw.person(topic), None, None)
    return Question(
        _word(passage, untold, draw.rng.choice("SSTP" if untold.subject else "TP")), None
    )


def _can_ask(passage: Passage, event: Event, role: str) -> bool:
    if role in "TP":
        return True
    if role == "O" and event.subject and not event.is_action:
        return False
    entity, other = (event.subject, event.object) if role == "S" else (event.object, event.subject)
    if not other and not (entity and entity.is_person):
        return False
    return not any(
        told is not event
        and told.verb.base == event.verb.base
        and (told.object if role == "S" else told.subject) == other
        for told in passage.events
    )


def _paraphrase(passage: Passage, event: Event) -> Event:
    """Sometimes swap the verb for a synonym, where the object alone picks the event out."""
    synonym = lists.SYNONYMS.get(event.verb.base)
    alone = sum(told.object == event.object for told in passage.events) == 1
    if synonym and alone and event.is_action and passage.draw.chance(0.4):
        return replace(event, verb=Verb.parse(synonym))
    return event


def _word(passage: Passage, event: Event, role: str, by_year: bool = False) -> str:
    draw, tense, verb = passage.draw, passage.tense, event.verb
    pick = draw.rng.choice
    do = {"past": "did", "present": "does", "future": "will"}[tense]
    be, _, be_rest = active(BE, tense).partition(" ")
    done = f"{be_rest} {verb.participle}"

    def name(entity: Entity | None) -> str:
        if entity is None:
            return ""
        is_clear = entity.is_person or passage.text.lower().count(entity.short.split()[-1]) <= 1
        return entity.short if is_clear and draw.chance(0.35) else entity.definite

    def hint(adjunct: Adjunct | None, chance: float) -> str:
        return f"{adjunct.preposition} {adjunct.text}" if adjunct and draw.chance(chance) else ""

    subject, object_ = name(event.subject), name(event.object)
    bare = not (subject and object_)
    if role in "SO":
        extra = hint(event.place, 0.8 if bare else 0.1)
        extra += " " + hint(event.time, 1.0 if bare and not extra else 0.1)
    else:
        extra = hint(event.place if role == "T" else event.time, 0.8 if verb.leads_to else 0.1)

    if role == "S":
        text = f"who {active(verb, tense)} {object_} {extra}"
        if event.is_action and draw.chance(0.1):
            text = pick([f"by whom {be} {object_} {done}", f"who {be} {object_} {done} by"])
    elif role == "O":
        wh = "who" if event.object and event.object.is_person else "what"
        text = (
            f"{wh} {do} {subject} {verb.base} {extra}" if subject else f"{wh} {be} {done} {extra}"
        )
    else:
        wh = "when" if role == "T" else "where"
        if by_year:
            wh = pick(["in what year", "in which year", "what year", "in what year"])
        if not subject or (event.is_action and draw.chance(0.45)):
            by = f"by {subject}" if subject and draw.chance(0.1) else ""
            text = f"{wh} {be} {object_} {done} {by} {extra}"
        else:
            stranded = verb.leads_to if role == "P" and draw.chance(0.3) else ""
            text = f"{wh} {do} {subject} {verb.base} {object_} {stranded} {extra}"
    text = " ".join(text.split())
    # People do not always type the capital or the question mark.
    return text + pick(["", "?"]) if draw.chance(0.03) else f"{text[0].upper()}{text[1:]}?"
