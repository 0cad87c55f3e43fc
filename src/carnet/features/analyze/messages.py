"""The JSON between a job and the worker. The job sends the key and an Order, and the worker sends WorkerMessages."""

import socket
from multiprocessing.connection import Connection
from typing import Any

from pydantic import Field

from carnet.base.model import Model
from carnet.base.progress import Progress
from carnet.features.analyze.method import Device, Findings, Precision
from carnet.features.analyze.sources import Source
from carnet.views.plots import Block

READY = "The analysis worker is listening."


class Order(Model):
    source: Source
    device: Device
    dtype: Precision
    method: str | None = None
    """With none, the worker only checks that it could load the model."""
    request: dict[str, Any] = Field(default_factory=dict)
    prepared: dict[str, Any] = Field(default_factory=dict)


class Report(Model):
    """Findings without their arrays, which go beside it as safetensors."""

    title: str
    summary: str
    blocks: list[Block]
    values: dict[str, Any]
    model: str | None
    revision: str | None
    weights_sha256: str | None = None
    device: str | None = None
    dtype: str | None = None
    versions: dict[str, str] = Field(default_factory=dict)


class WorkerMessage(Model):
    progress: Progress | None = None
    error: str | None = None
    report: Report | None = None


def packed(findings: Findings, **known: Any) -> tuple[Report, bytes]:
    import numpy as np
    from safetensors.numpy import save

    fields = {name: value for name, value in vars(findings).items() if name != "arrays"}
    arrays = {name: np.asarray(array, order="C") for name, array in findings.arrays.items()}
    return Report(**fields | known), save(arrays)


def channel(connected: socket.socket) -> Connection:
    """Only its methods for bytes are used: the others pickle."""
    connected.setblocking(True)
    connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return Connection(connected.detach())
