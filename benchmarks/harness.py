"""What the benchmarks share: the data folder, fresh processes, and the table of figures against targets."""

import multiprocessing
import os
import resource
import time
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path


def data(name):
    """The path of a file in the TEXTFX_DATA folder."""
    return Path(os.environ["TEXTFX_DATA"]) / name


def timed(function, *arguments, **settings):
    """The seconds that a call takes, and its result."""
    start = time.perf_counter()
    result = function(*arguments, **settings)
    return time.perf_counter() - start, result


def fresh(function, *arguments, cores=None):
    """Call a module-level function in a new process, which has compiled nothing, on all cores or the first few."""
    allowed = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(allowed)[:cores])
    try:
        with ProcessPoolExecutor(1, multiprocessing.get_context("spawn")) as pool:
            return pool.submit(function, *arguments).result()
    finally:
        os.sched_setaffinity(0, allowed)


def peak_gigabytes():
    """This process's peak resident memory."""
    return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1e6


def show(name, value, least=None, most=None):
    """Print one figure, and whether it meets its target."""
    bounds = [f"{sign} {bound}" for sign, bound in ((">=", least), ("<=", most)) if bound is not None]
    met = (least is None or value >= least) and (most is None or value <= most)
    verdict = f"  target {' and '.join(bounds)}: {'met' if met else 'MISSED'}" if bounds else ""
    print(f"{name:<70} {value:>10.4g}{verdict}", flush=True)
