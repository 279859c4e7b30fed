"""Applying events to learners, as one atomic call."""

from collections.abc import Callable, Iterable
from typing import TYPE_CHECKING

from streamlearn import checks
from streamlearn.errors import InputError
from streamlearn.events import Add, Event, Label, OnError, Predict, Remove, Reply
from streamlearn.shell.call import Call
from streamlearn.shell.features import named
from streamlearn.shell.held import Waiting

if TYPE_CHECKING:
    from streamlearn.shell.base import Learner


def _predict(learner: Learner, event: Predict) -> Reply:
    id = None if event.id is None else checks.identifier(event.id)
    if event.hold and id is None:
        raise InputError("a prediction that is held needs an id for its label", "id")
    prior = learner._check_prior(event.prior)
    (prediction, probabilities), n_samples = learner._answer(event.x, prior), learner.n_samples
    if event.hold and id is not None:
        learner._held.put(Waiting(id, named(event.x), prior))
    if not n_samples:
        return Reply(id, event.model, None, 0, "the model holds no samples")
    return Reply(id, event.model, prediction, n_samples, None, probabilities)


def _label(learner: Learner, event: Label) -> bool:
    learner._target(event.y, 0.0)
    waiting = learner._held.get(checks.identifier(event.id))
    if waiting:
        learner._add(waiting.x, event.y, waiting.prior, event.w, waiting.id)
        learner._held.remove(waiting.id)
    return waiting is not None


def apply(
    events: Iterable[Event],
    learner_named: Callable[[str], Learner],
    on_error: OnError | None,
) -> tuple[list[Reply], int]:
    """Return the replies and the number of unknown ids.

    An event is checked before it changes anything, so a bad one can be skipped. A solver hears of
    the changes only when a prediction needs it, and at the end.
    """
    replies: list[Reply] = []
    unknown = 0
    learners: dict[str, Learner] = {}
    with Call() as call:
        for position, event in enumerate(events):
            try:
                if not (isinstance(event, Event) and isinstance(event.model, str)):
                    raise InputError(f"not an Add, Remove, Predict or Label event: {event!r:.80}")
                learner = learners.get(event.model)
                if learner is None:
                    learner = learners[event.model] = learner_named(event.model)
                    call.join(learner)
                if isinstance(event, Add):
                    learner._add(event.x, event.y, event.prior, event.w, event.id)
                elif isinstance(event, Predict):
                    replies.append(_predict(learner, event))
                elif isinstance(event, Remove):
                    unknown += not learner._remove(event.id)
                else:
                    unknown += not _label(learner, event)
            except InputError as error:
                if on_error is None:
                    raise InputError(f"event {position}: {error}", error.field) from None
                on_error(position, error)
        for learner in learners.values():
            learner._solver()
    return replies, unknown
