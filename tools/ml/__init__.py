"""Fit models, predict with them, and map where the predictions are supported."""

from toolbox.tools.ml.aoa import aoa
from toolbox.tools.ml.fit import fit
from toolbox.tools.ml.predict import predict

__all__ = ["aoa", "fit", "predict"]
