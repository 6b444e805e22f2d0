"""The support layer and its report, which travel with every saved prediction."""

from collections.abc import Mapping
from typing import Any

from toolbox.tools.methods.support import Reason, State
from toolbox.tools.ml.applicability.coverage import Coverage
from toolbox.tools.ml.applicability.new_data import AssessmentOperation
from toolbox.values import Map, Stack, Support, Tally

_LEGEND = {
    "states": {str(int(state)): state.name for state in State},
    "reasons": {str(int(reason)): reason.name for reason in Reason},
}


def make_support(assessing: AssessmentOperation, policy: str, output: str | None) -> Support:
    """Make a prediction's support. `output` says whether a model of classes gives scores or probabilities."""

    def report(coverage: Coverage) -> dict[str, Any]:
        return {**_make_heading(policy, output), **_collect_evidence(assessing, coverage)}

    return Support(
        assessing.map("support"), [assessing.describe_rule], policy == "mask", assessing.tally(report)
    )


def make_support_per_class(
    states: Map | Stack, assessing: Mapping[str, AssessmentOperation], policy: str, output: str | None
) -> Support:
    def report(parts: list[list[Any]]) -> dict[str, Any]:
        by_class = zip(assessing.items(), zip(*parts, strict=True), strict=True)
        classes = {name: _collect_evidence(each, Coverage(counts)) for (name, each), counts in by_class}
        return {**_make_heading(policy, output), "classes": classes}

    maps = [each.map("support") for each in assessing.values()]
    tally = Tally(maps, lambda block: [each.count(block) for each in assessing.values()], report)
    return Support(states, [each.describe_rule for each in assessing.values()], policy == "mask", tally)


def _make_heading(policy: str, output: str | None) -> dict[str, Any]:
    return {"policy": policy, **({"output": output} if output else {}), "legend": _LEGEND}


def _collect_evidence(assessing: AssessmentOperation, coverage: Coverage) -> dict[str, Any]:
    return {**assessing.describe_rule(), "coverage": coverage.as_json()}
