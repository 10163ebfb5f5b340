"""`demo --ptz`: the sample people cross the simulated hall, before a master and a slave."""

from typing import NamedTuple

from streamwatch.faces.aligner import Aligner
from streamwatch.faces.finder import FaceFinder
from streamwatch.faces.photos import Portraits, read_photo
from streamwatch.ptz.geometry import load
from streamwatch.ptz.steering import Tally
from streamwatch.simulation import samples
from streamwatch.simulation.corridor import Walker
from streamwatch.simulation.onvif_device import KINDS
from streamwatch.simulation.rig import Rig
from streamwatch.tracking.worker import Worker
from streamwatch.tracklet import Tracklet

SECONDS, DEPTHS = 17, (8.6, 5.9)
WALKS = (
    # photo, start, metres sideways, clothes
    ("subject-05", 1, (-2.8, 1.4), (130, 80, 50)),
    ("stranger", 6, (2.2, -1.9), (60, 100, 60)),
    ("subject-10", 6, (2.8, -1.3), (70, 60, 150)),
    ("subject-30", 11, (-3.0, 1.2), (120, 70, 110)),
)


class Filmed(NamedTuple):
    master_alone: list[Tracklet]
    paired: list[Tracklet]
    tally: Tally


def film() -> Filmed:
    portraits, folder, alone, paired = Portraits(), samples.folder() / "hall", [], []
    walkers = [
        Walker(
            portraits.central(read_photo(folder / f"{name}.jpg")).shot, start, start + 4.5, sideways, DEPTHS, clothes
        )
        for name, start, sideways, clothes in WALKS
    ]
    with Rig(KINDS["absolute"]) as rig:
        pair, master = rig.worker(load(folder / "calibration.json")), Worker("hall", FaceFinder(), Aligner())
        for frame, tracklets in rig.watch(pair, walkers, SECONDS):
            alone += master.process(frame)
            paired += tracklets
    return Filmed(alone + master.finish(), paired + pair.finish(), pair.steering.tally)
