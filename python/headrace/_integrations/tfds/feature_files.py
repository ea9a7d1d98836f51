"""features.json, in the present form and the older one, and the label files beside it."""

from __future__ import annotations

import json
import re
from typing import Any

from headrace._integrations.tfds import features
from headrace._io import paths
from headrace._ops.parsing.files import read_file

_PACKAGE = "tensorflow_datasets.core.features."


def read_text(path: str) -> str:
    text: str = read_file(path).numpy().decode("utf-8-sig")
    return text


def _unwrap(entry: dict[str, Any]) -> tuple[str, dict[str, Any], bool]:
    """The class's name, its fields, and whether those are a proto's."""
    if "type" in entry:
        name, content, is_proto = entry["type"], entry["content"], "proto_cls" in entry
    else:
        name, is_proto = entry["pythonClassName"], "jsonFeature" not in entry
        content = next(value for value in entry.values() if isinstance(value, dict))
        content = content if is_proto else content["json"]
    return name, json.loads(content) if isinstance(content, str) else content, is_proto


def _size(value: Any) -> int | None:
    return None if value is None or int(value) < 0 else int(value)


def _labels(directory: str, stem: str | None, count: Any) -> features.ClassLabel:
    path = paths.join(directory, f"{stem}.labels.txt")
    lines = read_text(path).split("\n") if paths.exists(path) else []
    return features.ClassLabel(num_classes=_size(count), names=[line.strip() for line in lines if line.strip()])


def from_json(entry: dict[str, Any], directory: str, stem: str | None = None) -> features.FeatureConnector:
    """`stem` is how the names of this feature's own files begin."""
    class_name, content, is_proto = _unwrap(entry)
    kind = class_name.rpartition(".")[2] if class_name.startswith(_PACKAGE) or "." not in class_name else None
    feature: features.FeatureConnector
    if kind == "FeaturesDict":
        prefix = "" if stem is None else f"{stem}-"
        members = content.get("features", {}) if is_proto else content
        feature = features.FeaturesDict(
            {name: from_json(member, directory, prefix + name.replace("/", ".")) for name, member in members.items()}
        )
    elif kind in ("Sequence", "Dataset"):
        length = _size(content.get("length", 0))
        feature = getattr(features, kind)(from_json(content["feature"], directory, stem), length)
    else:
        fields = {re.sub("[A-Z]", lambda letter: "_" + letter[0].lower(), key): content[key] for key in content}
        feature = _leaf(kind, fields, directory, stem) or features.Unknown(class_name)
    feature.doc = entry.get("description", "")
    return feature


def _leaf(kind: str | None, fields: dict[str, Any], directory: str, stem: str | None) -> Any:
    def chosen(*names: str) -> dict[str, Any]:
        return {name: fields[name] for name in ("dtype", *names) if fields.get(name)}

    sizes = fields.get("shape") or []
    shape = tuple(map(_size, sizes.get("dimensions", []) if isinstance(sizes, dict) else sizes))
    match kind:
        case "Tensor":
            return features.Tensor(shape=shape, **chosen("encoding", "optional"))
        case "Scalar":
            return features.Scalar(**chosen("optional"))
        case "Text":
            return features.Tensor(shape=[None], dtype="int64") if fields.get("use_encoder") else features.Text()
        case "ClassLabel":
            return _labels(directory, stem, fields.get("num_classes"))
        case "BBoxFeature":
            return features.BBoxFeature()
        case "Image":
            return features.Image(shape=shape, **chosen("encoding_format"))
        case "LabeledImage":
            labels = _labels(directory, stem, fields.get("label", {}).get("numClasses"))
            return features.LabeledImage(labels=labels, shape=shape, **chosen("encoding_format"))
        case "Video":
            return features.Video(features.Image(shape=shape[1:], **chosen("encoding_format")), shape[0])
        case "Audio":
            rate = _size(fields.get("sample_rate"))
            return features.Audio(shape=shape, sample_rate=rate, **chosen("file_format", "encoding", "lazy_decode"))
        case "Translation" if not fields.get("use_encoder"):
            return features.Translation(fields["languages"])
        case "TranslationVariableLanguages":
            return features.TranslationVariableLanguages(fields.get("languages"))
    return None
