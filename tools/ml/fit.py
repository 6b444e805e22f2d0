from toolbox.registry import tool
from toolbox.tools.ml.models.cross_fitting import fit_model
from toolbox.tools.ml.models.fit_arguments import Fit, Fitted, foresee_fit, outputs_of
from toolbox.tools.ml.models.model import SingleModel


@tool(
    "ml.fit",
    Fit,
    foresee=foresee_fit,
    keywords=[
        "classification",
        "regression",
        "train",
        "random forest",
        "boosting",
        "gam",
        "maxent",
        "poisson",
    ],
)
def fit(args: Fit, *, model: SingleModel | None = None) -> Fitted:
    """Fit a forest, gradient boosting or an additive model to a table or to maps.

    A record with a missing or infinite predictor or target is left out, and counted.

    Example:
        >>> import pandas as pd
        >>> from toolbox.tools import cv, ml
        >>> plots = pd.DataFrame({"height": range(60), "carbon": [h / 2 for h in range(60)]})
        >>> fitted = ml.fit(table=plots, column="carbon", columns=["height"], cv=cv.random(k=3))
        >>> fitted.model.names
        ('height',)
        >>> len(fitted.heldout)
        60
    """
    model = model or fit_model(args.make_learner(), args.training(), args.cv, args.sampling())
    return Fitted(**outputs_of(model))
