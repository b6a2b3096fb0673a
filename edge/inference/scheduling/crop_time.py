"""Limits the time for which crops keep frames waiting, and shares that among cameras and classifiers."""

from typing import Dict, Iterable, List, Optional, Tuple

from edge.core.attributes import Crop

_SHARE = 0.04  # of all time
_SAVINGS = 0.1  # seconds that may be spent ahead, so that objects which come into view are classified at once
# A long crop is charged at most this many times what the one before it took. More is a stall of the whole process, as
# when it is swapped, and a debt of two seconds would silence the classifier for most of a minute.
_MOST_SLOWDOWN = 3

_Account = Tuple[str, str]  # a camera and a classifier


class CropTime:
    """Keeps an account for each classifier on each camera. It has no clock of its own.

    A crop that keeps a frame waiting runs up a debt. A small share of the passing time pays off all debts in equal
    parts, so one that is slow or never stops asking only makes itself wait.
    """

    def __init__(self) -> None:
        self._debts: Dict[_Account, float] = {}  # seconds
        self._last_crop_seconds: Dict[str, float] = {}  # by classifier, as measured
        self._last_charges: Dict[str, float] = {}
        self._paid_until = 0.0

    def pass_time(self, now: float) -> None:
        self._pay_off(list(self._debts), _SHARE * (now - self._paid_until))
        self._paid_until = now

    def note_idle(self, seconds: float) -> None:
        """Notes that the engine stood idle. That pays for those whose crops would have fitted into the pause."""
        if self._debts:
            fitting = [(camera, name) for camera, name in self._debts if self._last_charges[name] <= seconds]
            self._pay_off(fitting, seconds)

    def out_of_time(self, camera: str) -> List[str]:
        """Returns the classifiers that must wait before their next crop of this camera."""
        return [
            classifier
            for (debtor_camera, classifier), debt in self._debts.items()
            if debtor_camera == camera and debt >= self._debt_limit
        ]

    def next_crop(self, camera: str, crops: Iterable[Crop]) -> Optional[Crop]:
        """Returns the first of the crops whose classifiers owe least, or None if all must wait."""
        chosen = None
        least_debt = self._debt_limit
        for crop in crops:
            debt = self._debts.get((camera, crop.classifier), 0.0)
            if debt < least_debt:
                chosen = crop
                least_debt = debt
        return chosen

    def spend(self, camera: str, classifier: str, seconds: float) -> None:
        highest_charge = max(_SAVINGS, _MOST_SLOWDOWN * self._last_crop_seconds.get(classifier, 0.0))
        charge = min(seconds, highest_charge)
        self._last_crop_seconds[classifier] = seconds
        self._last_charges[classifier] = charge
        self._debts[camera, classifier] = self._debts.get((camera, classifier), 0.0) + charge

    @property
    def _debt_limit(self) -> float:
        return _SAVINGS / max(1, len(self._debts))

    def _pay_off(self, accounts: List[_Account], seconds: float) -> None:
        """Pays in equal parts. The smallest debts come first, so that what they leave over goes to the others."""
        accounts = sorted(accounts, key=self._debts.__getitem__)
        for paid_count, account in enumerate(accounts):
            debt = self._debts.pop(account)
            payment = min(debt, seconds / (len(accounts) - paid_count))
            seconds -= payment
            if payment < debt:
                self._debts[account] = debt - payment
