"""Several processes of one job on this machine, which talk only over 127.0.0.1."""

import os
import socket
import subprocess
import sys
from contextlib import ExitStack, contextmanager

PATIENCE_S = 900
ON_LOOPBACK = {
    "GLOO_SOCKET_IFNAME": "lo0" if sys.platform == "darwin" else "lo",
    "CUDA_VISIBLE_DEVICES": "",
    "OMP_NUM_THREADS": "1",
}


def _free_port():
    with socket.create_server(("127.0.0.1", 0)) as server:
        return str(server.getsockname()[1])


@contextmanager
def _started(jobs):
    with ExitStack() as stack:
        processes = []
        for arguments, variables in jobs:
            command = [sys.executable, *map(str, arguments)]
            environment = os.environ | ON_LOOPBACK | variables
            processes.append(subprocess.Popen(command, env=environment, stdout=subprocess.PIPE))
            stack.enter_context(processes[-1])
            stack.callback(processes[-1].terminate)
        yield processes


def ranks(*arguments):
    """Two Python processes with the variables that torchrun sets."""
    shared = {"WORLD_SIZE": "2", "LOCAL_WORLD_SIZE": "2"}
    shared |= {"MASTER_ADDR": "127.0.0.1", "MASTER_PORT": _free_port()}
    return _started((arguments, shared | {"RANK": r, "LOCAL_RANK": r}) for r in "01")


def torchrun_nodes(*arguments, caches):
    """One real torchrun for each cache folder, with one signloom process."""
    launch = ["-m", "torch.distributed.run", f"--nnodes={len(caches)}", "--nproc-per-node=1"]
    launch += ["--master-addr=127.0.0.1", "--local-addr=127.0.0.1", f"--master-port={_free_port()}"]
    return _started(
        ([*launch, f"--node-rank={node}", "-m", "signloom", *arguments], {"SIGNLOOM_CACHE": str(c)})
        for node, c in enumerate(caches)
    )


def outputs(job):
    """What each process printed, once all have succeeded."""
    with job as processes:
        printed = [process.communicate(timeout=PATIENCE_S)[0].decode() for process in processes]
    assert [process.returncode for process in processes] == [0] * len(processes)
    return printed
