import json
import os
import runpy
import socket
import subprocess
import sys
from pathlib import Path

import pytest

import textfx as tfx

WORKER = Path(__file__).with_name("worker.py")


@pytest.fixture(scope="session")
def data():
    return runpy.run_path(WORKER)["DATA"]


@pytest.fixture(scope="session")
def texts():
    names = runpy.run_path(WORKER)
    return names["TEXTS"], names["DESIGN"]


@pytest.fixture
def run(tmp_path):
    """Run a worker for each job at once, joined on loopback if several. Returns their models, or else their errors."""

    def run_jobs(*jobs, n_devices=1):
        with socket.socket() as probe:
            probe.bind(("127.0.0.1", 0))
            address = f"127.0.0.1:{probe.getsockname()[1]}"
        join = {"coordinator_address": address, "coordinator_bind_address": address, "num_processes": len(jobs)}
        if len(jobs) > 1:
            jobs = [job | {"join": join | {"process_id": number}} for number, job in enumerate(jobs)]
        outputs = [tmp_path / f"model{number}.tfx" for number in range(len(jobs))]
        environment = os.environ | {"JAX_NUM_CPU_DEVICES": str(n_devices), "JAX_PLATFORMS": "cpu"}
        workers = [
            subprocess.Popen([sys.executable, WORKER, output, json.dumps(job)], env=environment, stderr=subprocess.PIPE)
            for output, job in zip(outputs, jobs, strict=True)
        ]
        try:
            errors = [worker.communicate(timeout=300)[1].decode() for worker in workers]
        finally:
            for worker in workers:
                worker.kill()
        return [
            f"exit {worker.returncode}: {error}" if worker.returncode else tfx.load(output)
            for worker, output, error in zip(workers, outputs, errors, strict=True)
        ]

    return run_jobs
