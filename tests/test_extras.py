"""Optional dependencies are imported only on use, and named when they are missing."""

import importlib
import inspect
import subprocess
import sys

import pytest

import kerneltd as ktd
from streams import kernel_lstd, walks


def test_a_bare_import_reaches_the_modules_and_loads_no_extra():
    script = """if True:
        import sys, kerneltd
        kerneltd.plots.value_function, kerneltd.distributed.fit
        print(*sorted({"matplotlib", "dask", "distributed", "gymnasium"} & set(sys.modules)))"""
    assert subprocess.check_output([sys.executable, "-c", script], text=True).split() == []


@pytest.mark.parametrize("module", [ktd, ktd.plots, ktd.distributed], ids=lambda m: m.__name__)
def test_annotations_can_be_read_at_run_time(module):
    """A name that is imported only for type checkers would raise a NameError here."""
    public = [getattr(module, name) for name in module.__all__]
    classes = filter(inspect.isclass, public)
    methods = [getattr(c, name) for c in classes for name in dir(c) if not name.startswith("_")]
    functions = filter(inspect.isfunction, public + methods)
    ours = [function for function in functions if function.__module__.startswith("kerneltd")]
    assert ours
    for function in ours:
        assert "return" in inspect.get_annotations(function, eval_str=True), function


@pytest.mark.parametrize(
    ("package", "extra", "use"),
    [
        ("matplotlib", "plot", lambda: ktd.plots.value_function(kernel_lstd().fit(walks(9)))),
        ("matplotlib", "plot", lambda: ktd.plots.dictionary_curve(kernel_lstd(), walks(9))),
        ("dask", "dask", lambda: ktd.distributed.fit(kernel_lstd(), [walks(9)])),
        ("dask", "dask", lambda: ktd.distributed.from_frame(None)),
        ("gymnasium", "gym", lambda: importlib.import_module("kerneltd.wrappers")),
    ],
)
def test_a_missing_extra_is_named_with_its_install_command(package, extra, use, monkeypatch):
    monkeypatch.setitem(sys.modules, package, None)
    monkeypatch.delitem(sys.modules, "kerneltd.wrappers", raising=False)
    with pytest.raises(ImportError, match=rf'needs {package}.*pip install "\.\[{extra}\]"'):
        use()
