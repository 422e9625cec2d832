"""Files describe themselves, give back what was written, and are refused once damaged."""

import errno
import json
import os
import random
import shutil
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import replace

import netCDF4
import numpy as np
import pytest
import xarray as xr

import commoncause as cc
import small_studies
from commoncause.config.reading import resolve
from commoncause.core import netcdf, storage
from commoncause.core.errors import UserError
from commoncause.core.files import atomic
from commoncause.core.glossary import UNKNOWN, bare, described
from commoncause.core.installation import ROOT
from commoncause.core.isolation import isolated
from commoncause.process.nets import Process
from commoncause.process.sets import probe_set
from commoncause.questions.registry import asked
from commoncause.report.explorer.geometry import with_weights
from commoncause.results import cells
from commoncause.results.pooling import label_contexts, training_record
from commoncause.training.glossary import of_run
from commoncause.training.runs import read_run, write_run

SHIPPED = ROOT / "pretrained" / "c0_seed42.nc"  # format 1
# Format 2 as release a50cd08 wrote it, with its table of contents appended: a model, and AWKWARD.
APPENDED_MODEL = min(ROOT.glob("pretrained/factored/*.nc"))
APPENDED = ROOT / "tests" / "release" / "awkward.nc"
CONFIG = resolve(small_studies.SMALL)
RUNS = [small_studies.random_run(CONFIG, (0,), seed) for seed in CONFIG.seeds]
AWKWARD = xr.Dataset(
    {
        "zeta": (("y", "x"), [[1.5, np.nan, -np.inf], [0, 5e-324, 9.969209968386869e36]]),
        "blocks.0.W": (("x", "y"), np.arange(6, dtype="f4").reshape(3, 2)),
        "two words": ("x", [True, False, True]),
        "count": ("x", [1, -2147483647, 3]),
        "small": ("x", np.array([1, 2, 3], "u1")),
        "note": ("y", ["", ""]),
        "number": 2.5,
        "flag": True,
        "when": ("y", np.array(["2020-01-01", "2020-01-03"], "M8[ns]")),
        "word": "naïve",
        "nothing": ("none", np.zeros(0)),
    },
    {"x": ["", "σ²", "a longer label"], "y": [10, 20], "kept": ("x", [False, True, True])},
    {"zebra": "λ", "empty": "", "seed": 7, "share": 0.25},
)


@pytest.fixture
def path(tmp_path):
    return tmp_path / "data.nc"


def again(dataset, path):
    storage.write(dataset, path, {"key": 1})
    return storage.read(path)


def format_1(dataset, path):
    dataset.assign_attrs(format_version=1).to_netcdf(path, engine="scipy", format="NETCDF3_64BIT")
    return storage.read(path)


def undescribed(dataset):
    variables = storage.stamped(dataset, {}).variables
    return {
        name
        for name, x in variables.items()
        if x.attrs["units"] == UNKNOWN or x.attrs["long_name"] == name
    }


def python(program, *arguments, **variables):
    command = [sys.executable, "-c", program, *map(str, arguments)]
    environment = os.environ | {"PYTHONPATH": str(ROOT / "scripts")} | variables
    return subprocess.check_output(command, text=True, env=environment, timeout=120)


# What is written is read


def test_both_formats_read_back_alike(path):
    old, new = format_1(AWKWARD, path), again(AWKWARD, path)
    xr.testing.assert_equal(new, AWKWARD)
    assert list(new.variables) == list(AWKWARD.variables)
    for name, variable in old.variables.items():
        assert (new[name].dims, new[name].dtype) == (variable.dims, variable.dtype), name
    for key, value in AWKWARD.attrs.items():
        assert new.attrs[key] == value and type(new.attrs[key]) is type(old.attrs[key])
    names = [*AWKWARD.attrs, "format_version", "absent"]
    assert storage.read_attributes(path, *names) == [*AWKWARD.attrs.values(), 2, None]
    assert storage.stored_config(new) == {"key": 1}


def test_integers_too_large_for_format_1_are_kept(path):
    dataset = xr.Dataset({"x": ("i", [2**62 + 1]), "y": ("i", np.uint8([200]))}, attrs={"n": 2**40})
    found = again(dataset, path)
    assert (found["x"].item(), found["y"].item(), found.attrs["n"]) == (2**62 + 1, 200, 2**40)


def test_xarray_needs_nothing_of_ours(path):
    ours = again(AWKWARD, path)
    with xr.open_dataset(path) as theirs:
        xr.testing.assert_identical(theirs, ours)


