"""Dividing one fit's documents among JAX devices, in one process or in those that `jax.distributed` joins.

Every process runs the same fit on the same input. Only the passes over the documents are divided.
"""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any

import jax
import numpy as np
from jax.experimental import multihost_utils
from jax.flatten_util import ravel_pytree
from jax.sharding import Mesh, NamedSharding, PartitionSpec

from textfx.aliases import PyTree

_AXIS = "documents"


@jax.tree_util.register_dataclass
@dataclass(frozen=True)
class Shards:
    """Trees of equal shapes, one on each device."""

    stacked: PyTree
    mesh: Mesh = field(metadata={"static": True})


type Device = Any
"""A JAX device, or None for the default one."""


@dataclass(frozen=True)
class Team:
    """The devices that share a fit. With none, the fit runs on the default device and nothing is exchanged."""

    devices: tuple[Device, ...] = ()

    @classmethod
    def of(cls, shard: bool) -> "Team":
        return cls(tuple(jax.devices()) if shard and jax.device_count() > 1 else ())

    @property
    def size(self) -> int:
        return len(self.devices) or 1

    @property
    def own(self) -> list[int]:
        """The positions of this process's devices."""
        return [at for at, device in enumerate(self.devices) if device.process_index == jax.process_index()] or [0]

    @property
    def leads(self) -> bool:
        return self.own[0] == 0

    def gathered(self, tree: PyTree) -> PyTree:
        """Every process's arrays, along a new first axis. All processes must call it at the same point."""
        if len(self.own) == self.size:
            return jax.tree.map(lambda leaf: np.asarray(leaf)[None], tree)
        return multihost_utils.process_allgather(tree)

    def agreed(self, tree: PyTree) -> PyTree:
        """The first process's arrays, since processors may round differently."""
        return jax.tree.map(lambda leaf: leaf[0], self.gathered(tree))

    def place(self, pieces: Sequence[Any]) -> PyTree:
        """One tree for each of `own`, as an argument for `on_shards`."""
        if not self.devices:
            return jax.device_put(pieces[0])
        mesh = Mesh(np.array(self.devices), (_AXIS,))

        def stacked(*leaves: Any) -> jax.Array:
            parts = [
                jax.device_put(np.asarray(leaf)[None], self.devices[at])
                for leaf, at in zip(leaves, self.own, strict=True)
            ]
            shape = (self.size, *parts[0].shape[1:])
            return jax.make_array_from_single_device_arrays(shape, NamedSharding(mesh, PartitionSpec(_AXIS)), parts)

        return Shards(jax.tree.map(stacked, *pieces), mesh)


def on_shards(function: Callable[[Any, Callable[[Any], Any]], Any], data: PyTree) -> Any:
    """Inside `jit`: `function(piece, mean)` on every device, where `mean` averages a tree over the devices.

    The result must be the same on all of them. Data that are not `Shards` are the only piece.
    """
    if not isinstance(data, Shards):
        return function(data, lambda tree: tree)

    def mean(tree: PyTree) -> PyTree:
        vector, unravel = ravel_pytree(tree)  # One exchange, since each costs a round trip.
        return unravel(jax.lax.pmean(vector, _AXIS))

    def on_one(stacked: PyTree) -> PyTree:
        return function(jax.tree.map(lambda leaf: leaf[0], stacked), mean)

    specs: dict[str, Any] = {"in_specs": PartitionSpec(_AXIS), "out_specs": PartitionSpec()}
    return jax.shard_map(on_one, mesh=data.mesh, check_vma=False, **specs)(data.stacked)
