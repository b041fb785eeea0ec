"""Decodes a study's images into the cache before any training, and names all that is wrong with them at once.

Of a data set that is too large for that, the cache gets lists of files, and trials decode what they need.
"""

import os
import threading
from collections.abc import Callable, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
from rich.filesize import decimal

from cil_bench.base.checksums import checksum_notes, write_checksum
from cil_bench.base.errors import InputError, listed
from cil_bench.base.files import cache_folder, free_bytes, replacing
from cil_bench.base.hashing import digest
from cil_bench.base.warnings import DataWarning
from cil_bench.data.decoding.file_lists import file_list, holds_file_list
from cil_bench.data.decoding.findings import Findings
from cil_bench.data.leakage import shared_images
from cil_bench.data.sources.base import Source, Split
from cil_bench.plan.settings import PlannedStream
from cil_bench.spec.trial import ClassData, Framing
from cil_bench.store.cache.image_faults import FindingsByClass, check_scale, check_visible, image_warnings

# Raise this when the same files decode to other pixels. It is part of the data's id, by which folders are merged.
DECODING_VERSION = 1
# Each thread holds one image at its full size.
_MAX_THREADS = 8
_DECODED_LIMIT = "CIL_BENCH_DECODED_GB"
_DEFAULT_DECODED_GB = 16
_UNCHECKED = DataWarning(
    "The images are too many to decode first, so test images among the training ones go unnoticed."
)


class StreamToDecode(NamedTuple):
    """Pairs a stream with whether it is a search's, which never reads test images."""

    stream: PlannedStream
    is_search: bool


class _ClassImages(NamedTuple):
    """Names one class's images in one split, and says how they are decoded. They make one file in the cache."""

    source: Source
    name: str
    split: Split
    framing: Framing
    value_range: tuple[float, ...]
    uncropped: bool

    @classmethod
    def of(cls, stream: PlannedStream, name: str, split: Split, uncropped: bool = False) -> "_ClassImages":
        value_range = tuple(stream.dataset.value_range or ())
        return cls(stream.source, name, split, stream.framing, value_range, uncropped)

    def image_count(self) -> int:
        return self.source.count(self.name, self.split)

    def cache_entry(self) -> str:
        fingerprint = self.source.fingerprint(self.name, self.split)
        return image_entry(fingerprint, self.framing, self.value_range, self.uncropped)


def image_entry(fingerprint: str, framing: Framing, value_range: Sequence[float] = (), uncropped: bool = False) -> str:
    """Returns the path within the cache of the files with this fingerprint, once they are decoded in this way."""
    # The usual way goes by its size alone. These names are part of every stored trial, and so must not change.
    how = [framing.size] if framing.is_plain and not uncropped else [*framing, uncropped]
    return f"images/{digest(DECODING_VERSION, fingerprint, *how, *value_range)}.npy"