def test_ncdump_shows_descriptions_and_real_strings(path, need):
    need("ncdump")
    write_run(RUNS[0], path)
    assert subprocess.check_output(["ncdump", "-k", path], text=True).strip() == "netCDF-4"
    header = subprocess.check_output(["ncdump", "-h", path], text=True)
    assert "string checkpoint(checkpoint)" in header and 'kl_held_out:units = "nats"' in header
    assert header.count(":long_name = ") == len(storage.read(path).variables)


def test_a_shipped_model_keeps_its_weights_and_nearly_its_size(path):
    run = read_run(SHIPPED)
    write_run(run, path)
    assert storage.read(path).attrs["checksum"] == storage.read_attributes(SHIPPED, "checksum")[0]
    np.testing.assert_equal(vars(read_run(path).checkpoints["last"]), vars(run.checkpoints["last"]))
    assert path.stat().st_size < 1.3 * SHIPPED.stat().st_size


@pytest.mark.slow
def test_equal_data_give_equal_bytes_in_another_process_and_second(path, tmp_path):
    source = ROOT / "findings" / "pretrained" / "scorecard_last.nc"
    program = """import sys, time; from commoncause.core import storage
time.sleep(1); storage.commit = str; storage.write(storage.read(sys.argv[1]), sys.argv[2], {})"""
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(storage, "commit", str)
        storage.write(storage.read(source), path, {})
    python(program, source, tmp_path / "other.nc", MALLOC_PERTURB_="77")
    assert path.read_bytes() == (tmp_path / "other.nc").read_bytes()


def test_a_file_holds_no_padding(path):
    storage.write(xr.Dataset({"x": 1.0}), path, {})
    assert path.stat().st_size < 20_000


def test_the_last_releases_format_2_opens_whole(path):
    old, new = storage.read(APPENDED), again(AWKWARD, path)
    xr.testing.assert_identical(old.assign_attrs(commit=new.commit, libraries=new.libraries), new)
    assert list(old.variables) == list(new.variables)


@pytest.mark.slow
@pytest.mark.skipif(sys.platform != "linux", reason="uses LD_PRELOAD")
def test_a_disk_without_locks_is_read_and_written(path, tmp_path, need):
    need("cc")
    source = "#include <errno.h>\nint flock(int file, int how) { errno = ENOLCK; return -1; }"
    build = ["cc", "-shared", "-fPIC", "-xc", "-", "-o", tmp_path / "no_locks.so"]
    subprocess.run(build, input=source, text=True, check=True)
    program = """import os, sys; os.environ.pop("HDF5_USE_FILE_LOCKING", None)
from commoncause.core import storage; import xarray
storage.write(xarray.Dataset({"x": 7}), sys.argv[1], {})
print(storage.read(sys.argv[1]).x.item())"""
    assert python(program, path, LD_PRELOAD=str(tmp_path / "no_locks.so")) == "7\n"


def test_threads_read_and_write_side_by_side(tmp_path):
    datasets = [AWKWARD[["zeta", "note"]].assign(n=n) for n in range(16)]
    with ThreadPoolExecutor(8) as pool:
        found = list(pool.map(lambda x: again(x, tmp_path / f"{x['n'].item()}.nc"), datasets))
    assert all(x.equals(y) for x, y in zip(found, datasets, strict=True))


def test_attributes_are_read_without_the_slow_imports(path):
    storage.write(AWKWARD, path, {})
    program = """import sys; sys.modules.update(xarray=None, netCDF4=None, scipy=None, numpy=None)
from commoncause.core import storage; print(storage.read_attributes(sys.argv[1], "seed"))"""
    assert python(program, path) == "[7]\n"


# A user's datasets


def plug_in(model, probe):
    odd = {"none": None, "yes": True, "more": {"a": np.arange(2)}, "names": ["a", "b"]}
    return xr.Dataset(
        {"x": ("context", [1.0, 2.0], odd), "text": ("context", ["", "é"])}, None, odd
    )


@pytest.mark.parametrize("engine", ["scipy", "netcdf4"])
@pytest.mark.parametrize(
    ("function", "name"), [(cc.analyse_runs, plug_in), (cc.summarise, "curves")]
)
def test_results_saved_by_xarray_open_again(path, engine, function, name):
    result = function(name, RUNS, probe={"sequences": 20})
    result.to_netcdf(path, engine=engine)
    xr.testing.assert_identical(cc.load_dataset(path), result)


