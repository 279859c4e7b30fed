"""The batch twins: scikit-learn estimators that share no solver code with the online learners."""

from streamlearn.batch.gp import GaussianProcess, KernelRidge, PriorGP
from streamlearn.batch.svr import SVR, PriorSVR

__all__ = ["SVR", "GaussianProcess", "KernelRidge", "PriorGP", "PriorSVR"]
