"""Online predictors of 64-bit words, and the weighted ensemble that votes their bits.

Importing this package does not import numpy, so names can be checked before a short program runs.
The rest is in `predictors.protocol`, `.ensemble`, `.evaluation`, `.conformance` and `.estimator`.
"""

from predictors.registry import DEFAULT, KNOWN, PUBLISHED, PredictorError, Spec, by_name, resolve

__all__ = ["DEFAULT", "KNOWN", "PUBLISHED", "PredictorError", "Spec", "by_name", "resolve"]
