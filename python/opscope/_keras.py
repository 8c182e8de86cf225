"""A Keras callback that records. Only this module imports Keras."""

from __future__ import annotations

import os
import sys
from pathlib import Path
from typing import Any, Literal

from ._record import Plan, Session

# A program that has imported Keras 2 under its later name uses that.
if "tf_keras" in sys.modules or os.environ.get("TF_USE_LEGACY_KERAS") in ("1", "true", "True"):
    import tf_keras as keras
else:
    import keras


class KerasCallback(keras.callbacks.Callback):  # type: ignore[misc]
    """Records some batches of each `fit`, on any back end. The keywords are `opscope.record`'s."""

    def __init__(
        self,
        path: str | os.PathLike[str],
        *,
        skip: int = 3,
        num_steps: int | Literal["all"] | None = None,
        duration: float | str | None = None,
        details: bool = True,
        run: str | None = None,
        max_size: int = 256,
    ) -> None:
        super().__init__()
        # Else Keras 2 would wait for each batch's metrics, for the whole of training.
        self._supports_tf_logs = True
        self._plan = Plan(path, skip, num_steps, duration, details, run, max_size)
        self._session: Session | None = None

    @property
    def path(self) -> Path | None:
        """The latest `fit`'s run folder, for `opscope.load`."""
        return self._session.settings.folder if self._session else None

    @property
    def summary(self) -> str | None:
        """Which steps the profile holds, and why. None while there is no profile."""
        return self._session.summary if self._session else None

    def on_train_begin(self, logs: Any = None) -> None:
        backend = keras.backend.backend()
        framework = "pytorch" if backend == "torch" else backend
        self._session = Session(self._plan.settings(), framework, "Model.fit")
        self._session.mute_other_markers()

    def on_train_batch_begin(self, batch: int, logs: Any = None) -> None:
        if self._session is not None:
            self._session.begin_step()

    def on_train_batch_end(self, batch: int, logs: Any = None) -> None:
        if self._session is not None:
            self._session.recorder.leave(logs)

    def on_test_begin(self, logs: Any = None) -> None:
        self._pause()

    def on_epoch_end(self, epoch: int, logs: Any = None) -> None:
        self._pause()

    def _pause(self) -> None:
        """What runs between epochs belongs to no step."""
        if self._session is not None:
            self._session.recorder.drop_call()
            self._session.recorder.pause("step")

    def on_train_end(self, logs: Any = None) -> None:
        if self._session is not None:
            self._session.end("finished fitting")
