"""A device that computes on the CPU, but is as strict as a GPU about where tensors are.

torch's dispatcher sends it every operator. It refuses operands from two devices, and torch refuses
`.numpy()` on it. Importing this changes torch for good, so only a process of its own does.
"""

from functools import partial

import torch
from torch.utils._pytree import tree_leaves, tree_map
from torch.utils.backend_registration import _setup_privateuseone_for_python_backend

_setup_privateuseone_for_python_backend("pretend")
DEVICE = torch.device("pretend", 0)
aten = torch.ops.aten
# As on a GPU, these take indices from the CPU.
INDEXING = (aten.index, aten.index_put, aten.index_put_, aten._index_put_impl_)


class Remote(torch.Tensor):
    __torch_function__ = torch._C._disabled_torch_function_impl

    def __new__(cls, values):
        tensor = torch.Tensor._make_wrapper_subclass(
            cls,
            values.shape,
            values.stride(),
            values.storage_offset(),
            dtype=values.dtype,
            device=DEVICE,
        )
        tensor.local = values
        return tensor

    def tolist(self):
        return self.cpu().tolist()

    def numpy(self, *, force=False):
        if not force:
            raise TypeError("This tensor is not on the CPU.")
        return self.detach().cpu().numpy()

    @classmethod
    def __torch_dispatch__(cls, operator, types, args, kwargs=None):
        return run(operator, *args, **kwargs or {})


def run(operator, *args, **kwargs):
    packet, target = operator.overloadpacket, kwargs.get("device")
    operands = tree_leaves(args[:1] if packet in INDEXING else (args, kwargs))
    strays = [t for t in operands if torch.is_tensor(t) and t.is_cpu and t.ndim]
    if strays and packet not in (aten.copy_, aten._to_copy):
        raise RuntimeError(f"{operator} has operands on the CPU and on {DEVICE}.")
    if any(isinstance(t, Remote) and t.dtype == torch.float64 for t in operands):
        raise TypeError(f"{operator} gets float64, which Apple's GPUs lack.")
    given = {id(t.local): t for t in tree_leaves((args, kwargs)) if isinstance(t, Remote)}
    args, kwargs = tree_map(lambda t: t.local if isinstance(t, Remote) else t, (args, kwargs))
    result = operator(*args, **kwargs | ({"device": "cpu"} if target else {}))
    if (target and target.type == "cpu") or (packet is aten.copy_ and id(result) not in given):
        return result

    def remote(t):
        return t if not torch.is_tensor(t) else given[id(t)] if id(t) in given else Remote(t)

    return tree_map(remote, result)


def copy_from(source, target, non_blocking=False):
    return run(aten.copy_.default, target, source)


# These make a tensor on the device from none, so no `Remote` is there to be asked.
factories = torch.library.Library("aten", "IMPL")
factories.impl("_copy_from", copy_from, "PrivateUse1")
for factory in (aten.empty.memory_format, aten.empty_strided.default):
    factories.impl(factory, partial(run, factory), "PrivateUse1")
