"""Refusing at once what would not fit in memory."""

from pathlib import Path

import psutil

# Where Linux tells a container its limit, under each version of control groups.
_CONTAINER_LIMITS = (Path("/sys/fs/cgroup/memory.max"), Path("/sys/fs/cgroup/memory/memory.limit_in_bytes"))


def check_memory(n_bytes: float, mend: str) -> None:
    """Raise if `n_bytes` is more than the machine has, or than its container allows."""
    stated = [path.read_text().strip() for path in _CONTAINER_LIMITS if path.is_file()]
    memory = min([psutil.virtual_memory().total, *(int(limit) for limit in stated if limit.isdigit())])
    if n_bytes > memory:
        raise MemoryError(f"This needs about {n_bytes / 1e9:,.1f} GB, and the machine has {memory / 1e9:.1f}. {mend}")