def test_a_file_that_was_changed_and_saved_again_opens(path):
    storage.write(AWKWARD, path, {})
    changed = xr.load_dataset(path).assign(number=3.5).assign_attrs(seed=8)
    changed.to_netcdf(path)
    xr.testing.assert_identical(storage.read(path), changed)
    assert storage.read_attributes(path, "seed") == [8]


def test_attributes_that_netcdf_lacks_become_numbers_or_json(path):
    found = again(plug_in(None, None), path)
    expected = {"none": "null", "yes": 1, "more": '{"a": [0, 1]}', "names": '["a", "b"]'}
    assert expected.items() <= found.attrs.items() and expected.items() <= found["x"].attrs.items()


@pytest.mark.parametrize(
    ("name", "variable"),
    [
        ("a/b", ("i", [1.0])),
        (" a", ("i", [1.0])),
        (3, ("i", [1.0])),
        ("slash", ("i/j", [1.0])),
        ("objects", ("i", np.array([{}, {}]))),
        ("mixed", ("i", np.array([1, "a"], object))),
        ("complex", ("i", [1j])),
        ("nul", ("i", ["a\0b"])),
        ("scaled", ("i", [1.0], {"scale_factor": 2})),
        ("dated", ("i", [1.0], {"units": "days since 2000-01-01"})),
        ("attribute", ("i", [1.0], {"a/b": 1})),
    ],
)
def test_what_cannot_be_stored_is_refused_by_name(path, name, variable):
    with pytest.raises(UserError, match=rf"data\.nc: `{name}` cannot be stored"):
        storage.write(xr.Dataset({"fine": 1.0, name: variable}), path, {})
    assert not list(path.parent.iterdir())


# Descriptions


def test_a_users_variables_keep_their_own_descriptions_and_get_none_of_ours(path):
    own = {"long_name": "mine", "units": "bits"}
    dataset = xr.Dataset(
        {"kl": ("step", [1.0], own), "p": ("context", [0.05]), "tokens": ("step", [3])},
        {"step": [1], "family": [2], "model": ["linear"], "role": ["query"], "seed": [1]},
    ).assign_coords(bound=["low", "high"], label=("context", ["a"]))
    found = again(dataset, path)
    assert found["kl"].attrs == own
    for name in dataset.variables.keys() - {"kl"}:
        assert found[name].attrs == {"long_name": name, "units": UNKNOWN}


def test_what_is_computed_from_a_bare_dataset_inherits_no_description():
    record = storage.stamped(label_contexts(training_record(RUNS[0]), CONFIG.process), {})
    source = bare(record)
    computed = xr.Dataset({"square": source["loss"] ** 2, "odds": source["p"] / (1 - source["p"])})
    assert undescribed(computed) == {"square", "odds"}
    assert record["loss"].attrs["units"] == "nats"


def test_models_tokens_sweeps_and_the_explorer_are_described(path):
    write_run(RUNS[0], path)
    probe = probe_set(Process(CONFIG.process), CONFIG.probe)
    record = label_contexts(training_record(RUNS[0]), CONFIG.process)
    sweep = {"training.steps": {"1": 1, "2": 2}, "process.sampling": {"iid": "iid"}}
    positions = xr.Dataset({"pos_embed.W_pos": (("position", "d_model"), [[0.0]])})
    for dataset in (
        storage.read(path),
        described(positions, of_run(positions)),
        xr.Dataset({"tokens": (("sequence", "position"), probe)}),
        cells.join([record, record], sweep),
        with_weights(RUNS[:1], ["last"], probe),
    ):
        assert not undescribed(dataset)


@pytest.mark.slow
def test_every_analysis_table_and_figure_is_described(tmp_path):
    study = small_studies.small_study(tmp_path, questions=small_studies.EVERY_QUESTION)
    analyses = {name: x for name, x in study.pooled.items() if name != "probe"}
    missing = {name: undescribed(x) for name, x in analyses.items()}
    assert analyses["gain"]["log_odds"].attrs["units"] == "lambda"
    study = replace(study, pooled={name: bare(x) for name, x in study.pooled.items()})
    for entry in asked(small_studies.ENTRIES, study.config):
        numbers = small_studies.numbers(study, entry.name, tmp_path)
        found = undescribed(numbers)
        missing[entry.name] = found
    assert {name: found for name, found in missing.items() if found} == {}


# Notes


