"""Alternates two measurements, and prints their medians, spread and ratio."""

import os
import statistics
import subprocess
import time


def alternate(ours, theirs, runs, pause=0):
    """Calls each `runs` times, and gives the two lists of what they returned."""
    samples = ([], [])
    os.sync()
    for _ in range(runs):
        for measure, taken in zip((ours, theirs), samples):
            time.sleep(pause)
            taken.append(measure())
    return samples


def print_pair(title, ours, theirs, unit="ms"):
    columns = []
    for samples in (ours, theirs):
        low, median, high = statistics.quantiles(samples, method="inclusive")
        columns.append(f"{median:7.2f} {unit} ({low:.2f} to {high:.2f})")
    ratio = statistics.median(ours) / statistics.median(theirs)
    print(f"{title:48} {columns[0]}  beside {columns[1]}  {ratio:.2f}×", flush=True)


def milliseconds(command, environment):
    """From start to exit. What the command prints on stdout is dropped."""
    words = [str(word) for word in command]
    quiet = [(os.POSIX_SPAWN_OPEN, 1, os.devnull, os.O_WRONLY, 0)]
    start = time.perf_counter_ns()
    _, status = os.waitpid(os.posix_spawn(words[0], words, environment, file_actions=quiet), 0)
    elapsed = time.perf_counter_ns() - start
    assert status == 0, f"{words} ended with {status}"
    return elapsed / 1e6


def first_output_and_exit(command, environment):
    """The milliseconds until the command has printed an empty line, and until it has ended."""
    start = time.perf_counter()
    with subprocess.Popen(command, env=environment, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE) as process:
        assert process.stdout.readline() in (b"\n", b"\r\n")
        started = time.perf_counter()
        process.wait()
    assert process.returncode == 0
    return (started - start) * 1000, (time.perf_counter() - start) * 1000
