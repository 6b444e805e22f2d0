"""Refuses a fit that this machine cannot hold."""

from toolbox.base.memory import find_memory_limit
from toolbox.errors import ToolboxError

# The least that a fit was measured to need: copies of each value, and each record's place, target and weight.
_BYTES_PER_VALUE, _BYTES_PER_RECORD = 24, 100


def refuse_too_large(records: int, predictors: int, tree_bytes: float = 0) -> None:
    needed = records * (predictors * _BYTES_PER_VALUE + _BYTES_PER_RECORD) + tree_bytes
    if needed > 2**28 and needed > (limit := find_memory_limit()):
        fitting = float(f"{records * limit / needed / 4:.1g}")
        others = ", or use fewer or smaller trees" if tree_bytes else ""
        raise ToolboxError(
            f"a fit on {records:,} records needs {needed / 1e9:,.1f} GB of memory or more, and there are "
            f"{limit / 1e9:,.1f} GB. Draw some with the setting sample, such as "
            f"{min(fitting, 100_000):.0f}{others}."
        )
