"""What every stored model is made of. Scores run from 0 to 100."""

from collections import Counter
from collections.abc import Sequence
from typing import Annotated

from pydantic import BaseModel, ConfigDict, Field

#: Each format has only added keys, with defaults that mean what the earlier ones did.
FORMAT_VERSION = 3

Score = Annotated[float, Field(ge=0, le=100)]
Minutes = Annotated[float, Field(ge=0, allow_inf_nan=False)]
Hash = Annotated[str, Field(pattern="^[0-9a-f]{64}$")]
#: One character for each question, which is far shorter than a JSON list.
Flags = Annotated[str, Field(pattern="^[01]*$")]


class Stored(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid")


def require_distinct(kind: str, values: Sequence[object]) -> None:
    for value, count in Counter(values).items():
        if count > 1:
            raise ValueError(f"the {kind} {value!r} is listed {count} times")


def require_same_length(*columns: Sequence[object]) -> None:
    if len(set(map(len, columns))) > 1:
        raise ValueError("the columns differ in length")
