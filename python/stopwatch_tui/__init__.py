"""The trainer's side of stopwatch-tui: log metrics, obey a stop, end on the best weights.

Each framework's adapter is a submodule, such as `stopwatch_tui.keras`, so that importing this
package imports no framework.
"""

from ._best_weights import BestWeights
from ._ranks import Ranks
from ._stop import Point, Stop
from ._stopwatch import Stopwatch

__all__ = ["BestWeights", "Point", "Ranks", "Stop", "Stopwatch"]
