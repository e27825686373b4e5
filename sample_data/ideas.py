"""Three ideas to screen. A feature is a function that gives each token a value."""


def asked(passage, question):
    """The word is in the question, and is no stop word."""
    words = zip(passage.stems, passage.is_stop, strict=True)
    return [stem in question.stems and not stop for stem, stop in words]


def has_digit(text):
    """The word holds a digit."""
    return [any(map(str.isdigit, word)) for word in text.words]


def length(text):
    """The word's length, in tens of letters."""
    return [len(word) / 10 for word in text.words]
