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


class Mapper:
    """Maps each save of one model. Most lie as the last did, and need no second search."""

    def __init__(self) -> None:
        self._last: _Layout | None = None

    def write(self, folder: Path, state: Mapping[str, Any], changing: Collection[str]) -> None:
        """Only the `changing` names must be found. The rest may be a frozen base model."""
        plain = {name: tensor.detach() for name, tensor in state.items() if is_plain(tensor)}
        headers = _headers(folder)
        pieces, uniform = _under_own_names(folder, headers, plain)
        owners = {_storage(plain[name]): where for name, where in pieces.items()}
        tied = {name: _storage(plain[name]) for name in plain.keys() - pieces.keys()}
        pieces |= {name: owners[storage] for name, storage in tied.items() if storage in owners}
        is_simple = len(pieces) == len(state)
        if len(pieces) < len(plain):
            pieces |= _by_content(folder, plain, plain.keys() - pieces.keys())
        found = {name: (list(plain[name].shape), where) for name, where in pieces.items()}
        lost = [name for name in state if name not in found and name in changing]
        extra = {name: state[name].detach().cpu() for name in lost}
        torch.save({"version": 1, "found": found, "extra": extra}, map_path(folder))
        self._last = _Layout(headers, map_path(folder).read_bytes(), uniform) if is_simple else None

    def repeat(self, folder: Path) -> bool:
        """Writes the last map again, if this save lies as that one did."""
        last = self._last
        if last is None or _headers(folder) != last.headers:
            return False
        for name, unproven in last.uniform.items():
            with (folder / name).open("rb", buffering=0) as file:
                if any(_samples(file, *place) != samples for place, samples in unproven):
                    return False
        map_path(folder).write_bytes(last.map)
        return True


class _Place(NamedTuple):
    """Where a tensor's bytes begin and end, how wide each number is, and which are looked at."""

    start: int
    end: int
    width: int
    stride: int


_Uniform = dict[str, list[tuple[_Place, bytes]]]
"""By file, the tensors of one repeated number, in which a rearrangement would not have shown."""


class _Layout(NamedTuple):
    headers: Mapping[str, bytes]
    map: bytes
    uniform: _Uniform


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


def _headers(folder: Path) -> dict[str, bytes]:
    headers = {}
    for path in folder.glob("*.safetensors"):
        with path.open("rb") as file:
            headers[path.name] = file.read(int.from_bytes(file.read(8), "little"))
    return headers


def _storage(tensor: Any) -> object:
    return tensor.device, tensor.data_ptr(), tensor.dtype, tensor.shape, tensor.stride()


def _under_own_names(
    folder: Path, headers: Mapping[str, bytes], plain: Mapping[str, Any]
) -> tuple[dict[str, list[Piece]], _Uniform]:
    """Most tensors of most models. A few small reads confirm each, far faster than a search."""
    found = {}
    uniform: _Uniform = defaultdict(list)
    for file_name, header in headers.items():
        with (folder / file_name).open("rb", buffering=0) as file:
            for name, stored in json.loads(header).items():
                if name not in plain or stored["shape"] != list(plain[name].shape):
                    continue
                flat, width = plain[name].reshape(-1), plain[name].element_size()
                start, end = (8 + len(header) + at for at in stored["data_offsets"])
                is_large = end - start > _SMALL_BYTES
                stride = _stride(flat.numel(), _SAMPLES_BY_NAME) if is_large else 1
                ours = flat[::stride].contiguous().view(torch.uint8).cpu().numpy().tobytes()
                place = _Place(start, end, width, stride)
                if end - start == flat.numel() * width and ours == _samples(file, *place):
                    found[name] = [(file_name, name)]
                    if len(ours) > width and ours[width:] == ours[:-width]:
                        uniform[file_name].append((place, ours))
    return found, uniform


def _samples(file: IO[bytes], start: int, end: int, width: int, stride: int) -> bytes:
    size = width if stride > 1 else max(end - start, 1)
    samples = []
    for at in range(start, end, size * stride):
        file.seek(at)
        samples.append(file.read(size))
    return b"".join(samples)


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
