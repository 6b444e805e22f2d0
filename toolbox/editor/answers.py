"""How the routes send their results to the page."""

from typing import Any

from fastapi import Response
from pydantic_core import to_json


def answer(content: Any) -> Response:
    return Response(to_json(content, inf_nan_mode="null"), media_type="application/json")
