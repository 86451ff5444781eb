"""Spark's parent of Python workers, with the slow imports done once and not after every failure."""

from importlib import import_module

from pyspark.daemon import manager

if __name__ == "__main__":
    for name in "pandas", "pyarrow", "river.proba", "scipy.stats":
        import_module(name)
    manager()
