"""The docs' code runs, and prints what the docs say."""

import json
import os
import re
import shutil
import subprocess
import sys

import pytest
import torch

import commoncause as cc
from commoncause.core.installation import ROOT
from optional import need_module
from pages import LEAST, blocks, text_of

NUMBER = r"-?\d+\.\d+"


def execute(page):
    names = {}
    exec(compile("\n".join(blocks(page)), page, "exec"), names)
    return names


def test_the_central_finding(capsys, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    execute("tutorial.md")
    printed, (shown,) = capsys.readouterr().out, blocks("tutorial.md", "text")
    assert re.sub(NUMBER, "", printed).split() == re.sub(NUMBER, "", shown).split()
    found, expected = ([float(x) for x in re.findall(NUMBER, text)] for text in (printed, shown))
    assert found == pytest.approx(expected, abs=0.011)  # the last digit may round either way


@pytest.mark.slow
def test_the_api_page(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    execute("api.md")
    assert (tmp_path / "fig05.pdf").read_bytes().startswith(b"%PDF")


@pytest.mark.slow
@pytest.mark.xdist_group("lens")
def test_the_transformer_lens_page():
    need_module("transformer_lens")
    names = execute("transformer-lens.md")
    for name in ("logits", "by_hand"):
        torch.testing.assert_close(
            names[name], names["model"](names["tokens"]), atol=1e-4, rtol=1e-4
        )


@pytest.mark.slow
def test_adding_an_analysis_and_its_figure(tmp_path):
    for name in ("Snakefile", "config.yaml"):
        shutil.copy(ROOT / name, tmp_path)
    for name in ("envs", "profiles", "rules", "scripts", "studies"):
        shutil.copytree(ROOT / name, tmp_path / name)
    files = re.findall(r"^`(scripts/\S+)`$", text_of("extending.md"), re.MULTILINE)
    for name, code in zip(files, blocks("extending.md"), strict=True):
        with (tmp_path / name).open("a", encoding="utf-8") as file:
            file.write(code)
    (tmp_path / "least.json").write_text(json.dumps(LEAST))

    def python(*arguments):
        environment = os.environ | {"PYTHONPATH": str(tmp_path / "scripts")}
        command = [sys.executable, *arguments]
        return subprocess.check_output(command, cwd=tmp_path, env=environment, text=True)

    (command,) = blocks("extending.md", "sh")
    python("-m", "snakemake", "--cores", "1", *command.split()[1:], "least.json")
    assert (tmp_path / "results/smoke/figures/fig12.png").read_bytes().startswith(b"\x89PNG")
    numbers = cc.load_dataset(tmp_path / "results/smoke/analysis/fig12_selected.nc")
    assert numbers["relative"].sizes == {"model": 1, "context": 3, "slot": 3}
    caption = python(
        "-c",
        "import glob, commoncause as cc; from commoncause.figures.fig12 import caption; "
        "runs = glob.glob('results/models/*/*.nc'); "
        "print(caption(cc.summarise('fig12', runs, probe={'sequences': 20})))",
    )
    held_out = numbers["mean"].sel(role="held-out", slot=2, bound="value").item()
    assert pytest.approx(held_out, rel=0.01) in map(float, re.findall(NUMBER, caption))
