"""Readings from this machine's NVIDIA GPUs, summed over all of them."""

import contextlib
import ctypes
import sys
import threading
from collections.abc import Iterator
from typing import Any

_SAMPLE_S = 0.1
_DRIVER = "nvml.dll" if sys.platform == "win32" else "libnvidia-ml.so.1"


class Gpus:
    def __init__(self, nvml: Any) -> None:
        self._nvml = nvml
        self._devices = [nvml.nvmlDeviceGetHandleByIndex(index) for index in range(nvml.nvmlDeviceGetCount())]
        self.name = ", ".join(self._name(device) for device in self._devices)
        self.vram_bytes = self._memory("total")
        self._peak = 0

    def energy_j(self) -> float | None:
        """Since the driver was loaded. Cards older than Volta do not count it."""
        with contextlib.suppress(self._nvml.NVMLError):
            return float(sum(map(self._nvml.nvmlDeviceGetTotalEnergyConsumption, self._devices))) / 1000
        return None

    def vram_in_use(self) -> int | None:
        return self._memory("used")

    def take_peak(self) -> int | None:
        """The most memory in use since the last call."""
        self._sample()
        peak, self._peak = self._peak, 0
        return peak or None

    @contextlib.contextmanager
    def watched(self) -> Iterator[None]:
        done = threading.Event()

        def watch() -> None:
            while not done.wait(_SAMPLE_S):
                self._sample()

        threading.Thread(target=watch, daemon=True).start()
        try:
            yield
        finally:
            done.set()

    def _name(self, device: object) -> str:
        try:
            return str(self._nvml.nvmlDeviceGetName(device))
        except UnicodeDecodeError:  # Driver 555 on WSL2 gives bytes that are not text.
            return "NVIDIA GPU"

    def _sample(self) -> None:
        self._peak = max(self._peak, self.vram_in_use() or 0)

    def _memory(self, field: str) -> int | None:
        with contextlib.suppress(self._nvml.NVMLError):
            return sum(int(getattr(self._nvml.nvmlDeviceGetMemoryInfo(device), field)) for device in self._devices)
        return None


def find_gpus() -> Gpus | None:
    try:
        ctypes.CDLL(_DRIVER)  # Spares machines without the driver a slow import.
    except OSError:
        return None
    import pynvml

    try:
        pynvml.nvmlInit()
        return Gpus(pynvml) if pynvml.nvmlDeviceGetCount() else None
    except pynvml.NVMLError:
        return None
