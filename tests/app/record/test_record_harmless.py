"""A PyTorch program does under `record` what it does without."""

import os
import subprocess
import sys

import pytest
from test_record_live import PROGRAMS, WINDOW, recorded  # noqa: F401

# ruff: noqa: F811

HAZARDS = "torch_hazards.py"


def unrecorded(*arguments):
    environment = {**os.environ, "PYTHONPATH": str(PROGRAMS.parents[3] / "python")}
    command = [sys.executable, PROGRAMS / HAZARDS, *arguments]
    return subprocess.check_output(command, text=True, env=environment)


@pytest.mark.parametrize(
    ("hazard", "steps"),
    [
        ("spans_across_the_window", WINDOW),
        # The step in which the profiler had to pause is left out.
        ("swap_in_training", [3, 4, 6, 7, 8]),
        ("swap_on_a_thread", [3, 4, 6, 7, 8]),
        ("profile_on_a_thread", [6, 7, 8, 9, 10]),
        ("profile_beside_training_on_a_thread", [6, 7, 8, 9, 10]),
    ],
)
def test_the_program_runs_to_its_end_and_is_recorded(recorded, hazard, steps):
    done = recorded.run(HAZARDS, hazard)

    assert done.stdout == "done\n"
    assert "recording stopped" not in done.stderr
    assert recorded.steps() == steps


@pytest.mark.parametrize("hazard", ["swap_after_training_on_a_thread", "profile_during_backward"])
def test_the_program_runs_where_the_profiler_cannot_stop_at_once(recorded, hazard):
    assert recorded.run(HAZARDS, hazard).stdout == "done\n"


def test_a_swap_before_the_window_costs_it_no_shapes(recorded):
    recorded.run(HAZARDS, "swap_before_training")
    assert recorded.steps() == WINDOW
    assert '"Input Dims": [[4, 8]' in recorded.files()[0].read_text()


@pytest.mark.parametrize("hazard", ["swap_in_training", "profile_on_a_thread", "endless_step"])
def test_a_recorded_block_is_as_harmless(recorded, hazard):
    assert unrecorded(hazard, f"--into={recorded.folder}").endswith("done\n")


@pytest.mark.parametrize("skip", [0, 3])
def test_a_recording_ends_at_its_size_and_is_kept(recorded, skip):
    done = recorded.run(HAZARDS, "endless_step", flags=["--max-size=16", f"--skip={skip}"])

    assert "reached the recording's size limit" in done.stderr
    assert int(done.stdout.split()[0]) < 1500
    assert 1000 < recorded.runs_of("aten::tanh") < 300_000


def test_the_programs_own_growth_is_not_taken_for_the_recordings(recorded):
    done = recorded.run(HAZARDS, "growing", flags=["--max-size=16"])

    assert "size limit" not in done.stderr
    assert len(recorded.steps()) == 5


# The capture would end the warm-up, end the window, or come after it.
@pytest.mark.parametrize("eager_steps", [2, 7, 11])
def test_a_graphs_capture_is_left_alone_and_its_replays_are_the_steps(recorded, eager_steps):
    done = recorded.run("torch_graph.py", eager_steps)

    assert "recording stopped" not in done.stderr
    assert "recorded steps 3 to 7 of CUDAGraph.replay" in done.stderr
    assert (recorded.runs_of("aten::sinh"), recorded.runs_of("aten::addmm")) == (5, 0)


def test_dynamo_compiles_the_same_frames(recorded):
    done = recorded.run(HAZARDS, "count_frames")

    assert done.stdout == unrecorded("count_frames")
    assert recorded.steps()


def test_exit_after_waits_for_the_training_that_an_optimizer_promises(recorded):
    done = recorded.run(HAZARDS, "evaluate_first", flags=["--exit-after"])

    assert done.stdout == ""
    assert "recorded steps 3 to 7 of SGD.step" in done.stderr


def test_repeats_are_runs_that_diff_takes_together(recorded, opscope):
    done = recorded.run(HAZARDS, "train", flags=["--repeat=2", "--run=base"])
    assert done.stdout == "done\n" * 2
    assert (
        "already has repeats"
        in recorded.run(HAZARDS, flags=["--repeat=2", "--run=base"], status=2).stderr
    )

    recorded.run(HAZARDS, "train", flags=["--run=new"])
    sides = recorded.folder, recorded.folder, "--before-run=base", "--after-run=new"
    runs = opscope.table("compared_runs", "diff", *sides)
    assert [run["run"] for run in runs] == ["base_repeat2", "base_repeat1", "new"]


def test_a_program_that_fails_is_not_repeated(recorded):
    assert "run 2" not in recorded.run(HAZARDS, "absent", flags=["--repeat=3"], status=1).stderr


def test_recording_twice_under_one_name_keeps_two_runs(recorded, opscope):
    for _ in range(2):
        recorded.run("jax_loop.py", flags=["--run=base"])

    runs = opscope.table("runs", "info", recorded.folder)
    assert [run["files"] for run in runs] == [1, 1]
    assert runs[1]["run"] == "base"


def test_a_large_array_does_not_end_a_jax_recording(recorded):
    grow = "globals().update(kept=jax.numpy.ones(64 << 20).block_until_ready()); time.sleep(0.3)"
    recorded.run("jax_loop.py", 4, grow, flags=["--max-size=8"])
    assert recorded.steps() == WINDOW
