"""Timing, and the rows of the table."""

import re
import subprocess
import sys
import tempfile
import time
from contextlib import suppress
from pathlib import Path

import numpy as np

SE3FLOW = [sys.executable, "-c", "from se3flow_ros.cli.main import main; raise SystemExit(main())"]


def peak_memory(process="self"):
    """Megabytes."""
    return int(re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{process}/status").read_text())[1]) / 1024


def row(name, seconds, megabytes):
    median, high = 1000 * np.percentile(seconds, [50, 95])
    digits = 1 if median < 100 else 0
    cells = name, len(seconds), f"{median:.{digits}f}", f"{high:.{digits}f}", f"{megabytes:.0f}"
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)
    return median


def note(text):
    print(f"| *{text}* |", flush=True)


def ratio(name, slow, fast):
    note(f"{name}: {slow / fast:.1f} times as fast")


def timed(job):
    """Seconds, until the device has finished too."""
    start = time.perf_counter()
    job()
    if (torch := sys.modules.get("torch")) and torch.cuda.is_initialized():
        torch.cuda.synchronize()
    return time.perf_counter() - start


def clock(name, jobs, warm=True):
    """A row for these calls. The first is made once before, unless not `warm`."""
    jobs = list(jobs)
    if warm:
        jobs[0]()
    Path("/proc/self/clear_refs").write_text("5")
    return row(name, [timed(job) for job in jobs], peak_memory())


def command(name, arguments, runs, code=0):
    """A row for a whole program."""
    seconds, peak = [], 0.0
    for _ in range(runs):
        with tempfile.TemporaryFile() as errors:
            start = time.perf_counter()
            process = subprocess.Popen(map(str, arguments), stdout=errors, stderr=errors)
            # The kernel's own figure for a child includes what its parent held.
            while process.poll() is None:
                with suppress(OSError, TypeError):
                    peak = max(peak, peak_memory(process.pid))
                time.sleep(0.002)
            seconds.append(time.perf_counter() - start)
            errors.seek(0)
            assert process.returncode == code, errors.read().decode()
    return row(name, seconds, peak)
