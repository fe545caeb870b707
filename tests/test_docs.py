"""The code in the README and the manual runs, and the manual leaves no public name out."""

import re
import runpy
import sys
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import matplotlib.pyplot as plt
import pytest
from sklearn.feature_extraction.text import HashingVectorizer

import debiasglm as dg
from debiasglm.moments import FAMILIES

ROOT = Path(__file__).resolve().parents[1]
EXAMPLE = re.compile(r"^```py(?:thon)?\n(.*?)^```$", re.DOTALL | re.MULTILINE)
TEXTS = {page: page.read_text(encoding="utf-8") for page in sorted((ROOT / "docs").glob("*.md"))}


class Encoder:
    """Takes the place of a pretrained one, which would need PyTorch and a download."""

    def __init__(self, name):
        self.encode = lambda texts: HashingVectorizer(n_features=384).transform(texts).toarray()


def test_the_readme_shows_the_script_that_its_command_runs(capsys):
    script = ROOT / "vignettes" / "quick_start.py"
    assert EXAMPLE.findall((ROOT / "README.md").read_text(encoding="utf-8")) == [script.read_text(encoding="utf-8")]
    res = runpy.run_path(str(script))["res"]
    low, high = map(float, re.search(r"^negation .* (\S+) +(\S+)$", capsys.readouterr().out, re.MULTILINE).groups())
    assert round(res.compare().loc["negation", "LLM-only"], 1) == -1.0 < low < -0.6 < high  # what the README says


@pytest.mark.filterwarnings("error::debiasglm.errors.DebiasWarning")
@pytest.mark.parametrize("page", [page for page in TEXTS if EXAMPLE.search(TEXTS[page])], ids=lambda page: page.name)
def test_the_examples_run_without_this_packages_warnings(page, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setitem(sys.modules, "sentence_transformers", SimpleNamespace(SentenceTransformer=Encoder))
    plt.switch_backend("Agg")
    names = {"__name__": "__main__"}
    with patch.dict(FAMILIES):  # an example adds one
        for example in EXAMPLE.finditer(TEXTS[page]):
            padding = "\n" * TEXTS[page].count("\n", 0, example.start(1))  # so that a traceback has the page's lines
            exec(compile(padding + example[1], page, "exec"), names)
    plt.close("all")


def test_the_reference_has_every_public_name():
    public = {*dg.__all__, *(f"datasets.{name}" for name in dg.datasets.__all__)} - {"datasets"}
    assert set(re.findall(r"^::: debiasglm\.(\S+)", TEXTS[ROOT / "docs" / "api.md"], re.MULTILINE)) == public
