"""How the routes send their results to the page."""

import re
from typing import Any

from fastapi import Response
from pydantic_core import PydanticSerializationError, to_json

_HALF_CHARACTERS = re.compile("[\ud800-\udfff]")


def make_response(content: Any, status: int = 200) -> Response:
    try:
        body = to_json(content, inf_nan_mode="null")
    except PydanticSerializationError:
        body = to_json(mend_text(content), inf_nan_mode="null")
    return Response(body, status, media_type="application/json")


def mend_text(content: Any) -> Any:
    """Replaces what UTF-8 cannot hold, such as half an emoji or a file name in another encoding."""
    if isinstance(content, dict):
        return {mend_text(key): mend_text(item) for key, item in content.items()}
    if isinstance(content, list | tuple):
        return [mend_text(item) for item in content]
    return _HALF_CHARACTERS.sub("\ufffd", content) if isinstance(content, str) else content
