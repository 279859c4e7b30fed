"""The batch twins: scikit-learn estimators that share no solver code with the online learners."""

from streamlearn.batch.svr import SVR, PriorSVR

__all__ = ["SVR", "PriorSVR"]
