"""The support layer and its report, which travel with every saved prediction."""

from typing import Any

from toolbox.tools.ml.coverage import Coverage
from toolbox.tools.methods.support import Reason, State
from toolbox.tools.ml.new_data import Assessing
from toolbox.values import Support

_LEGEND = {
    "states": {str(int(state)): state.name for state in State},
    "reasons": {str(int(reason)): reason.name for reason in Reason},
}


def companion(assessing: Assessing, policy: str) -> Support:
    """The report holds no training record, because plot locations can be confidential."""

    def report(coverage: Coverage) -> dict[str, Any]:
        rule = assessing.rule().description()
        return {"policy": policy, **rule, "legend": _LEGEND, "coverage": coverage.as_json()}

    return Support(assessing.map("support"), assessing.tally(report))
