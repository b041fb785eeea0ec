"""Chooses which images a reservoir keeps, so that every image shown is equally likely to be among them."""

import math
from dataclasses import dataclass

import torch


def admitted(count: int, shown: int, filled: int, capacity: int) -> dict[int, int]:
    """Maps each place that changes to the one of the next `count` images that takes it (Vitter, 1985).

    `shown` images came before these, and `filled` of the reservoir's `capacity` places are in use.
    """
    shown_with_each = torch.arange(shown + 1, shown + count + 1)
    drawn = (torch.rand(count, dtype=torch.float64) * shown_with_each).long().tolist()
    taken = {}
    for image in range(count):
        has_free_place = filled + image < capacity
        place = filled + image if has_free_place else drawn[image]
        if place < capacity:
            taken[place] = image
    return taken


@dataclass(frozen=True)
class Allotment:
    """Divides a memory that grows with the classes between the earlier tasks and the present one.

    An ordinary reservoir would give all new room to the newest task, because what it has dropped cannot come back. Here
    each task gets the places that keep its images as likely to be stored as all earlier ones. Images count once,
    however many epochs show them, so a long first task does not leave the later ones without places.
    """

    phase: float
    """It is added to counts before they are rounded down. It is drawn once, so rounding errors do not add up."""
    probability: float = 1.0
    """The probability that any one image so far is stored. It can only fall."""
    all_images: int = 0
    task_images: int = 0
    old_places: int = 0
    new_places: int = 0

    @classmethod
    def empty(cls) -> "Allotment":
        return cls(phase=_uniform())

    def following(self, stored: int, task_images: int, capacity: int) -> "Allotment":
        """Returns the next task's allotment, where the memory holds `stored` images and may now hold `capacity`."""
        all_images = self.all_images + task_images
        probability = min(self.probability, capacity / all_images)
        places = min(capacity, math.floor(probability * all_images + self.phase))
        old_places = min(stored, math.floor(stored * probability / self.probability + _uniform()))
        return Allotment(self.phase, probability, all_images, task_images, old_places, max(0, places - old_places))

    def admitted(self, batch: list[int], shown: int, stored: list[int]) -> dict[int, int]:
        """Maps each place that changes to the image of `batch` that takes it, after `shown` showings in this task.

        The task's first pass is an ordinary reservoir on its own places. In pass k, a stored image takes its own place
        again with probability 1/k, so what is kept with it comes from any of its showings alike.
        """
        own = stored[self.old_places :]
        unseen = min(len(batch), max(0, self.task_images - shown))
        taken = admitted(unseen, shown, len(own), self.new_places)
        holders = dict(enumerate(own)) | {place: batch[image] for place, image in taken.items()}
        place_of = {row: place for place, row in holders.items()}
        for image in range(unseen, len(batch)):
            passes = (shown + image) // self.task_images + 1
            if batch[image] in place_of and _uniform() < 1 / passes:
                taken[place_of[batch[image]]] = image
        return {self.old_places + place: image for place, image in taken.items()}


def _uniform() -> float:
    return float(torch.rand((), dtype=torch.float64))
