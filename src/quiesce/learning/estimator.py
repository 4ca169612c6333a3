"""The Boltzmann machine as scikit-learn's regressor, classifier and imputer."""

from collections.abc import Callable, Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from quiesce._support import extras
from quiesce.engines import Engine
from quiesce.golden.rotor.network import Floats
from quiesce.kinds import CoreSpec
from quiesce.learning.plan import EPOCHS, TrainingOptions, plan
from quiesce.learning.recipes import CLASSES
from quiesce.learning.rows import WeightedRows
from quiesce.learning.signals import refuse_times
from quiesce.learning.training import Training, learn, learn_table, train

extras.require("sklearn", "a Rotor estimator")

from sklearn import base  # noqa: E402
from sklearn.utils.multiclass import check_classification_targets  # noqa: E402
from sklearn.utils.validation import check_is_fitted, check_random_state, validate_data  # noqa: E402


def _unmasked(values: Any) -> Any:
    """scikit-learn would read the values behind a mask. They become NaN."""
    refuse_times(values)
    if not np.ma.is_masked(values):
        return values
    return values.astype(float if values.dtype.kind in "biuf" else object).filled(np.nan)


def _learn_classes(x: Any, members: Any, sample_weight: Any, **choices: Any) -> Training:
    rows = WeightedRows.of(np.hstack([x, members], dtype=float), sample_weight)
    return train(plan(rows, x.shape[1], CLASSES, options := TrainingOptions(**choices)), options)


@dataclass(repr=False, eq=False)
class _Rotor(base.BaseEstimator):
    """After a fit, even one that Ctrl-C ended, each estimator has these.

    Attributes:
        machine_: The trained `quiesce.Machine`, which can be saved.
        loss_curve_: The error at each epoch.
        n_iter_: The epochs that ran.
    """

    hidden: int | None = None
    _: KW_ONLY
    engine: Engine = "fixed"
    core: CoreSpec | None = None
    random_state: Any = 0

    def _learn(self, run: Callable[..., Training], *tables: ArrayLike, weights: Any) -> Self:
        options = self.get_params(deep=False)
        seed = options.pop("random_state")
        if not isinstance(seed, int | np.integer):
            seed = check_random_state(seed).randint(2**31)

        def keep(training: Training) -> None:
            self.machine_, self.loss_curve_ = training.machine, training.curve
            self.n_iter_ = len(training.curve)

        keep(run(*tables, sample_weight=weights, seed=int(seed), watch=keep, **options))
        return self

    def _rows(self, X: ArrayLike, **checks: Any) -> Any:
        check_is_fitted(self, "machine_")
        return validate_data(self, _unmasked(X), reset=False, **checks)


@dataclass(repr=False, eq=False, kw_only=True)
class RotorRegressor(base.MultiOutputMixin, base.RegressorMixin, _Rotor):
    """A continuous Boltzmann machine for regression, with any number of inputs and outputs.

    The parameters are those of `quiesce.learn`, whose `seed` is `random_state` here. Columns are
    scaled automatically.
    """

    dim: int | None = None
    epochs: int = EPOCHS
    holdout: float | None = None
    recipe: str = "fast"

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from X, of the shape (rows, inputs), and y, (rows,) or (rows, outputs)."""
        X, targets = validate_data(
            self, _unmasked(X), _unmasked(y), multi_output=True, y_numeric=True
        )
        self._output_shape = targets.shape[1:]
        return self._learn(learn, X, targets, weights=sample_weight)

    def predict(self, X: ArrayLike) -> Floats:
        """The outputs for each row of X, shaped as y was in `fit`."""
        inputs = self._rows(X)
        return self.machine_.recall(inputs, self.engine, self.core).reshape(-1, *self._output_shape)


@dataclass(repr=False, eq=False, kw_only=True)
class RotorClassifier(base.ClassifierMixin, _Rotor):
    """A continuous Boltzmann machine with an output for each class. Labels may be text.

    The parameters are those of `quiesce.learn_table`, whose `seed` is `random_state` here. Columns
    are scaled automatically.
    """

    recurrent: bool = False
    epochs: int | None = None

    def fit(self, X: ArrayLike, y: ArrayLike, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from X, of the shape (rows, inputs), and a label for each row."""
        X, labels = validate_data(self, _unmasked(X), _unmasked(y))
        check_classification_targets(labels)
        self.classes_, codes = np.unique(labels, return_inverse=True)
        count = len(self.classes_)
        marked = np.arange(count == 2, count)  # two classes need one output
        return self._learn(_learn_classes, X, codes[:, None] == marked, weights=sample_weight)

    def decision_function(self, X: ArrayLike) -> Floats:
        """Each output's field, in units of its stiffness; with two classes, only the second's."""
        inputs = self._rows(X)
        fields = self.machine_.recall(inputs, self.engine, self.core)
        return fields[:, 0] if len(self.classes_) == 2 else fields

    def predict_proba(self, X: ArrayLike) -> Floats:
        """Each class's probability. An output's lean is twice that, less one."""
        fields = self.decision_function(X)
        fields = np.column_stack([-fields, fields]) if fields.ndim == 1 else fields
        chances = np.sin(np.arctan2(1, -fields) / 2) ** 2  # (1 + lean)/2, with no cancellation
        chances = np.maximum(chances, np.finfo(float).tiny)
        return np.asarray(chances / chances.sum(axis=1, keepdims=True))

    def predict(self, X: ArrayLike) -> NDArray[Any]:
        """The likeliest label for each row."""
        likeliest = self.predict_proba(X).argmax(axis=1)
        return np.asarray(self.classes_[likeliest])


@dataclass(repr=False, eq=False, kw_only=True)
class RotorImputer(base.OneToOneFeatureMixin, base.TransformerMixin, _Rotor):
    """One continuous Boltzmann machine that fills any missing cells of a table: NaN, or masked.

    The parameters are those of `quiesce.learn_table`, whose `seed` is `random_state` here. Columns
    are scaled automatically, and the table that it learns from may have missing cells too.
    """

    angles: Sequence[int] = ()
    exact: bool | None = None
    recurrent: bool = False
    epochs: int | None = None

    def __sklearn_tags__(self) -> Any:
        tags = super().__sklearn_tags__()
        tags.input_tags.allow_nan = True
        return tags

    def fit(self, X: ArrayLike, y: Any = None, sample_weight: ArrayLike | None = None) -> Self:
        """Learn from X, of the shape (rows, columns). y is ignored."""
        table = validate_data(self, _unmasked(X), ensure_all_finite="allow-nan")
        return self._learn(learn_table, table, weights=sample_weight)

    def transform(self, X: ArrayLike) -> Floats:
        """A copy of X with its missing cells filled."""
        table = self._rows(X, ensure_all_finite="allow-nan")
        return self.machine_.fill(table, self.engine, self.core)
