"""Real engines on loopback, for the tests and the benchmarks."""

import os
import shutil
import sys
from contextlib import contextmanager

import pytest


@contextmanager
def dask_client():
    from distributed import Client, LocalCluster

    options = {"n_workers": 2, "threads_per_worker": 1, "processes": True}
    with (
        LocalCluster(host="127.0.0.1", dashboard_address=None, **options) as cluster,
        Client(cluster) as client,
    ):
        yield client


@contextmanager
def spark_session(master="local[2]", **settings):
    if not (shutil.which("java") or os.getenv("JAVA_HOME")):
        pytest.skip("Spark needs Java 17, and there is no java on the path")
    from pyspark.sql import SparkSession

    settings = {
        "spark.driver.host": "127.0.0.1",
        "spark.driver.bindAddress": "127.0.0.1",
        "spark.ui.enabled": "false",
        "spark.ui.showConsoleProgress": "false",
        "spark.sql.shuffle.partitions": "2",
        "spark.sql.session.timeZone": "UTC",
        **settings,
    }
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("SPARK_LOCAL_IP", "127.0.0.1")
        patch.setenv("PYSPARK_PYTHON", sys.executable)
        with SparkSession.builder.master(master).config(map=settings).getOrCreate() as spark:
            yield spark
