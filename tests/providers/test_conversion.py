"""A converted model must split text as its own tokenizer does."""

import gguf
import pytest

from merlin_site.providers.conversion import _mend_tokenizer
from merlin_site.providers.faults import UnavailableError


def weights(tmp_path, rule):
    writer = gguf.GGUFWriter(tmp_path / "weights.gguf", "llama")
    writer.add_tokenizer_model("gpt2")
    writer.add_tokenizer_pre(rule)
    writer.write_header_to_file()
    writer.write_kv_data_to_file()
    writer.close()
    return tmp_path / "weights.gguf"


def test_a_model_whose_splitting_rule_is_unknown_is_refused(tmp_path):
    with pytest.raises(UnavailableError, match=r'how "odd" splits text.*type = "ollama"'):
        _mend_tokenizer("odd", weights(tmp_path, "default"), tmp_path / "mended.gguf", None, None)


def test_a_rule_that_ollama_found_is_left_alone(tmp_path):
    assert not _mend_tokenizer("known", weights(tmp_path, "qwen2"), tmp_path / "mended.gguf", None, None)
