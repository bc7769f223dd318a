import subprocess
import sys


def loaded_after(code):
    script = f"import sys, textfx as tfx\n{code}\nprint(*sys.modules)"
    return set(
        subprocess.run([sys.executable, "-c", script], capture_output=True, text=True, check=True).stdout.split()
    )


def test_importing_loads_nothing_heavy():
    assert loaded_after("").isdisjoint({"numpy", "pandas", "jax"})


def test_effects_need_no_jax():
    modules = loaded_after("tfx.paper_table(tfx.estimate_effects([0, 1] * 20, list(range(40))))")
    assert "pandas" in modules and "jax" not in modules
