"""The `commoncause` command: Snakemake, pointed at the workflow that came with the package."""

import io
import os
import sys
import tempfile
from argparse import ArgumentParser, Namespace
from collections.abc import Callable
from contextlib import redirect_stderr, suppress
from importlib import metadata
from pathlib import Path

from commoncause.config.reading import check_arguments
from commoncause.core import installation
from commoncause.core.errors import UserError
from commoncause.core.files import obstacle

HELP = """\
usage: commoncause run [snakemake arguments]
       commoncause --help | --version

Runs the workflow on all cores, and writes results/ in the current folder.
Every argument goes to Snakemake: see snakemake --help.

  commoncause run                          the quick study, from nothing to its report
  commoncause run fig05                    one figure, and only what it needs
  commoncause run --dry-run                what would be done
  commoncause run --verbose                show the whole log, in place of the progress
  commoncause run --config seeds=[1,2]     change a key of {config}
  commoncause run --configfile STUDY       a file, or one of: {studies}
  commoncause run --profile PROFILE        a folder, or one of: {profiles}
"""
# Snakemake's options that run no job, or that need its output or the terminal.
PLAIN = """
archive cleanup_metadata cleanup_shadow conda_cleanup_envs conda_create_envs_only
container_cleanup_images containerize d3dag dag debug debug_dag delete_all_output
delete_temp_output deploy_sources detailed_summary draft_notebook dryrun edit_notebook filegraph
generate_unit_tests immediate_submit lint list_changes list_conda_envs list_input_changes
list_params_changes list_rules list_target_rules list_untracked logger print_compilation report
reporter rulegraph summary touch unlock
"""


def main() -> None:
    command, *arguments = sys.argv[1:] or ["--help"]
    asked = {command, *arguments[:1]}
    if asked & {"-h", "--help"}:
        names = {
            "studies": ", ".join(installation.studies()),
            "profiles": ", ".join(installation.profiles()),
        }
        print(HELP.format(config=installation.ROOT / "config.yaml", **names), end="")
    elif "--version" in asked:
        print(f"commoncause {metadata.version('commoncause')}")
    elif command != "run":
        sys.exit(f"commoncause: no command {command!r}; try commoncause run, or --help")
    else:
        try:
            check_arguments(arguments)
        except UserError as error:
            sys.exit(f"Config error: {error}")
        sys.exit(run(["--snakefile", installation.SNAKEFILE, *located(arguments)]))


def run(arguments: list[str]) -> int:
    """The exit code of Snakemake, run in this process."""
    from snakemake import cli as snakemake

    parser, options = parsed(arguments)
    folder = Path(options.directory or ".")
    if reason := obstacle(folder / ".snakemake" / "new"):  # even a dry run writes there
        sys.exit(f"Error: {reason}.")
    move_cache(folder)
    if passes_through(options):
        return 0 if _plainly(snakemake.args_to_api, options, parser) else 1

    from commoncause.workflow import terminal

    verbose, options.verbose = options.verbose, False  # to Snakemake it means debugging
    return terminal.run(lambda: snakemake.args_to_api(options, parser), folder, verbose)


def parsed(arguments: list[str]) -> tuple[ArgumentParser, Namespace]:
    """As Snakemake reads them, with its profiles. A local run has all cores unless told."""
    from snakemake import cli as snakemake

    try:
        with redirect_stderr(said := io.StringIO()):  # its profiles, or pages of usage
            parser, options = snakemake.parse_args(arguments)
    except SystemExit as stop:
        print(*said.getvalue().splitlines()[-1:], file=sys.stderr, end="\n" * bool(stop.code))
        raise
    except Exception as error:
        sys.exit(f"commoncause: {' '.join(str(error).split())}")
    # On a cluster, the cores of the login node would limit every job's threads.
    if options.executor in (None, "local") and options.cores is None and options.jobs is None:
        options.cores = snakemake.parse_cores("all")
    return parser, options


def passes_through(options: Namespace) -> bool:
    """Whether Snakemake's own output is what was asked for."""
    return (
        any(getattr(options, name, None) for name in PLAIN.split())
        or options.quiet is not None
        or options.executor in ("dryrun", "touch")
    )


def move_cache(folder: Path) -> None:
    """If the user's cannot be written, give the jobs one that a cluster's nodes see too."""
    usual = Path(os.getenv("XDG_CACHE_HOME") or os.path.expanduser("~/.cache"))
    if not _writable(usual / "snakemake"):
        own = folder.absolute() / ".snakemake" / f"cache-{os.getuid()}"
        with suppress(OSError):  # then the folder is at fault, and the run will say so
            own.mkdir(mode=0o700, parents=True, exist_ok=True)  # it holds code that gets loaded
            os.environ["XDG_CACHE_HOME"] = str(own)


def _writable(folder: Path) -> bool:
    try:
        folder.mkdir(parents=True, exist_ok=True)
        with tempfile.TemporaryFile(dir=folder, buffering=0) as file:
            return bool(file.write(b"."))
    except OSError:
        return False


def _plainly(snakemake: Callable[..., bool], *arguments: object) -> bool:
    from snakemake.exceptions import print_exception

    try:
        return snakemake(*arguments)
    except Exception as error:
        print_exception(error)
        return False


def located(arguments: list[str]) -> list[str]:
    """The arguments, with the names of shipped studies and profiles turned into paths. A shell
    leaves the `~` in `--directory=~/work` as it is, so that is expanded too."""
    result, option = [], ""
    for argument in arguments:
        head, value = "", argument
        if argument.startswith("-"):
            option, equals, value = argument.partition("=")
            head = option + equals
        value = os.path.expanduser(value)
        if value and option in ("--configfile", "--configfiles"):
            value = _study(value)
        elif value and option == "--profile":
            value, option = _profile(value), ""  # it takes one value; a target may follow
        result.append(head + value)
        if head.endswith("="):
            option = ""
    return result


def _study(name: str) -> str:
    """The user's own file comes first. `studies/paper.yaml` works as it does in a checkout."""
    if Path(name).exists() and not Path(name).is_dir():
        return name
    studies = installation.studies()
    if (short := name.removeprefix("studies/").removesuffix(".yaml")) not in studies:
        sys.exit(
            f"commoncause: no study {name!r}; give a file, or one of {', '.join(studies)} "
            "(targets go before --configfile)"
        )
    return str(studies[short])


def _profile(name: str) -> str:
    """A profile that Snakemake finds by itself comes first, such as a site's own `slurm`."""
    from snakemake.cli import get_profile_dir

    shipped = installation.profiles().get(name.removeprefix("profiles/").rstrip("/"))
    return name if shipped is None or get_profile_dir(name) else str(shipped)
