import numpy as np
import pytest
import torch
from text_graphs import write_encoder
from transformers import AutoModel, AutoTokenizer

from umbel.bosq import encoder as module
from umbel.bosq.encoder import Encoder
from umbel.errors import SettingsError

TEXTS = ["cell gene", "", "mast " * 900, "old violin chord note", "cell gene", "tide"]


def test_batches_match_float32_one_text_at_a_time(encoder, monkeypatch):
    monkeypatch.setattr(module, "TEXTS_AT_ONCE", 3)
    tokenizer, model = AutoTokenizer.from_pretrained(encoder), AutoModel.from_pretrained(encoder)
    for text, found in zip(TEXTS, Encoder(str(encoder), 32).encode(TEXTS), strict=True):
        mean = model(**tokenizer(text, truncation=True, max_length=32, return_tensors="pt"))[0][0].mean(0)
        assert float(torch.cosine_similarity(mean.detach(), torch.from_numpy(found), dim=0)) > 0.999


def test_the_cache_is_keyed_by_text_model_and_length(encoder, tmp_path):
    def needs_the_model(folder, limit, texts):
        (encoding := Encoder(str(folder), limit)).encode(texts)
        return "_loaded" in vars(encoding)

    first = Encoder(str(encoder), 32).encode(TEXTS)
    assert not needs_the_model(encoder, 32, TEXTS[::-1])
    assert np.array_equal(Encoder(str(encoder), 32).encode(TEXTS[::-1]), first[::-1])
    assert needs_the_model(encoder, 32, ["keel"])
    assert needs_the_model(encoder, 16, TEXTS)
    assert needs_the_model(write_encoder(tmp_path / encoder.name, seed=1), 32, TEXTS)


def test_a_bad_model_or_limit_is_named(encoder, tmp_path):
    with pytest.raises(SettingsError, match=r"no model\.safetensors"):
        Encoder(str(tmp_path), 32)
    with pytest.raises(SettingsError, match="is no folder"):
        Encoder(str(tmp_path / "absent"), 32)
    with pytest.raises(SettingsError, match="256 at most"):
        Encoder(str(encoder), 512).encode(["cell"])