class DecodedImages:
    """Decodes images into the cache, and remembers where each class went and what was found in it."""

    def __init__(self, announce: Callable[[str], None], entries: set[str]) -> None:
        """`announce` tells the user something. The cache entries of the decoded classes are added to `entries`."""
        self._announce = announce
        self._entries = entries
        self._announcing = threading.Lock()
        self._entry_of: dict[_ClassImages, str] = {}
        self._findings: dict[_ClassImages, Findings] = {}
        self._only_listed: set[_ClassImages] = set()
        self._leak_counts: dict[frozenset[_ClassImages], int | None] = {}

    def prepare(self, streams: Sequence[StreamToDecode], uncropped_too: bool) -> None:
        """Decodes what these streams read, and then refuses faulty images or warns of them.

        With `uncropped_too`, the training images are also kept whole, for methods that crop them at random.
        """
        wanted = []
        for stream, is_search in streams:
            for name, split in _classes_and_splits(stream, is_search):
                wanted.append(_ClassImages.of(stream, name, split))
                if uncropped_too and split == "train":
                    wanted.append(_ClassImages.of(stream, name, split, uncropped=True))
        missing = [images for images in dict.fromkeys(wanted) if images not in self._entry_of]
        self._only_listed |= _too_large_to_decode(missing)
        _refuse_if_too_large([images for images in missing if images not in self._only_listed])
        self._decode_all(missing)

        for stream, is_search in streams:
            found = self._findings_of(stream, is_search)
            check_scale(stream, found)
            check_visible(stream, found)
            for warning in image_warnings(stream, found):
                self._announce(f"Warning: {warning}")
            if not is_search:
                self.leaked_images(stream)

    def warnings(self, stream: PlannedStream) -> list[DataWarning]:
        """Returns the warnings about the training and test images of a prepared stream."""
        warnings = list(image_warnings(stream, self._findings_of(stream, is_search=False)))
        return [*warnings, _UNCHECKED] if self.leaked_images(stream) is None else warnings

    def class_data(self, stream: PlannedStream, name: str, is_search: bool, uncropped: bool) -> ClassData:
        """Describes a prepared class for a trial, by the cache entries that the trial reads."""
        return ClassData(
            name=name,
            train=self._entry(stream, name, "train"),
            train_images=stream.source.count(name, "train"),
            test=None if is_search else self._entry(stream, name, "test"),
            uncropped=self._entry(stream, name, "train", uncropped=True) if uncropped else None,
        )

    def leaked_images(self, stream: PlannedStream) -> int | None:
        """Returns how many test images are also training images, and warns of them the first time that it is asked.

        It does not refuse them, because official data sets have such images too. `None` means that the images
        are decoded on demand, and so were not compared.
        """
        training_images = frozenset(_ClassImages.of(stream, name, "train") for name in stream.classes)
        if training_images not in self._leak_counts:
            self._leak_counts[training_images] = self._find_leaks(stream)
        return self._leak_counts[training_images]

    def _find_leaks(self, stream: PlannedStream) -> int | None:
        train = self._files(stream, "train")
        test = self._files(stream, "test")
        if any(map(holds_file_list, [*train.values(), *test.values()])):
            self._announce(f"Warning: {_UNCHECKED}")
            return None
        pairs = shared_images(train, test, stream.framing)
        lines = []
        for (test_class, test_row), (train_class, train_row) in pairs:
            test_image = stream.source.describe(test_class, "test", test_row)
            train_image = stream.source.describe(train_class, "train", train_row)
            lines.append(f"  {test_image} = {train_image}")
        if pairs:
            self._announce(f"Warning: {len(pairs):,} of the test images are also training images:\n{listed(lines)}")
        return len(pairs)

    def _entry(self, stream: PlannedStream, name: str, split: Split, uncropped: bool = False) -> str:
        return self._entry_of[_ClassImages.of(stream, name, split, uncropped)]

    def _files(self, stream: PlannedStream, split: Split) -> dict[str, Path]:
        """Returns the decoded file of each class in a split."""
        return {name: cache_folder() / self._entry(stream, name, split) for name in stream.classes}

    def _findings_of(self, stream: PlannedStream, is_search: bool) -> FindingsByClass:
        found = {}
        for name, split in _classes_and_splits(stream, is_search):
            found[name, split] = self._findings[_ClassImages.of(stream, name, split)]
        return found

    def _decode_all(self, missing: Sequence[_ClassImages]) -> None:
        """Decodes classes in several threads, and reports all that cannot be read in one error."""
        threads = ThreadPoolExecutor(min(os.cpu_count() or 1, _MAX_THREADS))
        try:
            problems = [problem for problem in threads.map(self._try_to_decode, missing) if problem]
        finally:
            # Ctrl-C must not wait for the classes that have not started.
            threads.shutdown(cancel_futures=True)
        if not problems:
            return
        message = listed(dict.fromkeys(problems))
        downloads = str(cache_folder() / "datasets")
        if any(downloads in problem for problem in problems):
            message += "\nThe cache's download is damaged. Run `cil-bench cache --clear datasets`, and then this again."
        raise InputError(message)

    def _try_to_decode(self, images: _ClassImages) -> str | None:
        """Decodes one class unless the cache has it, and returns what is wrong with its files, if anything."""
        try:
            entry = images.cache_entry()
            file = cache_folder() / entry
            findings = Findings.from_notes(checksum_notes(file), images.image_count())
            # A file that another machine's run sent here has no findings, and so is decoded again too.
            if not findings or holds_file_list(file):
                is_too_large = images in self._only_listed
                findings = self._list(images, file, findings) if is_too_large else self._decode(images, file)
        except InputError as error:
            return str(error)
        self._entry_of[images] = entry
        self._findings[images] = findings
        self._entries.add(entry)
        return None

    def _list(self, images: _ClassImages, file: Path, known: Findings | None) -> Findings:
        """Lists a class's files, which may have moved since the last run. Only the first of them is examined."""
        listed = file_list(images.source.plain_files(images.name, images.split) or [])
        if known and np.array_equal(listed, np.load(file)):
            return known
        findings = Findings()
        # The same files are also listed for their centre crops, and examined there.
        if not images.uncropped:
            next(findings.noting(images.source.load(images.name, images.split, images.value_range)))
        with replacing(file) as scratch, scratch.open("wb") as target:
            np.save(target, listed)
        write_checksum(file, vars(findings))
        return findings

    def _decode(self, images: _ClassImages, file: Path) -> Findings:
        # This import is slow, and a study whose images are all in the cache does without it.
        from cil_bench.data.decoding.class_arrays import decode

        with self._announcing:
            self._announce(f"Decoding images into {cache_folder()}")
        load = partial(images.source.load, images.name, images.split, images.value_range)
        findings = decode(load, images.image_count(), images.framing, images.uncropped, file)
        write_checksum(file, vars(findings))
        return findings


