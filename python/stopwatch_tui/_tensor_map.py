"""Finds a model's tensors in the files that its library saved, whatever it did to their names.

`save_pretrained` renames tensors, drops tied ones, splits fused ones into experts, and leaves out
a prompt's encoder. So the files are searched by content just after the save, while the model still
holds the same numbers. A map beside them says where each tensor lies, and holds those that lie
nowhere.
"""

from __future__ import annotations

import json
from collections import Counter, defaultdict
from collections.abc import Collection, Iterable, Mapping
from pathlib import Path
from typing import IO, Any, NamedTuple

import safetensors.torch
import torch

from ._torch import is_plain

Piece = tuple[str, str]
"""A file's path from the folder, and a name in that file."""

_OPENING = 4
_SAMPLES = 32
_SAMPLES_BY_NAME = 6
_SMALL_BYTES = 16 * 1024


def map_path(folder: Path) -> Path:
    return folder.with_suffix(".map")


def write_map(folder: Path, state: Mapping[str, Any], changing: Collection[str]) -> None:
    """Of `state`, only the `changing` names must be found. The rest may be a frozen base model."""
    plain = {name: tensor.detach() for name, tensor in state.items() if is_plain(tensor)}
    pieces = _under_own_names(folder, plain)
    if len(pieces) < len(plain):
        pieces |= _by_content(folder, plain, plain.keys() - pieces.keys())
    found = {name: (list(plain[name].shape), where) for name, where in pieces.items()}
    lost = [name for name in state if name not in found and name in changing]
    extra = {name: state[name].detach().cpu() for name in lost}
    torch.save({"version": 1, "found": found, "extra": extra}, map_path(folder))


def read_state(folder: Path) -> dict[str, Any]:
    """The tensors under the names that they had in the model."""
    contents = torch.load(map_path(folder), weights_only=True)
    names = {file for _, pieces in contents["found"].values() for file, _ in pieces}
    files = {name: _read(folder / name) for name in names}
    state: dict[str, Any] = contents["extra"]
    for name, (shape, pieces) in contents["found"].items():
        parts = [files[file][key].reshape(-1) for file, key in pieces]
        state[name] = (torch.cat(parts) if len(parts) > 1 else parts[0]).reshape(shape)
    return state


def _under_own_names(folder: Path, plain: Mapping[str, Any]) -> dict[str, list[Piece]]:
    """Most tensors of most models. A few small reads confirm each, far faster than a search."""
    found = {}
    for path in folder.glob("*.safetensors"):
        with path.open("rb", buffering=0) as file:
            header_size = int.from_bytes(file.read(8), "little")
            for name, stored in json.loads(file.read(header_size)).items():
                if name in plain and stored["shape"] == list(plain[name].shape):
                    start, end = (8 + header_size + at for at in stored["data_offsets"])
                    if _lies_at(plain[name].reshape(-1), file, start, end):
                        found[name] = [(path.name, name)]
    return found


def _lies_at(flat: Any, file: IO[bytes], start: int, end: int) -> bool:
    width = flat.element_size()
    if end - start != flat.numel() * width:
        return False
    stride = _stride(flat.numel(), _SAMPLES_BY_NAME) if end - start > _SMALL_BYTES else 1
    ours: bytes = flat[::stride].contiguous().view(torch.uint8).cpu().numpy().tobytes()
    size = width if stride > 1 else max(end - start, 1)
    theirs = []
    for at in range(start, end, size * stride):
        file.seek(at)
        theirs.append(file.read(size))
    return ours == b"".join(theirs)


def _by_content(
    folder: Path, plain: Mapping[str, Any], names: Iterable[str]
) -> dict[str, list[Piece]]:
    saved = _Saved(folder)
    looks = {name: (_opening(old.reshape(-1)), old.numel()) for name, old in plain.items()}
    # Tied tensors are one. A frozen layer and its trained copy are two, and may differ in few rows.
    alike = Counter(look for look, _ in {(looks[name], plain[name].data_ptr()) for name in plain})
    return {
        name: pieces
        for name in names
        if (pieces := saved.find(name, plain[name].reshape(-1), alike[looks[name]] == 1))
    }


def _read(file: Path) -> dict[str, Any]:
    """Mapped into memory, so that only what is looked at is read."""
    tensors: dict[str, Any]
    if file.suffix == ".safetensors":
        tensors = safetensors.torch.load_file(file)
    else:
        tensors = torch.load(file, map_location="cpu", weights_only=True, mmap=True)
    return tensors


class _Tensor(NamedTuple):
    piece: Piece
    flat: Any
    size: int


class _Saved:
    def __init__(self, folder: Path) -> None:
        self._by_opening: dict[object, list[_Tensor]] = defaultdict(list)
        for file in [*folder.rglob("*.safetensors"), *folder.rglob("*_model*.bin")]:
            for name, tensor in _read(file).items():
                if is_plain(tensor) and tensor.numel():
                    flat, piece = tensor.reshape(-1), (file.relative_to(folder).as_posix(), name)
                    self._by_opening[_opening(flat)].append(_Tensor(piece, flat, len(flat)))

    def find(self, name: str, flat: Any, is_unique: bool) -> list[Piece] | None:
        """The saved tensors that make up this one, end to end."""
        pieces = []
        while size := len(flat):
            rivals = [old for old in self._by_opening.get(_opening(flat), []) if old.size <= size]
            rivals.sort(key=lambda rival: (-rival.size, rival.piece[1] != name))
            sizes = Counter(rival.size for rival in rivals)
            # Samples tell a tensor from a rearranged one, but not from a near copy.
            matches = (
                old for old in rivals if _same(flat, old, is_unique and sizes[old.size] == 1)
            )
            if (match := next(matches, None)) is None:
                return None
            pieces.append(match.piece)
            flat = flat[match.size :]
        return pieces


def _opening(flat: Any) -> object:
    return flat.dtype, repr(flat[:_OPENING].tolist())


def _same(flat: Any, saved: _Tensor, by_samples: bool) -> bool:
    stride = _stride(saved.size, _SAMPLES) if by_samples else 1
    ours, theirs = flat[: saved.size : stride].cpu(), saved.flat[::stride]
    return bool(torch.equal(ours, theirs))


def _stride(size: int, samples: int) -> int:
    """Out of step with rows and attention heads, whose first rows a rearrangement leaves alone."""
    return int(size / (samples - 0.382)) | 1
