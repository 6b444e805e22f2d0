"""Brings the header of an older model file up to today's format, one version at a time."""

from typing import Any

FORMAT = 2


def migrate_header(header: dict[str, Any]) -> dict[str, Any]:
    while header["format"] < FORMAT:
        header = _STEPS[header["format"]](header) | {"format": header["format"] + 1}
    return header


def _migrate_from_1(header: dict[str, Any]) -> dict[str, Any]:
    """Format 2 always says whether an imported estimator weighs classes. All else in it is optional."""
    members = []
    for member in header["members"]:
        settings = dict(member["settings"])
        if "estimator" in settings:  # The first files have only its printed form.
            settings.setdefault("weighs_classes", "class_weight=" in settings["estimator"])
        members.append(member | {"settings": settings})
    return header | {"members": members}


_STEPS = {1: _migrate_from_1}
