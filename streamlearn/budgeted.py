"""One-pass kernel learners, which keep at most a budget of centres."""

from collections.abc import Sequence

import numpy as np

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.kernels import RBF, Columns, Kernel, check_compiled
from streamlearn.shell.base import MAX_HELD, MAX_MEMORY
from streamlearn.shell.one_pass import OnePass, OnePassClassifier, OnePassRegressor
from streamlearn.solvers.budget import Centres
from streamlearn.solvers.lanes import Floats


class _Budgeted(OnePass):
    kernel: Kernel | None
    budget: int

    def _kernel(self) -> Kernel:
        return RBF() if self.kernel is None else check_compiled(self.kernel, "kernel")

    def _check_features(self, names: Sequence[str]) -> None:
        self._kernel().check_features(names, self.sparse)

    def _centres(self, names: Sequence[str], rate: float, scores: int, *arrays: Floats) -> Centres:
        kernel, budget = self._kernel(), checks.count(self.budget, "budget")
        if 8 * budget * (len(names) + scores + 3) > MAX_MEMORY:
            raise InputError(f"a budget of {budget:,} would take over 4 GB; lower it", "budget")
        unknown = np.full(len(names), np.nan)
        form = kernel.form(Columns(names, unknown, unknown))
        return Centres(form, rate, budget, scores, *arrays)


class KernelLMS(_Budgeted, OnePassRegressor):
    """Kernel least mean squares: each sample becomes a centre that corrects part of its error.

    It predicts the running mean of y plus the centres' sum. It keeps no ids and cannot forget.
    `sparse` and `max_held` are as in `SVR`.

    Parameters
    ----------
    kernel
        `RBF()` by default. Automatic length scales follow the features' running spread.
    rate
        The share of the error that is corrected. Times a sample's weight, it stops at 1.
    budget
        Past this many centres, the new one or an old one is merged into the one most like it.

    References
    ----------
    Liu, Pokharel and Príncipe (2008). The kernel least-mean-square algorithm. IEEE Transactions on
    Signal Processing.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        rate: float = 0.5,
        budget: int = 500,
        *,
        sparse: bool = False,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.rate, self.budget = kernel, rate, budget
        self.sparse, self.max_held = sparse, max_held
        super().__init__()

    def _new_solver(self, names: Sequence[str], classes: int, *arrays: Floats) -> Centres:
        return self._centres(names, checks.positive(self.rate, "rate"), 1, *arrays)


class KernelPerceptron(_Budgeted, OnePassClassifier):
    """The kernel perceptron: a sample becomes a centre unless its class already leads there.

    The centre counts for its class and against the strongest rival. The arguments are those of
    `KernelLMS`.
    """

    def __init__(
        self,
        kernel: Kernel | None = None,
        budget: int = 500,
        *,
        sparse: bool = False,
        max_held: int = MAX_HELD,
    ) -> None:
        self.kernel, self.budget, self.sparse, self.max_held = kernel, budget, sparse, max_held
        super().__init__()

    def _new_solver(self, names: Sequence[str], classes: int, *arrays: Floats) -> Centres:
        return self._centres(names, 0.0, max(classes, 2), *arrays)
