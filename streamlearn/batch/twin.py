"""What the batch twins share: scikit-learn's checks of their input."""

from collections.abc import Sequence
from typing import Any, Self

import numpy as np
from sklearn.base import BaseEstimator, RegressorMixin
from sklearn.utils.validation import check_is_fitted, column_or_1d, validate_data

from streamlearn.errors import InputError
from streamlearn.shell import features
from streamlearn.solvers.lanes import Floats
from streamlearn.solvers.table import W


class Twin(RegressorMixin, BaseEstimator):
    """A regressor that is fitted to a table of samples, a user's or an online learner's."""

    def _check_features(self, names: Sequence[str]) -> None:
        """Raise `InputError` if the settings do not fit these features."""
        raise NotImplementedError

    def _solve(self, names: Sequence[str], table: Floats, kept: np.ndarray) -> None:
        """Fit the table. `kept` says which of the user's rows it has."""
        raise NotImplementedError

    def _fit(self, X: Any, y: Any, sample_weight: Any, prior: Any) -> Self:
        if prior is None:
            X, y = validate_data(self, X, y, dtype=float, y_numeric=True)
        else:
            X, y = validate_data(self, X, dtype=float), None if y is None else column_or_1d(y)
        table = features.table(features.matrix(X)[1], y, prior, sample_weight)
        if not table[:, W].any():
            raise InputError("every sample's weight is zero", "w")
        names = [*getattr(self, "feature_names_in_", map(str, range(X.shape[1])))]
        self._check_features(names)
        return self._fit_table(names, table)

    def _fit_table(self, names: Sequence[str], table: Floats) -> Self:
        kept = table[:, W] > 0
        self._solve(names, table[kept], kept)
        self.n_features_in_ = len(names)
        if list(names) != [str(j) for j in range(len(names))]:
            self.feature_names_in_ = np.array(names, object)
        return self

    def _queries(self, X: Any) -> Floats:
        check_is_fitted(self)
        if not self.n_features_in_:
            return np.zeros((len(X), 0))
        names = list(getattr(self, "feature_names_in_", ()))
        if names and set(getattr(X, "columns", ())) == set(names):
            X = X[names]
        return validate_data(self, X, dtype=float, reset=False)
