"""Released seqio and t5 run as they are, and give the values that they give on TensorFlow."""

import json

import pytest
import seqio_pipelines

RECORDED = json.loads(seqio_pipelines.RECORDED.read_text())


@pytest.fixture(scope="module")
def vocabularies(tmp_path_factory):
    return seqio_pipelines.register(tmp_path_factory.mktemp("seqio"))


@pytest.mark.parametrize("name", seqio_pipelines.PIPELINES)
def test_a_pipeline_gives_tensorflows_values(name, vocabularies):
    assert seqio_pipelines.summary(seqio_pipelines.PIPELINES[name](vocabularies)) == RECORDED[name]
