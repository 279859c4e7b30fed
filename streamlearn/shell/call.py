"""One atomic change to some learners."""

from operator import methodcaller
from typing import TYPE_CHECKING, Any, Self

if TYPE_CHECKING:
    from streamlearn.shell.base import Learner

# Under `filter` and `map` these run no Python code, so Ctrl-C cannot leave a lock behind.
_ACQUIRE, _RELEASE = methodcaller("acquire"), methodcaller("release")


class Call:
    """Whatever is raised inside, every learner that has joined holds what it held."""

    __slots__ = ("_first", "_learners", "_locks")

    def __init__(self, first: Learner | None = None) -> None:
        self._first = first
        self._learners: list[Learner] = []
        self._locks: list[Any] = []

    def __enter__(self) -> Self:
        try:
            if self._first is not None:
                self.join(self._first)
        except BaseException:
            self.__exit__(BaseException)
            raise
        return self

    def join(self, learner: Learner) -> None:
        self._locks += filter(_ACQUIRE, [learner._lock])
        learner._store.begin()
        learner._held.begin()
        self._learners.append(learner)

    def __exit__(self, failure: type[BaseException] | None, *_: Any) -> None:
        try:
            if failure:
                for learner in self._learners:
                    learner._held.revert()
                    learner._revert()
        finally:
            [*map(_RELEASE, self._locks)]
