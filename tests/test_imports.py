import subprocess
import sys

WORKER = """
import importlib, pkgutil, sys
for layer in ("models", "video", "store", "pipeline"):
    package = importlib.import_module(f"dynbg_batch.{layer}")
    for module in pkgutil.walk_packages(package.__path__, f"{package.__name__}."):
        importlib.import_module(module.name)
import dynbg_batch.analysis.activity, dynbg_batch.analysis.series
print(*sys.modules)
"""


def test_what_workers_run_imports_no_plotting_or_notebook_library():
    imported = set(subprocess.run([sys.executable, "-c", WORKER], capture_output=True, text=True).stdout.split())
    assert "dynbg_batch.pipeline.steps" in imported
    assert not imported & {"matplotlib", "IPython", "ipykernel", "nbformat", "dynbg_batch.analysis.report"}
