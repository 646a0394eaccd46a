import shutil
import subprocess

import pandas as pd
import pytest


@pytest.fixture
def cluster(spawn, free_port, tmp_path):
    """A scheduler and two workers on loopback."""
    from distributed import Client

    address, quiet = f"tcp://127.0.0.1:{free_port}", {"stderr": subprocess.DEVNULL, "cwd": tmp_path}
    local = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    spawn("dask", "scheduler", "--port", free_port, *local, **quiet)
    workers = [
        spawn("dask", "worker", address, "--nthreads", 1, "--no-nanny", *local, **quiet)
        for _ in range(2)
    ]
    with Client(address, timeout=60, set_as_default=False) as client:
        client.wait_for_workers(2, timeout=60)
    return address, workers


def test_a_cluster_gives_the_local_results_even_when_a_worker_dies(
    cluster, tiny, spawn, wait_for, tmp_path, lunglab_cli
):
    address, workers = cluster
    places = [
        "--out",
        tmp_path / "out",
        "--work",
        tmp_path / "work",
        "--only",
        "02",
        "--only",
        "07",
    ]
    run = spawn("lunglab", "run", "tiny", "--scheduler", address, *places, stderr=subprocess.PIPE)
    wait_for(lambda: list(tmp_path.glob("work/store/unfinished/*.pt")))
    wait_for(lambda: next((worker for worker in workers if worker.children()), None)).kill()
    errors = run.communicate(timeout=400)[1]
    assert run.returncode == 0, errors
    local, remote = (pd.read_csv(out / "results.csv") for out in (tiny.out, tmp_path / "out"))
    both = remote.merge(local, on=list(local)[:5], how="left")
    assert set(both.experiment) == {"segmentation", "outline"}
    assert list(both.value_x) == pytest.approx(list(both.value_y), abs=0.001)

    films = shutil.copytree(
        next(tiny.work.glob("phantoms/*/phantom_test/images")), tmp_path / "films"
    )
    lunglab_cli("segment", films, "--model", tiny.work, "--out", tmp_path / "here")
    assert (
        lunglab_cli(
            "segment",
            films,
            "--model",
            tiny.work,
            "--out",
            tmp_path / "there",
            "--scheduler",
            address,
        ).status
        == 0
    )
    assert (tmp_path / "there/results.csv").read_text() == (
        tmp_path / "here/results.csv"
    ).read_text()
