"""The one seam for scale: a task is mapped over parts, on threads or on Apache Spark.

A task is a module-level function with serialisable arguments. It is safe to repeat, writes its rows
under its part's name, and returns only a summary that does not grow with them.
"""

from rxlens.engine.mapping import Engine, Threads, map_where_held, run_step, stream_step

__all__ = ["Engine", "Threads", "map_where_held", "run_step", "stream_step"]
