"""Tiny copies of the official layouts. Each image is black, but for a box that has its class's shade."""

import pickle

import numpy as np
from PIL import Image
from scipy.io import savemat

LEFT, TOP, WIDTH, HEIGHT = 3, 5, 14, 6


def shade(label):
    return 50 + 10 * label


def _write_image(path, label):
    pixels = np.zeros((16, 20), np.uint8)
    pixels[TOP : TOP + HEIGHT, LEFT : LEFT + WIDTH] = shade(label)
    path.parent.mkdir(parents=True, exist_ok=True)
    Image.fromarray(pixels).save(path, "PNG")


def _images(classes):
    """Three for training and one for testing in each class."""
    return enumerate([(label, is_test) for is_test in (0, 1, 0, 0) for label in range(1, classes + 1)], 1)


def write_cub(root, classes):
    names = {label: f"{label:03}.Bird_{label}" for label in range(1, classes + 1)}
    tables = {"classes": names, "images": {}, "image_class_labels": {}, "train_test_split": {}, "bounding_boxes": {}}
    for number, (label, is_test) in _images(classes):
        _write_image(root / "images" / names[label] / f"{number}.jpg", label)
        values = f"{names[label]}/{number}.jpg", label, 1 - is_test, f"{LEFT}.0 {TOP}.0 {WIDTH}.0 {HEIGHT}.0"
        for table, value in zip(list(tables.values())[1:], values, strict=True):
            table[number] = value
    for name, table in tables.items():
        (root / f"{name}.txt").write_text("".join(f"{key} {value}\n" for key, value in table.items()))
    return root


def write_cars(root, classes, edition="split"):
    names = np.array([f"Van C/V {label}" for label in range(1, classes + 1)], dtype=object)
    entries = []
    for number, (label, is_test) in _images(classes):
        folder = "car_ims" if edition == "whole" else "cars_test" if is_test else "cars_train"
        _write_image(root / folder / f"{number}.jpg", label)
        box = LEFT + 1, TOP + 1, LEFT + WIDTH, TOP + HEIGHT
        entries.append((*box, label, is_test, f"{number}.jpg", f"{folder}/{number}.jpg"))
    fields = ["bbox_x1", "bbox_y1", "bbox_x2", "bbox_y2", "class", "test", "fname", "relative_im_path"]
    table = np.array(entries, dtype=[(field, object) for field in fields])
    if edition == "whole":
        savemat(root / "cars_annos.mat", {"annotations": table, "class_names": names})
        return root
    (root / "devkit").mkdir()
    savemat(root / "devkit/cars_meta.mat", {"class_names": names})
    savemat(root / "devkit/cars_train_annos.mat", {"annotations": table[table["test"] == 0]})
    savemat(root / "cars_test_annos_withlabels.mat", {"annotations": table[table["test"] == 1]})
    if edition == "nested":
        for inner, outer in [("devkit", "car_devkit"), ("cars_train", "cars_train"), ("cars_test", "cars_test")]:
            moved = (root / inner).rename(root / "moving")
            (root / outer).mkdir()
            moved.rename(root / outer / inner)
    return root


def write_cifar(root, classes):
    """Each image has its class's shade in the red channel alone."""
    root.mkdir(parents=True)
    files = {"meta": {"fine_label_names": [f"thing_{label}" for label in range(classes)]}}
    for split, is_test in (("train", 0), ("test", 1)):
        labels = [label - 1 for _, (label, of_test) in _images(classes) if of_test == is_test]
        data = np.zeros((len(labels), 3, 1024), np.uint8)
        data[:, 0] = shade(np.array(labels) + 1)[:, None]
        files[split] = {"data": data.reshape(-1, 3072), "fine_labels": labels}
    for name, content in files.items():
        (root / name).write_bytes(pickle.dumps(content, protocol=2))
    return root


def write_cifar10(root, classes):
    """The same images, with the training ones dealt out to five files."""
    files = {path.name: pickle.loads(path.read_bytes()) for path in write_cifar(root, classes).iterdir()}
    train, test = ({"data": files[split]["data"], "labels": files[split]["fine_labels"]} for split in ("train", "test"))
    batches = {f"data_batch_{n + 1}": {key: values[n::5] for key, values in train.items()} for n in range(5)}
    for name, content in (
        batches | {"test_batch": test, "batches.meta": {"label_names": files["meta"]["fine_label_names"]}}
    ).items():
        (root / name).write_bytes(pickle.dumps(content, protocol=2))
    return root


def write_imagenet(root, classes, tiny=False):
    names, lines = [f"n{label:08}" for label in range(1, classes + 1)], []
    for number, (label, is_test) in _images(classes):
        name = names[label - 1]
        folders = (f"train/{name}/images", "val/images") if tiny else (f"train/{name}", f"val/{name}")
        _write_image(root / folders[is_test] / f"{number}.JPEG", label)
        lines += [f"{number}.JPEG\t{name}\t0\t0\t9\t9\n"] * is_test
    if tiny:
        (root / "wnids.txt").write_text("\n".join(reversed(names)))
        (root / "val" / "val_annotations.txt").write_text("".join(lines))
    return root