def _too_large_to_decode(classes: Sequence[_ClassImages]) -> set[_ClassImages]:
    """Returns the classes to decode on demand. There are none unless all together are above the limit."""
    try:
        limit = float(os.environ.get(_DECODED_LIMIT, _DEFAULT_DECODED_GB)) * 10**9
    except ValueError:
        raise InputError(f"{_DECODED_LIMIT} must be a number of gigabytes, such as {_DEFAULT_DECODED_GB}.") from None
    if sum(_decoded_bytes(images, images.framing.resize) for images in classes) <= limit:
        return set()
    sides = {}
    for images in classes:
        # Decoding will name what cannot be read.
        with suppress(InputError):
            sides[images] = _stored_side(images)
    if sum(_decoded_bytes(images, side) for images, side in sides.items()) <= limit:
        return set()
    # Small squares are stored as they are, and enlarged in another way. They take little room.
    of_full_size = [images for images, side in sides.items() if side >= images.framing.size]
    return {images for images in of_full_size if images.source.plain_files(images.name, images.split)}


def _refuse_if_too_large(classes: Sequence[_ClassImages]) -> None:
    """Refuses to start decoding if the cache's disk has too little room for these classes."""
    free = free_bytes(cache_folder())
    # This bound needs no file to be opened, and usually settles the question.
    at_most = sum(_decoded_bytes(images, images.framing.resize) for images in classes)
    if at_most <= free:
        return
    needed = 0
    for images in classes:
        # Decoding will name what cannot be read.
        with suppress(InputError):
            if not (cache_folder() / images.cache_entry()).exists():
                needed += _decoded_bytes(images, _stored_side(images))
    if needed > free:
        problem = f"decoded, these images need {decimal(needed)} in {cache_folder()}, where {decimal(free)} are free."
        raise InputError(f"{problem} Make room, lower dataset.image_size, or move the cache with CIL_BENCH_CACHE.")


def _stored_side(images: _ClassImages) -> int:
    """Estimates from its first image the side at which a class is stored. Small square images keep their own."""
    width, height = _size_of_first(images)
    if width == height and width < images.framing.size:
        return width
    return images.framing.resize if images.uncropped else images.framing.size


def _size_of_first(images: _ClassImages) -> tuple[int, int]:
    """Reads a plain file's header where it can, since decoding an image for each of a thousand classes is slow."""
    from PIL import Image

    files = images.source.plain_files(images.name, images.split)
    if files and files[0].box is None:
        # Loading, below, names what is wrong with a file.
        with suppress(Exception), Image.open(files[0].path) as header:
            return header.size
    return next(images.source.load(images.name, images.split, images.value_range)).size


def _decoded_bytes(images: _ClassImages, side: int) -> int:
    """Returns the size of a class as squares of this side, with one byte for each of three colours."""
    return images.image_count() * 3 * side**2


def _classes_and_splits(stream: PlannedStream, is_search: bool) -> list[tuple[str, Split]]:
    splits: list[Split] = ["train"] if is_search else ["train", "test"]
    return [(name, split) for name in stream.classes for split in splits]
