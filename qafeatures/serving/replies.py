"""What the server says: output lines, as `qafeatures ask --lines` prints them."""

import json
from collections.abc import Mapping
from typing import Any

from starlette.responses import Response


def reply(
    line: Mapping[str, Any], status: int = 200, headers: Mapping[str, str] | None = None
) -> Response:
    return Response(json.dumps(line) + "\n", status, headers, "application/json")


def refusal(status: int, cause: str, headers: Mapping[str, str] | None = None) -> Response:
    """An error line for a request whose id was never read."""
    return reply({"id": None, "error": cause}, status, headers)