def add_note(path):
    with netCDF4.Dataset(path, "a") as file:
        file.note = "checked by hand. " * 400
        next(iter(file.variables.values())).comment = "mine"


def assert_same_run(ours, theirs):
    np.testing.assert_equal(ours.curve, theirs.curve)
    for name, checkpoint in theirs.checkpoints.items():
        np.testing.assert_equal(vars(ours.checkpoints[name]), vars(checkpoint))


def test_a_note_can_be_added_in_place(path):
    before = again(AWKWARD, path)
    add_note(path)
    after = storage.read(path)
    assert after["zeta"].attrs.pop("comment") == "mine"
    xr.testing.assert_identical(after, before.assign_attrs(note=after.attrs["note"]))
    assert list(after.variables) == list(before.variables)
    assert storage.read_attributes(path, "seed", "note") == [7, after.attrs["note"]]


@pytest.mark.parametrize("source", [None, SHIPPED])
def test_a_model_with_a_note_and_a_variable_of_the_users_opens(path, source):
    shutil.copy(source, path) if source else write_run(RUNS[0], path)
    before = read_run(path)
    add_note(path)
    with netCDF4.Dataset(path, "a") as file:
        file.createVariable("grade", "f8", ("checkpoint",))[:] = 1.0
    assert_same_run(read_run(path), before)


def test_an_older_model_opens_once_hdf5_has_cut_off_its_table(path):
    shutil.copy(APPENDED_MODEL, path)
    with suppress(OSError):
        add_note(path)
    assert path.stat().st_size < APPENDED_MODEL.stat().st_size
    assert_same_run(run := read_run(path), read_run(APPENDED_MODEL))
    assert storage.read_attributes(path, "seed") == [run.seed]

    data, weights = path.read_bytes(), storage.read(path)["embed.W_E"].values.tobytes()
    path.write_bytes(data.replace(weights, bytes(4) + weights[4:]))
    with pytest.raises(UserError, match=r"data\.nc: damaged"):
        read_run(path)


@pytest.mark.parametrize(
    ("name", "change"),
    [
        ("seed", lambda file: file.setncattr("seed", 8)),
        ("config", lambda file: file.delncattr("config")),
        ("zeta", lambda file: file["zeta"].__setitem__((1, 1), 0.0)),
        ("y", lambda file: file["y"].__setitem__(0, 11)),
        ("x", lambda file: file["x"].__setitem__(1, "σ")),
        ("count", lambda file: file["count"].setncattr("scale_factor", 2)),
        ("count", lambda file: file["count"].setncattr("units", "bits")),
        ("count", lambda file: file.renameVariable("count", "total")),
    ],
)
def test_a_change_in_place_to_what_we_wrote_is_refused_by_name(path, name, change):
    storage.write(AWKWARD, path, {})
    with netCDF4.Dataset(path, "a") as file:
        change(file)
    for reader in (storage.read, storage.read_attributes):
        with pytest.raises(UserError, match=rf"data\.nc: damaged.*`{name}`"):
            reader(path)


def test_a_model_that_xarray_saved_again_may_gain_a_note_and_nothing_else(path):
    write_run(RUNS[0], path)
    model, before = xr.load_dataset(path), read_run(path)
    model.assign_attrs(note="mine").to_netcdf(path)
    assert_same_run(read_run(path), before)
    config = json.dumps(storage.stored_config(model) | {"seeds": [9]})
    for changed in (
        model.assign_attrs(seed=99),
        model.assign_attrs(held_out="[1]"),
        model.assign_attrs(config=config),
        model.assign_coords(checkpoint=model["checkpoint"].values[::-1]),
        model.assign(checkpoint_step=model["checkpoint_step"] + 1),
    ):
        changed.to_netcdf(path)
        with pytest.raises(UserError, match=r"data\.nc: damaged"):
            read_run(path)


# Damage


def damaged(data, count):
    """Cuts, flipped bits and zeroed blocks, most of them near an end, where the structure is."""
    draw = random.Random(0)
    for _ in range(count):
        at = draw.choice([draw.randrange(80), -draw.randrange(1, 80), draw.randrange(len(data))])
        at %= len(data)
        yield "cut", data[:at]
        yield "flipped", data[:at] + bytes([data[at] ^ 1 << draw.randrange(8)]) + data[at + 1 :]
        yield "zeroed", (data[:at] + bytes(512) + data[at + 512 :])[: len(data)]


