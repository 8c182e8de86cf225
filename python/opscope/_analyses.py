"""A method for each analysis. `make reference` writes this file from their declarations."""

from __future__ import annotations

from abc import ABC, abstractmethod
from collections.abc import Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any, Literal

from ._options import Options, PathLike, yes_or_no
from ._result import Result

if TYPE_CHECKING:
    from typing_extensions import Unpack


class Analyses(ABC):
    @abstractmethod
    def _ask(self, command: str, options: Mapping[str, Any]) -> Result: ...

    def report(
        self,
        *,
        fail_on: Literal["high", "medium", "low"] | None = None,
        html: PathLike | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What should I fix first?

        fail_on: Exit with status 1 if a finding is this severe or worse.
        html: Also write the whole page, timeline included, as one file.
        """
        return self._ask("report", dict(options, fail_on=fail_on, html=html))

    def info(self, **options: Unpack[Options]) -> Result:
        """What runs, files and devices are here?"""
        return self._ask("info", dict(options))

    def model(self, **options: Unpack[Options]) -> Result:
        """Which layers, phases and lines of my code take the time?"""
        return self._ask("model", dict(options))

    def ops(
        self,
        *,
        by: Literal["name", "type", "scope", "shape", "source"] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """Which ops take the time?

        by: What a row stands for.
        """
        return self._ask("ops", dict(options, by=by))

    def kernels(
        self, *, by: Literal["launch", "name"] | None = None, **options: Unpack[Options]
    ) -> Result:
        """Which kernels and copies take the time?

        by: A row for each name, op and launch shape, or for each name.
        """
        return self._ask("kernels", dict(options, by=by))

    def steps(self, **options: Unpack[Options]) -> Result:
        """Where does a step go, and why is the device idle?"""
        return self._ask("steps", dict(options))

    def input(self, **options: Unpack[Options]) -> Result:
        """Is the input pipeline the limit, and which stage?"""
        return self._ask("input", dict(options))

    def collectives(self, **options: Unpack[Options]) -> Result:
        """What does communication cost, and who waits for whom?"""
        return self._ask("collectives", dict(options))

    def whatif(
        self,
        *,
        speedup: float | None = None,
        without: str | Iterable[str] | None = None,
        on_ranks: int | Iterable[int] | None = None,
        network: float | None = None,
        overlap: Literal["recorded", "full"] | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What would the step take if this were faster?

        speedup: How many times as fast what --match names would be: 2 unless told, or inf. Without --match, every kernel.
        without: Remove the time lost to input, compile, eager, communication, copies, sync, launch, stalls, queued, device-copies, stragglers or imbalance.
        on_ranks: Change only these ranks of the job. Without --match, --speedup then means all that they do.
        network: How many times as fast the collectives' transfers would be, as 2 or 0.5.
        overlap: Whether communication would run beside the computation, or as it was recorded.
        """
        return self._ask(
            "whatif",
            dict(
                options,
                speedup=speedup,
                without=without,
                on_ranks=on_ranks,
                network=network,
                overlap=overlap,
            ),
        )

    def roofline(self, **options: Unpack[Options]) -> Result:
        """How far are the ops from the device's limit?"""
        return self._ask("roofline", dict(options))

    def memory(
        self, *, at: str | None = None, allocator: str | None = None, **options: Unpack[Options]
    ) -> Result:
        """What is alive at the peak? Why did it run out?

        at: Show what is alive at this instant, as in 12.5ms or 2s.
        allocator: The allocator to show in detail; by default the fullest.
        """
        return self._ask("memory", dict(options, at=at, allocator=allocator))

    def placement(self, **options: Unpack[Options]) -> Result:
        """Where does each variable and op live?"""
        return self._ask("placement", dict(options))

    def shapes(
        self,
        *,
        sizes: PathLike | None = None,
        columns: int | str | Iterable[int | str] | None = None,
        buckets: int | None = None,
        multiple_of: int | None = None,
        shape_cost: str | None = None,
        step_time: str | None = None,
        run_steps: int | None = None,
        framework: Literal["auto", "tensorflow", "jax", "pytorch"] | None = None,
        exponent: float | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What do autotuning and retracing cost, and how should I pad?

        sizes: Plan padding for these sizes: one sample a line, or CSV.
        columns: Which of its columns hold them, by name or number.
        buckets: Plan this many buckets; by default, the number that costs least.
        multiple_of: Make every bucket's size a multiple of this.
        shape_cost: What one new shape costs, as 2s; by default from the profile.
        step_time: What a step takes, as 80ms; by default from the profile.
        run_steps: How many steps the real run has; 10000 unless told.
        framework: Whose code to print.
        exponent: Work grows as the size to this power: 1, or 2 for attention.
        """
        return self._ask(
            "shapes",
            dict(
                options,
                sizes=sizes,
                columns=columns,
                buckets=buckets,
                multiple_of=multiple_of,
                shape_cost=shape_cost,
                step_time=step_time,
                run_steps=run_steps,
                framework=framework,
                exponent=exponent,
            ),
        )

    def layout(
        self,
        *,
        gpu: str | float | None = None,
        batch: int | None = None,
        inputs: str | Mapping[str, Sequence[int]] | None = None,
        signature: str | None = None,
        fetch: int | str | Iterable[int | str] | None = None,
        fold: bool | None = None,
        rewrite: PathLike | None = None,
        **options: Unpack[Options],
    ) -> Result:
        """What do transposes cost, and which op causes them?

        gpu: Predict for this model or compute capability: T4, A100, 7.5.
        batch: The batch size, where the graph leaves it open; by default 1.
        inputs: The shapes of inputs, such as image=32x224x224x3.
        signature: Which signature of a SavedModel; by default serving_default.
        fetch: Only what these nodes need; by default the whole graph.
        fold: First drop the gradients of broadcasts that do nothing, as TensorFlow does; by default yes.
        rewrite: Write a frozen GraphDef in this GPU's layout, with the fewest bytes transposed.
        """
        return self._ask(
            "layout",
            dict(
                options,
                gpu=gpu,
                batch=batch,
                inputs=inputs,
                signature=signature,
                fetch=fetch,
                fold=yes_or_no(fold),
                rewrite=rewrite,
            ),
        )
