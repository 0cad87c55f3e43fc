"""A Dask cluster on loopback, as a program of its own: it lives until its input closes.

Started from the caller's process, Dask's workers would import the caller's script again.
"""

import logging
import pickle
import sys

LOOPBACK = "127.0.0.1"


def main(workers: int) -> None:
    import dask
    from distributed import LocalCluster

    # Dask always opens an HTTP port, even with no dashboard, so that is left with nothing to serve.
    dask.config.set({"distributed.scheduler.http.routes": [], "distributed.worker.http.routes": []})
    with LocalCluster(  # type: ignore[no-untyped-call]
        n_workers=workers,
        threads_per_worker=1,
        host=LOOPBACK,  # Given none, Dask finds its own address by way of a public DNS server's.
        security=True,  # Keys for this cluster alone, or any user of the machine could run code in it.
        dashboard_address=None,
        scheduler_kwargs={"dashboard": False, "dashboard_address": f"{LOOPBACK}:0"},
        memory_limit=None,
        silence_logs=logging.CRITICAL,
    ) as cluster:
        pickle.dump((cluster.scheduler_address, cluster.security), sys.stdout.buffer)
        sys.stdout.flush()
        sys.stdin.read()


if __name__ == "__main__":
    main(int(sys.argv[1]))