def test_damage_to_format_2_is_refused_or_changes_nothing(path, monkeypatch):
    """Some bytes of an HDF5 file are unused."""
    monkeypatch.setattr(netcdf, "SECONDS", 0.3)
    whole = again(AWKWARD[["zeta", "word"]], path)
    for how, data in list(damaged(path.read_bytes(), 15)):
        path.write_bytes(data)
        try:
            found = storage.read(path)
        except UserError as error:
            assert str(error).startswith(f"{path}: damaged")
        else:
            assert how != "cut" and found.identical(whole)


def test_damage_that_sends_hdf5_round_a_loop_is_refused(path, monkeypatch):
    monkeypatch.setattr(netcdf, "SECONDS", 0.1)
    storage.write(AWKWARD, path, {})
    data = path.read_bytes()
    at = data.index(b"GCOL") + 16  # the first object of the heap of strings, which has no checksum
    path.write_bytes(data[:at] + bytes(16) + data[at + 16 :])
    with pytest.raises(UserError, match=r"data\.nc: damaged"):
        storage.read(path)


def test_any_damage_to_the_last_releases_format_2_is_refused(path):
    whole = APPENDED.read_bytes()
    others = [
        ("longer", whole + b"\n"),
        ("twice", whole + whole),
        ("end", whole[:-3000] + bytes(3000)),
    ]
    for _, data in [*damaged(whole, 40), *others]:
        if data != whole:
            path.write_bytes(data)
            for reader in (storage.read, storage.read_attributes):
                with pytest.raises(UserError, match=r"data\.nc: damaged"):
                    reader(path)


def test_a_cut_file_of_format_1_is_refused(path):
    format_1(AWKWARD.drop_dims("none"), path)
    for data in [data for how, data in damaged(path.read_bytes(), 60) if how == "cut"]:
        path.write_bytes(data)
        for reader in (storage.read, storage.read_attributes):
            with pytest.raises(UserError, match=r"data\.nc: damaged"):
                reader(path)


def test_a_damaged_model_of_format_1_never_gives_other_numbers(path):
    whole, refused = read_run(SHIPPED), 0
    for _, data in damaged(SHIPPED.read_bytes(), 12):
        path.write_bytes(data)
        try:
            run = read_run(path)
        except UserError as error:
            refused += str(error).startswith(f"{path}: ")
            continue
        assert_same_run(run, whole)
    assert refused > 24


def test_a_model_of_format_1_with_damaged_settings_is_refused(path):
    path.write_bytes(SHIPPED.read_bytes().replace(b'"training":', b'"training";', 1))
    with pytest.raises(UserError, match=r"data\.nc: damaged"):
        read_run(path)


@pytest.mark.parametrize("function", [os.abort, lambda: sum(range(10**12))])
def test_a_crash_or_an_endless_loop_does_not_reach_the_caller(function, capfd):
    with pytest.raises(RuntimeError):
        isolated(function, 0.1)
    assert capfd.readouterr().err == ""


def test_a_cut_file_that_was_saved_elsewhere_is_refused(path):
    storage.stamped(AWKWARD, {}).to_netcdf(path, engine="netcdf4")
    path.write_bytes(path.read_bytes()[:-1])
    with pytest.raises(UserError, match=r"data\.nc: damaged"):
        storage.read(path)


# A full disk


def test_a_limit_on_size_names_the_file_and_leaves_the_old_one(path, tmp_path):
    path.write_text("old")
    program = """import resource, sys, xarray; from commoncause.core import storage
for size in (10, 1000, 6000, 50_000, 85_000):
    resource.setrlimit(resource.RLIMIT_FSIZE, (size, -1))
    try: storage.write(xarray.Dataset({"x": ("i", [1.0] * 10_000)}), sys.argv[1], {})
    except OSError as error: print(error)"""
    said = python(program, path, TMPDIR=str(tmp_path))
    assert said == f"[Errno {errno.EFBIG}] File too large: '{path}'\n" * 5
    assert list(path.parent.iterdir()) == [path] and path.read_text() == "old"


@pytest.mark.parametrize("code", [errno.ENOSPC, errno.EDQUOT])
def test_a_full_disk_names_the_innermost_file_whatever_fails_next(path, code):
    with pytest.raises(OSError) as caught, atomic(path.with_name("outer")), atomic(path) as scratch:
        scratch.write_text("half")
        try:
            raise OSError(code, os.strerror(code), str(scratch))
        finally:
            raise ValueError("I/O operation on closed file")
    assert (caught.value.errno, caught.value.filename) == (code, str(path))
    assert not list(path.parent.iterdir())
