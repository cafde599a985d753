"""Run a command in tmux and draw its screen as a picture."""

from __future__ import annotations

import os
import subprocess
import time
from dataclasses import dataclass
from pathlib import Path

from PIL import Image, ImageDraw, ImageFont
from rich.cells import cell_len
from rich.console import Console
from rich.style import Style
from rich.text import Text

Colour = tuple[int, ...]

CELL_WIDTH, CELL_HEIGHT, FONT_SIZE, MARGIN = 18, 35, 30, 24
# The column and row of each bit of a braille character.
BRAILLE_DOTS = [(0, 0), (0, 1), (0, 2), (1, 0), (1, 1), (1, 2), (0, 3), (1, 3)]


@dataclass(frozen=True)
class Theme:
    text: Colour
    background: Colour


DARK = Theme((220, 223, 228), (22, 24, 29))
LIGHT = Theme((30, 30, 30), (255, 255, 255))


class Terminal:
    """A command in a tmux server of its own."""

    def __init__(self, command: list[str], size: tuple[int, int], folder: Path) -> None:
        self.size = size
        self.tmux = [
            "tmux",
            "-u",
            "-f",
            os.devnull,
            "-L",
            f"picture-{os.getpid()}-{time.monotonic_ns()}",
        ]
        self._ask(
            "new-session", "-d", "-x", str(size[0]), "-y", str(size[1]), "-c", str(folder), *command
        )

    def _ask(self, *words: str) -> str:
        return subprocess.run(
            [*self.tmux, *words], check=True, capture_output=True, encoding="utf-8"
        ).stdout

    def press(self, *keys: str) -> None:
        for key in keys:
            self._ask("send-keys", key)
            time.sleep(0.1)

    def wait_for(self, words: str, seconds: float = 60) -> None:
        deadline = time.monotonic() + seconds
        while words not in (screen := self._ask("capture-pane", "-p")):
            if time.monotonic() > deadline:
                raise TimeoutError(f"{words!r} never showed on:\n{screen}")
            time.sleep(0.02)

    def picture(self, theme: Theme = DARK) -> Image.Image:
        return draw(self._ask("capture-pane", "-p", "-e", "-N"), self.size, theme)

    def close(self) -> None:
        self._ask("kill-server")


def colours(style: Style, theme: Theme) -> tuple[Colour, Colour]:
    text = (
        theme.text
        if style.color is None or style.color.is_default
        else tuple(style.color.get_truecolor())
    )
    back = (
        theme.background
        if style.bgcolor is None or style.bgcolor.is_default
        else style.bgcolor.get_truecolor()
    )
    if style.dim:
        text = tuple((one + other) // 2 for one, other in zip(text, back))
    return (tuple(back), text) if style.reverse else (text, tuple(back))


def draw(ansi: str, size: tuple[int, int], theme: Theme) -> Image.Image:
    pixels = (size[0] * CELL_WIDTH + 2 * MARGIN, size[1] * CELL_HEIGHT + 2 * MARGIN)
    image = Image.new("RGB", pixels, theme.background)
    pen = ImageDraw.Draw(image)
    fonts = [
        ImageFont.truetype(name, FONT_SIZE)
        for name in ("DejaVuSansMono.ttf", "DejaVuSansMono-Bold.ttf")
    ]
    x, y = MARGIN, MARGIN
    for segment in Text.from_ansi(ansi).render(Console()):
        style = segment.style or Style()
        ink, back = colours(style, theme)
        for character in segment.text:
            if character == "\n":
                x, y = MARGIN, y + CELL_HEIGHT
                continue
            width = CELL_WIDTH * cell_len(character)
            if back != theme.background:
                pen.rectangle((x, y, x + width, y + CELL_HEIGHT), back)
            # The font has no braille, which many terminals also draw for themselves.
            if "\u2800" <= character <= "\u28ff":
                for bit, (column, row) in enumerate(BRAILLE_DOTS):
                    if ord(character) >> bit & 1:
                        pen.circle(
                            (x + (column + 0.5) * width / 2, y + (row + 0.5) * CELL_HEIGHT / 4),
                            2.9,
                            ink,
                        )
            else:
                pen.text((x, y), character, ink, fonts[bool(style.bold)])
            x += width
    return image
