"""Running compiled work: a bounded cache of compiled steps, and a thread per core."""

import contextvars
import os
import threading
import warnings
from collections.abc import Callable, Iterable
from concurrent.futures import FIRST_EXCEPTION, ThreadPoolExecutor, wait
from contextlib import AbstractContextManager, ContextDecorator, ExitStack
from functools import cache, lru_cache, partial, wraps
from typing import Any

import jax
import numpy as np
import numpyro
from threadpoolctl import ThreadpoolController

_SHAPES_KEPT = 8
# NumPyro keeps its handlers on one global stack, so only one thread may trace at a time.
_TRACING = threading.RLock()
_thread_pools = cache(ThreadpoolController)
_stop: contextvars.ContextVar[tuple[threading.Event, ...]] = contextvars.ContextVar("stop", default=())


class _Shared(ContextDecorator):
    """A process-wide context that the first thread to need it enters, and the last one leaves."""

    def __init__(self, context: Callable[[], AbstractContextManager[object]]) -> None:
        self.context, self.lock, self.stack, self.n_inside = context, threading.Lock(), ExitStack(), 0

    def __enter__(self) -> None:
        with self.lock:
            if not self.n_inside:
                self.stack.enter_context(self.context())
            self.n_inside += 1

    def __exit__(self, *_: object) -> None:
        with self.lock:
            self.n_inside -= 1
            if not self.n_inside:
                self.stack.close()


keeping_filters = _Shared(warnings.catch_warnings)
"""Decorates a fit. Libraries change the warning filters briefly, and in threads each may restore another's change."""
_one_blas_thread = _Shared(lambda: _thread_pools().limit(limits=1, user_api="blas"))


def compiled(function: Callable[..., Any], donated: tuple[int, ...] = ()) -> Callable[..., Any]:
    """`jax.jit` with static keyword arguments, which keeps the code for its last few shapes only.

    Plain `jit` keeps every shape it has seen, so memory would grow in a loop of refits. Threads that need the same
    code at once wait for one compilation. The result comes back in NumPy arrays, since any further operation on a JAX
    array would compile too. It is always float32, whatever the user's JAX settings.

    The arguments at the positions `donated` give up their memory to the result, which then stays in JAX arrays.
    """
    lookup = threading.Lock()

    @lru_cache(maxsize=_SHAPES_KEPT)
    def slot(*signature: Any) -> tuple[threading.Lock, list[Any]]:
        return threading.Lock(), []

    def prepare(*arguments: Any, **static: Any) -> Any:
        leaves, structure = jax.tree.flatten(arguments)
        shapes: Any = tuple((np.shape(leaf), getattr(leaf, "dtype", type(leaf))) for leaf in leaves)
        with lookup:
            building, code = slot(structure, shapes, tuple(static.items()))
        with building:
            if not code:
                # Validation would reject long simplexes in float32, and the inputs are checked already.
                with _TRACING, numpyro.validation_enabled(False):
                    lowered = jax.jit(partial(function, **static), donate_argnums=donated).lower(*arguments)
                code.append(lowered.compile())
        return code[0]

    @wraps(function)
    def run(*arguments: Any, **static: Any) -> Any:
        _end_if_stopped()
        with jax.enable_x64(False):
            result = prepare(*arguments, **static)(*arguments)
            return jax.block_until_ready(result) if donated else jax.device_get(result)

    return run


def _end_if_stopped() -> None:
    if any(event.is_set() for event in _stop.get()):
        raise KeyboardInterrupt


def key_from(rng: np.random.Generator) -> np.ndarray:
    """The data of a JAX random key. `jax.random.key` and `split` would each compile."""
    return rng.integers(2**32, size=2, dtype=np.uint32)


def n_cores() -> int:
    """The cores that this process may use."""
    return os.process_cpu_count() or 1


def in_parallel[Item, Result](function: Callable[[Item], Result], items: Iterable[Item]) -> list[Result]:
    """`map` with a thread per core. Compiled code releases the GIL, so no global JAX setting is needed.

    Ctrl-C or an error returns at once, and the other threads end at their next compiled call.
    """
    stop = threading.Event()
    events = (*_stop.get(), stop)

    def work(item: Item) -> Result:
        _stop.set(events)
        _end_if_stopped()
        return function(item)

    items = list(items)
    with ExitStack() as cleanup:
        # Threads that each start BLAS threads spend most of their time waiting. The limit ends with this call.
        if len(items) > 1:
            cleanup.enter_context(_one_blas_thread)
        pool = ThreadPoolExecutor(n_cores())
        cleanup.callback(pool.shutdown, wait=False, cancel_futures=True)
        cleanup.callback(stop.set)
        futures = [pool.submit(work, item) for item in items]
        pending = set(futures)
        while pending:
            done, pending = wait(pending, timeout=0.2, return_when=FIRST_EXCEPTION)
            for future in done:
                future.result()
        return [future.result() for future in futures]
