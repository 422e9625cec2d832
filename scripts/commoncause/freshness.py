"""Check finished models against the study and against today's code, before they are used."""

import hashlib
import json
from contextlib import suppress
from pathlib import Path
from typing import Any

from commoncause import storage
from commoncause.config.recipe import parse_run_name, recipe_hash, recipe_settings
from commoncause.config.schema import Config, Recipe
from commoncause.dependencies import source_files
from commoncause.errors import UserError
from commoncause.files import atomic
from commoncause.training.choice import choose_engine
from commoncause.training.fingerprint import fingerprint, same_fingerprint
from commoncause.training.fused.build import SOURCE, cache_folder


def check_models(config: Config, paths: list[Path]) -> list[str]:
    """Refuse a file that is not the model its name promises. Return warnings about stale ones."""
    stored = {path: _stored_fingerprint(config, path) for path in paths}
    today = _todays_fingerprints(config) if paths else []
    stale = [path for path in paths if not all(same_fingerprint(stored[path], x) for x in today)]
    if not stale:
        return []
    names = ", ".join(path.name for path in stale[:3]) + (", ..." if len(stale) > 3 else "")
    return [
        f"{len(stale)} of the models in {stale[0].parent} ({names}) predate a change to what "
        "training computes. To retrain beside them, raise TRAINING_VERSION in "
        "scripts/commoncause/config/recipe.py"
        + (" and set pretrained: null." if config.pretrained else "; or delete them.")
    ]


def _stored_fingerprint(config: Config, path: Path) -> dict[str, Any]:
    seed, *texts = storage.read_attributes(path, "seed", "config", "held_out", "fingerprint")
    try:
        settings, held_out, marks = map(json.loads, texts)
        recipe = Recipe.model_validate({key: settings[key] for key in Recipe.model_fields})
    except (ValueError, KeyError, TypeError):
        raise UserError(f"{path}: damaged, or not a model") from None
    if (tuple(held_out), seed) != parse_run_name(path.stem):
        raise UserError(f"{path}: holds the model of held_out = {held_out}, seed = {seed}")
    ours, theirs = recipe_settings(config), recipe_settings(recipe)
    for section in ours:
        for key in sorted(ours[section].keys() | theirs[section].keys()):
            if (mine := ours[section].get(key)) != (other := theirs[section].get(key)):
                raise UserError(
                    f"{path}: trained with {section}.{key} = {other}, but the study has {mine}"
                )
    return marks


def _todays_fingerprints(config: Config) -> list[dict[str, Any]]:
    """From both engines, since an edit may reach just one. Cached by source: it needs torch."""
    key = hashlib.sha256(recipe_hash(config).encode())
    for source in [*map(Path, source_files(__name__)), *sorted(SOURCE.glob("*.[ch]"))]:
        key.update(source.read_bytes())
    path = cache_folder() / f"fingerprint-{key.hexdigest()[:20]}.json"
    with suppress(OSError, ValueError):
        return json.loads(path.read_text())
    marks: list[dict[str, Any]] = [
        fingerprint(config, choose_engine(config, name)[0]) for name in ("auto", "torch")
    ]
    with suppress(OSError), atomic(path) as scratch:
        scratch.write_text(json.dumps(marks))
    return marks
