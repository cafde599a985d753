"""What a library may do to a tensor as it saves it."""

from pathlib import Path

import pytest
import safetensors.torch
import torch

from stopwatch_tui._tensor_map import Mapper, map_path, read_state

HEADS, ROWS = 32, 256
FOLDER = Path("weights")

CHANGES = {
    "transposed": lambda weight: weight.T,
    "halved": lambda weight: weight.half(),
    "rotary": lambda weight: weight.view(HEADS, -1, 2, ROWS).transpose(1, 2).reshape(ROWS, ROWS),
}


def round_trip(state, saved):
    FOLDER.mkdir()
    saved = {name: tensor.contiguous() for name, tensor in saved.items()}
    safetensors.torch.save_file(saved, FOLDER / "model.safetensors")
    Mapper().write(FOLDER, state, changing=state)
    torch.testing.assert_close(read_state(FOLDER), state, rtol=0, atol=0)


@pytest.mark.parametrize("name", ["weight", "renamed"])
@pytest.mark.parametrize("change", CHANGES)
def test_a_tensor_that_was_changed_in_saving_comes_back_as_it_was(change, name):
    weight = torch.randn(ROWS, ROWS)
    round_trip({"weight": weight}, {name: CHANGES[change](weight)})


@pytest.mark.parametrize("prefix", ["", "renamed."])
def test_what_the_library_saved_is_not_saved_again(prefix):
    state = {
        "large": torch.randn(ROWS, ROWS, dtype=torch.bfloat16),
        "small": torch.randn(2048),
        "count": torch.tensor(7),
        "mask": torch.tensor([True, False]),
        "empty": torch.zeros(0, 3),
    }
    round_trip(state, {prefix + name: tensor for name, tensor in state.items()})
    assert map_path(FOLDER).stat().st_size < 4096


@pytest.mark.parametrize("first", [torch.randn, torch.zeros])
def test_a_map_is_repeated_unless_a_change_could_have_hidden_in_it(first):
    mapper, change = Mapper(), CHANGES["rotary"] if first is torch.zeros else lambda weight: weight
    for turn, weight in enumerate([first(ROWS, ROWS), torch.randn(ROWS, ROWS)]):
        state, folder = {"weight": weight, "tied": weight}, Path(f"save-{turn}")
        folder.mkdir()
        safetensors.torch.save_file({"weight": change(weight)}, folder / "model.safetensors")
        is_repeated = mapper.repeat(folder)
        assert is_repeated == (turn == 1 and first is torch.randn)
        if not is_repeated:
            mapper.write(folder, state, changing=state)
        torch.testing.assert_close(read_state(folder), state, rtol=0, atol=0)
