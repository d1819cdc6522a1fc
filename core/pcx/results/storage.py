"""The result folder: `result.json`, and beside it one archive with the arrays that it names."""

import hashlib
import io
import json
import os
import zipfile
from pathlib import Path
from typing import Any

import numpy as np

from pcx.base.errors import PcxError
from pcx.base.files import StrPath
from pcx.contracts.card import card_from_format_1
from pcx.contracts.result import Result, maps_by_name
from pcx.results.folder import RESULT_FILE, OutputFolder
from pcx.results.results import Objects, Provenance, Results

FORMAT = 2
_LOCATION_FILE, _WEIGHTS_FILE = ".pcx-data-location", ".pcx-weights-location"


def save_results(results: Results, folder: StrPath, *, overwrite: bool = False) -> Path:
    """Save results into a folder, in place of any earlier result there.

    Args:
        results: From `interpret`, `compare` or `diff`.
        folder: It is made if need be.
        overwrite: Whether to replace files that pcx did not write, or that were changed.

    Returns:
        The path of result.json.

    Examples:
        >>> data = pcx.load_data("shapes", limit=4)
        >>> results = pcx.interpret(pcx.load_model(), data, ["cam"])
        >>> pcx.save_results(results, "run").name
        'result.json'
    """
    arrays: dict[str, Any] = {}
    content = {
        "format": FORMAT,
        "provenance": results.provenance.model_dump(mode="json"),
        "results": {
            name: result.model_dump(mode="json", context=arrays) for name, result in results.items()
        },
        "failures": dict(results.failures),
        "objects": results.objects.model_dump(mode="json", context=arrays),
    }
    # Named by its content, the archive never replaces the one that the old result.json needs.
    content["arrays"] = name = (
        f"arrays-{hashlib.sha256(''.join(arrays).encode()).hexdigest()[:8]}.npz"
    )
    archive = io.BytesIO()
    np.savez(archive, **arrays)
    files = {name: archive.getvalue(), RESULT_FILE: json.dumps(content, indent=1).encode() + b"\n"}
    if location := results.provenance.data.location:
        files = {_LOCATION_FILE: os.fsencode(location), **files}
    if weights := results.provenance.weights_location:
        files = {_WEIGHTS_FILE: os.fsencode(weights), **files}
    output = OutputFolder(folder, results.provenance.identity, overwrite=overwrite)
    *_, path = output.write(files)
    output.remove_old_result(files, [Path(location)] if location else [])
    return path


def load_results(folder: StrPath) -> Results:
    """Read what `save_results` or `pcx run` wrote. It needs no model, no data and no torch.

    Args:
        folder: The result folder, or its result.json.

    Returns:
        The results, as `interpret` gave them.

    Examples:
        >>> data = pcx.load_data("shapes", limit=4)
        >>> results = pcx.interpret(pcx.load_model(), data, ["cam"])
        >>> list(pcx.load_results(pcx.save_results(results, "run")))
        ['cam']
    """
    path = Path(folder).expanduser()
    path = path if path.name == RESULT_FILE else path / RESULT_FILE
    try:
        content = json.loads(path.read_bytes())
        if content["format"] not in (1, FORMAT):
            raise PcxError(
                f"{path} has result format {content['format']}, and this pcx reads up to "
                f"{FORMAT}. Upgrade pcx-interpret."
            )
        with path.with_name(content["arrays"]).open("rb") as file:
            arrays = dict(np.lib.npyio.NpzFile(file, allow_pickle=False))
        results = {
            name: Result.model_validate(result, context=arrays)
            for name, result in content["results"].items()
        }
        if content["format"] == 1:
            results, provenance = _from_format_1(results, content["provenance"])
        else:
            provenance = _with_locations(content["provenance"], path.parent)
        objects = Objects.model_validate(content["objects"], context=arrays)
        return Results(results, objects, provenance, content["failures"])
    except OSError as error:
        raise PcxError(
            f"Cannot read {error.filename}: {error.strerror}. Give a whole folder from `pcx run`."
        ) from error
    except (ValueError, KeyError, TypeError, AttributeError, zipfile.BadZipFile) as error:
        raise PcxError(f"{path.parent} is damaged or is no pcx result: {error!r}") from error


def _with_locations(stored: dict[str, Any], folder: Path) -> Provenance:
    data, weights = (
        os.fsdecode(file.read_bytes()) if file.exists() else None
        for file in (folder / _LOCATION_FILE, folder / _WEIGHTS_FILE)
    )
    places = {"data": stored["data"] | {"location": data}, "weights_location": weights}
    return Provenance.model_validate(stored | places)


def _from_format_1(
    results: dict[str, Result], stored: dict[str, Any]
) -> tuple[dict[str, Result], Provenance]:
    """It told per-point arrays by their names, and held whole paths."""
    provenance = Provenance.model_validate(stored | {"model": card_from_format_1(stored["model"])})
    size = provenance.data.objects, provenance.data.points
    with_maps = {
        name: result.model_copy(update={"maps": maps_by_name(result.arrays, *size)})
        for name, result in results.items()
    }
    return with_maps, provenance.made_public()
