import json
import shutil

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


def configured(encoder, folder, pooling, modules=("Transformer", "Pooling"), prompt=None):
    """The encoder with the files that sentence-transformers writes."""
    shutil.copytree(encoder, folder)
    listed = [
        {
            "idx": i,
            "name": str(i),
            "path": f"{i}_{kind}" * (i > 0),
            "type": f"sentence_transformers.models.{kind}",
        }
        for i, kind in enumerate(modules)
    ]
    (folder / "modules.json").write_text(json.dumps(listed))
    if prompt:
        settings = {"prompts": {"passage": prompt}, "default_prompt_name": "passage"}
        (folder / "config_sentence_transformers.json").write_text(json.dumps(settings))
    if pooling:
        (folder / "1_Pooling").mkdir()
        (folder / "1_Pooling" / "config.json").write_text(
            json.dumps({"word_embedding_dimension": 32, **pooling})
        )
    return str(folder)


@pytest.mark.parametrize(
    ("pooling", "prompt"),
    [
        ({"pooling_mode_cls_token": True, "pooling_mode_mean_tokens": False}, None),
        ({"pooling_mode_mean_sqrt_len_tokens": True}, "old note "),
        *(({"pooling_mode": mode}, None) for mode in ("max", "lasttoken", "weightedmean")),
    ],
)
def test_pooling_matches_sentence_transformers_and_has_its_own_cache(encoder, tmp_path, pooling, prompt):
    from sentence_transformers import SentenceTransformer

    folder = configured(encoder, tmp_path / encoder.name, pooling, prompt=prompt)
    expected = SentenceTransformer(folder, device="cpu").encode(TEXTS, normalize_embeddings=True)
    mean, found = (Encoder(name, 256).encode(TEXTS) for name in (str(encoder), folder))
    assert (found * expected).sum(axis=1).min() > 0.999 > (mean * expected).sum(axis=1).min()


@pytest.mark.parametrize(
    ("files", "problem"),
    [
        ({"pooling": None}, "lacks its 1_Pooling/config.json"),
        ({"pooling": {"pooling_mode": ["cls", "mean"]}}, "pools by cls and mean"),
        ({"pooling": {"pooling_mode": 7}}, "damaged"),
        ({"pooling": {"pooling_mode": "cls"}, "modules": ("Transformer", "Pooling", "Dense")}, "Dense"),
        ({"pooling": {"include_prompt": False}, "prompt": "note "}, "leaves its prompt out"),
    ],
)
def test_an_encoder_that_cannot_be_pooled_as_it_says_is_refused(encoder, tmp_path, files, problem):
    with pytest.raises(SettingsError, match=problem):
        Encoder(configured(encoder, tmp_path / "model", **files), 32)
