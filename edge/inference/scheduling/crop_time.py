"""Limits the time for which crops keep frames waiting, and shares that among cameras and classifiers."""

from typing import Dict, Iterable, List, NamedTuple, Optional, Tuple

from edge.core.attributes import Crop

_SHARE = 0.04  # of all time
_SAVINGS = 0.1  # seconds that may be spent ahead, so that objects which come into view are classified at once

_Account = Tuple[str, str]  # a camera and a classifier


class _Debt(NamedTuple):
    seconds: float
    last_crop_seconds: float


class CropTime:
    """Keeps an account for each classifier on each camera. It has no clock of its own.

    A crop that keeps a frame waiting runs up a debt. A small share of the passing time pays off all debts in equal
    parts, so one that is slow or never stops asking only makes itself wait.
    """

    def __init__(self) -> None:
        self._debts: Dict[_Account, _Debt] = {}
        self._paid_until = 0.0

    def pass_time(self, now: float) -> None:
        self._pay_off(list(self._debts), _SHARE * (now - self._paid_until))
        self._paid_until = now

    def note_idle(self, seconds: float) -> None:
        """Notes that the engine stood idle. That pays for those whose crops would have fitted into the pause."""
        if self._debts:
            fitting = [account for account, debt in self._debts.items() if debt.last_crop_seconds <= seconds]
            self._pay_off(fitting, seconds)

    def out_of_time(self, camera: str) -> List[str]:
        """Returns the classifiers that must wait before their next crop of this camera."""
        return [
            classifier
            for (debtor_camera, classifier), debt in self._debts.items()
            if debtor_camera == camera and debt.seconds >= self._debt_limit
        ]

    def next_crop(self, camera: str, crops: Iterable[Crop]) -> Optional[Crop]:
        """Returns the first of the crops whose classifiers owe least, or None if all must wait."""
        chosen = None
        least_debt = self._debt_limit
        for crop in crops:
            debt = self._owed((camera, crop.classifier))
            if debt < least_debt:
                chosen = crop
                least_debt = debt
        return chosen

    def spend(self, camera: str, classifier: str, seconds: float) -> None:
        account = camera, classifier
        self._debts[account] = _Debt(self._owed(account) + seconds, seconds)

    @property
    def _debt_limit(self) -> float:
        return _SAVINGS / max(1, len(self._debts))

    def _owed(self, account: _Account) -> float:
        return self._debts[account].seconds if account in self._debts else 0.0

    def _pay_off(self, accounts: List[_Account], seconds: float) -> None:
        """Pays in equal parts. The smallest debts come first, so that what they leave over goes to the others."""
        accounts = sorted(accounts, key=self._owed)
        for paid_count, account in enumerate(accounts):
            debt = self._debts.pop(account)
            payment = min(debt.seconds, seconds / (len(accounts) - paid_count))
            seconds -= payment
            if payment < debt.seconds:
                self._debts[account] = debt._replace(seconds=debt.seconds - payment)
