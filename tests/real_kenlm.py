import pytest


def real_kenlm():
    """The package, or a skip. Without it, `import kenlm` finds the tests' folder of that name."""
    if not hasattr(module := pytest.importorskip("kenlm"), "Model"):
        pytest.skip("needs the kenlm package", allow_module_level=True)
    return module
