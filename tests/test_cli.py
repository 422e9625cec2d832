"""What `commoncause run` hands to Snakemake. test_wheel.py runs the installed command."""

import pytest

from commoncause.core import installation
from commoncause.workflow.cli import located

PAPER, SMOKE = (str(installation.ROOT / "studies" / f"{name}.yaml") for name in ("paper", "smoke"))
SLURM = str(installation.ROOT / "profiles" / "slurm")


@pytest.fixture(autouse=True)
def empty_folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("XDG_CONFIG_HOME", str(tmp_path / "config"))


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("--configfile paper studies/smoke.yaml -n", ["--configfile", PAPER, SMOKE, "-n"]),
        ("--configfile=paper fig05", [f"--configfile={PAPER}", "fig05"]),
        ("--configfile paper -- smoke", ["--configfile", PAPER, "--", "smoke"]),
        ("--profile slurm slurm", ["--profile", SLURM, "slurm"]),
        ("--profile=profiles/slurm/", [f"--profile={SLURM}"]),
        ("paper --config study=paper --profile x", None),
    ],
)
def test_shipped_names_become_paths(given, expected):
    assert located(given.split()) == (expected or given.split())


def test_the_users_own_files_come_first(tmp_path):
    for name in ("paper.yaml", "slurm/config.yaml"):
        (tmp_path / name).parent.mkdir(exist_ok=True)
        (tmp_path / name).write_text("{}")
    given = ["--configfile", "paper.yaml", "--profile", "slurm"]
    assert located(given) == given


def test_an_unknown_study_lists_the_shipped_ones():
    with pytest.raises(SystemExit, match=r"no study 'fig05'.*paper.*targets go before"):
        located(["--configfile", "paper", "fig05"])
