"""A Dask scheduler and workers on loopback, each in its own process, as an administrator starts them."""

import contextlib
import subprocess

from node.config.settings import Cluster
from tests.support.ports import reserved_port
from tests.support.site import COMMAND, invoke


@contextlib.contextmanager
def running_cluster(folder, workers, wrapper=lambda number: ()):
    settings = Cluster(scheduler=f"tls://127.0.0.1:{reserved_port()}", key=folder / "cluster.pem")
    invoke("cluster", "key", settings.key)
    roles = [((), "scheduler"), *((wrapper(number), "workers") for number in range(workers))]
    with contextlib.ExitStack() as stack, (folder / "cluster.log").open("w") as log:
        started = []
        for before, role in roles:
            command = [*before, *COMMAND, "cluster", role, settings.scheduler, "--cluster-key", settings.key]
            started.append(stack.enter_context(subprocess.Popen(command, stdout=subprocess.PIPE, stderr=log)))
            stack.callback(started[-1].terminate)
        assert all(process.stdout.readline() for process in started), (folder / "cluster.log").read_text()
        yield settings
