"""All that the measurements ask of a GPU, so that the tests can stand in for one."""

import ctypes
import gc
from collections.abc import Callable, Iterator
from functools import cached_property
from itertools import pairwise
from math import ceil
from statistics import median

import torch

from common import cusparse, energy
from common.report import CALLS_PER_REPLAY
from common.workloads import Csr

Run = Callable[[], torch.Tensor]

REPLAYS = 9
# Replays longer than this hardly vary, and three are enough.
LONG_REPLAY_MS, LONG_REPLAYS = 8, 3
# While energy is measured, a replay hides its launch, and a batch of them the wait that follows it.
ENERGY_REPLAY_MS, ENERGY_BATCH_MS = 0.5, 15
# While it captures, torch can't free its cached blocks to make room.
ROOM_TO_CAPTURE = 16 * 2**30


def _median_ms(enqueue: Callable[[], object], times: int) -> float:
    """The first of the `times + 1` calls only warms the cache."""
    events = [torch.cuda.Event(enable_timing=True) for _ in range(times + 1)]
    for event in events:
        enqueue()
        event.record()
    torch.cuda.synchronize()
    return float(median(a.elapsed_time(b) for a, b in pairwise(events)))


class Gpu:
    device = "cuda"

    def __init__(self) -> None:
        if not torch.cuda.is_available():
            raise SystemExit("measuring needs a CUDA GPU; --render-only doesn't")
        self.name = torch.cuda.get_device_name()
        self._stream = torch.cuda.Stream()
        self._first: torch.cuda.CUDAGraph | None = None

    def copy_bytes_per_ms(self) -> float:
        """Counts what is read and what is written."""
        source = torch.rand(2**28, device=self.device)
        target = torch.empty_like(source)
        return 2 * source.nbytes / _median_ms(lambda: target.copy_(source), REPLAYS)

    def baselines(
        self, graph: Csr, values: torch.Tensor, x: torch.Tensor
    ) -> Iterator[tuple[str, Run]]:
        return cusparse.variants(graph, values, x)

    def sddmm_baselines(
        self, graph: Csr, a: torch.Tensor, b: torch.Tensor
    ) -> Iterator[tuple[str, Run]]:
        return cusparse.sddmm_variants(graph, a, b)

    def time(self, run: Run, poison: float = torch.nan) -> tuple[float, Run]:
        """Milliseconds a call, and a function that poisons the timed output and replays."""
        run()
        replay, y = self._capture(run)
        ms = _median_ms(replay.replay, LONG_REPLAYS)
        if ms < LONG_REPLAY_MS:
            ms = _median_ms(replay.replay, REPLAYS)

        def rerun() -> torch.Tensor:
            y.fill_(poison)
            replay.replay()
            return y

        return ms / CALLS_PER_REPLAY, rerun

    def time_eagerly(self, step: Callable[[], object]) -> float:
        """Milliseconds a call, with any time that the GPU waits for Python."""
        return _median_ms(step, LONG_REPLAYS)

    def energy(self, run: Run, ms: float) -> tuple[float, float]:
        """The whole board's joules for a call that takes about `ms`, and its watts."""
        counter = self._energy_counter
        run()
        calls = ceil(ENERGY_REPLAY_MS / ms)
        replays = ceil(ENERGY_BATCH_MS / (calls * ms))
        replay, _ = self._capture(run, calls)

        def run_batch() -> None:
            for _ in range(replays):
                replay.replay()
            torch.cuda.synchronize()

        joules, watts = energy.measure(counter, run_batch)
        return joules / (calls * replays), watts

    @cached_property
    def _energy_counter(self) -> Callable[[], float]:
        import pynvml  # Only this section needs it.

        pynvml.nvmlInit()
        # NVML numbers GPUs in its own order, and ignores CUDA_VISIBLE_DEVICES.
        uuid = torch.cuda.get_device_properties(torch.cuda.current_device()).uuid
        device = pynvml.nvmlDeviceGetHandleByUUID(f"GPU-{uuid}")
        return lambda: float(pynvml.nvmlDeviceGetTotalEnergyConsumption(device)) / 1000

    def count_launches(self, run: Run) -> int:
        """The nodes of a CUDA graph that captures one call, cuBLASLt's included."""
        replay, _ = self._capture(run, calls=1, keep_graph=True)
        graph, count = ctypes.c_void_p(replay.raw_cuda_graph()), ctypes.c_size_t()
        if status := ctypes.CDLL("libcuda.so.1").cuGraphGetNodes(graph, None, ctypes.byref(count)):
            raise RuntimeError(f"cuGraphGetNodes returned status {status}")
        return count.value

    def _capture(
        self, run: Run, calls: int = CALLS_PER_REPLAY, keep_graph: bool = False
    ) -> tuple[torch.cuda.CUDAGraph, torch.Tensor]:
        """As torch.cuda.graph does, but in one reused pool, with no collection or emptied cache."""
        torch.cuda.synchronize()
        if torch.cuda.mem_get_info()[0] < ROOM_TO_CAPTURE:
            torch.cuda.empty_cache()
        replay = torch.cuda.CUDAGraph(keep_graph=True) if keep_graph else torch.cuda.CUDAGraph()
        with torch.cuda.stream(self._stream):
            replay.capture_begin(pool=None if self._first is None else self._first.pool())
            try:
                for _ in range(calls):
                    y = run()
            finally:
                replay.capture_end()
        if self._first is None:
            self._first = replay  # A pool lives as long as some graph that uses it.
        return replay, y

    def synchronize(self) -> None:
        """Raises if an earlier fault has left the GPU unusable to this process."""
        torch.cuda.synchronize()

    def free_memory(self) -> None:
        self._first = None
        gc.collect()
        torch.cuda.empty_cache()

    def peak_bytes(self, action: Callable[[], object]) -> int:
        before = torch.cuda.memory_allocated()
        torch.cuda.reset_peak_memory_stats()
        action()
        return torch.cuda.max_memory_allocated() - before
