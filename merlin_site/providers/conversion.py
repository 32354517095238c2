"""Converts a model's safetensors folder for Ollama, and puts right what Ollama's converter only guesses."""

import contextlib
import hashlib
import io
import json
import re
from collections.abc import Callable
from pathlib import Path

import msgspec
from msgspec import Struct

from merlin_site.providers.chat_template import GREETING, ChatTemplate, read_settings, read_template
from merlin_site.providers.faults import RejectedError, UnavailableError
from merlin_site.providers.protocol import Json
from merlin_site.text.terminal import note

TAG = "embedded:latest"
VERBATIM_TAG = "embedded:verbatim"
"""The same weights, which take a message as the whole prompt."""
_VERSION = 3
"""Raise it when a model converted earlier must be converted again."""
_PRE_TOKENIZER, _ADD_BOS = "tokenizer.ggml.pre", "tokenizer.ggml.add_bos_token"
# Ollama's converter knows a pre-tokenizer only by the pattern of its Split step. These are llama.cpp's names for
# the ones that have no such step.
_PRE_TOKENIZERS: dict[tuple[str, ...], str] = {("ByteLevel",): "gpt-2", ("Digits", "ByteLevel"): "smollm"}


class Conversion(Struct, frozen=True, kw_only=True):
    version: int
    template: ChatTemplate | None = None
    """Set where merlin renders the prompts, and sends them to VERBATIM_TAG."""
    added_start: str = ""
    """The start of a prompt that Ollama adds by itself."""


def finished_conversion(store: Path) -> Conversion | None:
    with contextlib.suppress(FileNotFoundError, msgspec.DecodeError):
        conversion = msgspec.json.decode((store / "ready").read_bytes(), type=Conversion)
        return conversion if conversion.version == _VERSION else None
    return None


def convert(model: str, source: Path, store: Path, ollama: Callable[..., str]) -> None:
    """`ollama` runs a command on the server that keeps its models in `store`, and gives the output."""
    note(f"Converting {model} for Ollama (once)...")
    try:
        template = read_template(source)
        start = _added_start(source, template) if template else ""
        pre_tokenizer = _pre_tokenizer(read_settings(source / "tokenizer.json"))
        # Ollama's own default is 1.1, which steers a model away from the names and numbers in its prompt.
        penalty = read_settings(source / "generation_config.json").get("repetition_penalty") or 1
        penalty = msgspec.convert(penalty, float)
    except (msgspec.DecodeError, UnicodeDecodeError, RejectedError) as error:
        fix = "check its tokenizer files, generation_config.json and chat template"
        raise UnavailableError(f'cannot read "{model}" ({error}); {fix}') from error

    def create(tag: str, modelfile: str, *flags: str) -> None:
        (store / "Modelfile").write_text(modelfile, encoding="utf-8")
        ollama("create", tag, *flags, "-f", str(store / "Modelfile"))

    parameters = f"PARAMETER repeat_penalty {penalty}\n"
    create(TAG, f'FROM "{source.resolve()}"\n{parameters}', "-q", "q8_0")
    made = ollama("show", TAG, "--modelfile")
    # For a few architectures Ollama has its own code for the prompt, and uses no template at all.
    if re.search(r"^RENDERER ", made, re.MULTILINE):
        template = None
    else:
        weights = store / "models/blobs" / re.findall(r"^FROM .*(sha256-\w+)", made, re.MULTILINE)[0]
        mended = store / "mended.gguf"
        if _mend_tokenizer(model, weights, mended, pre_tokenizer, bool(start) if template else None):
            create(TAG, f'FROM "{mended}"\n{parameters}')
            mended.unlink()
    if template:
        create(VERBATIM_TAG, f'FROM {TAG}\nTEMPLATE """{verbatim_template(template)}"""\n')
    _remove_unused_blobs(store / "models")
    (store / "ready").write_bytes(
        msgspec.json.encode(Conversion(version=_VERSION, template=template, added_start=start))
    )


def verbatim_template(template: ChatTemplate) -> str:
    """An Ollama template that prints a message unchanged.

    Its branches never run. Ollama reads them to learn how the model marks its thinking and its tool calls.
    """
    thinking = "{{ if .Thinking }}<think>{{ .Thinking }}</think>{{ end }}" if "</think>" in template.source else ""
    marker = template.call_marker()
    calls = "" if marker is None else "{{ if .ToolCalls }}" + marker + "{ {{ $.Tools }}{{ end }}"
    # Results record the digest of Ollama's model, which this makes depend on the makers' template.
    digest = hashlib.sha256(json.dumps([template.source, template.special_tokens]).encode()).hexdigest()
    return "{{/* " + digest + " */}}{{ range .Messages }}{{ .Content }}" + thinking + calls + "{{ end }}"


def _added_start(source: Path, template: ChatTemplate) -> str:
    """Ollama may add the beginning-of-sequence token only where the template would have written it."""
    token = template.special_tokens.get("bos_token", "")
    starts_with_it = template.render([GREETING]).startswith(token)
    return token if starts_with_it and read_settings(source / "tokenizer_config.json").get("add_bos_token") else ""


def _pre_tokenizer(tokenizer: Json) -> str | None:
    whole = tokenizer.get("pre_tokenizer") or {}
    steps = whole.get("pretokenizers", [whole])
    is_usual = all(step.get("individual_digits", True) and step.get("use_regex", True) for step in steps)
    return _PRE_TOKENIZERS.get(tuple(step.get("type") for step in steps)) if is_usual else None


def _mend_tokenizer(model: str, weights: Path, into: Path, pre_tokenizer: str | None, add_bos: bool | None) -> bool:
    """Writes a copy of the weights with these settings, if they differ, and says whether it did."""
    import gguf
    from gguf.scripts.gguf_new_metadata import MetadataDetails, copy_with_new_metadata, get_field_data

    reader = gguf.GGUFReader(weights)
    changes = {}
    if get_field_data(reader, "tokenizer.ggml.model") == "gpt2" and get_field_data(reader, _PRE_TOKENIZER) == "default":
        if not pre_tokenizer:
            problem = f'Ollama cannot tell how "{model}" splits text into tokens, so its scores could be too low'
            raise UnavailableError(f'{problem}; pull a GGUF of it into your own Ollama, and use type = "ollama"')
        changes[_PRE_TOKENIZER] = MetadataDetails(gguf.GGUFValueType.STRING, pre_tokenizer)
    if add_bos is not None and get_field_data(reader, _ADD_BOS) != add_bos:
        changes[_ADD_BOS] = MetadataDetails(gguf.GGUFValueType.BOOL, add_bos)
    if not changes:
        return False
    writer = gguf.GGUFWriter(into, arch=get_field_data(reader, "general.architecture"), endianess=reader.endianess)
    with contextlib.redirect_stderr(io.StringIO()):  # It draws a progress bar.
        copy_with_new_metadata(reader, writer, changes, remove_metadata=[])
    return True


def _remove_unused_blobs(models: Path) -> None:
    """Conversion leaves the weights behind several times over."""
    manifests = "".join(path.read_text() for path in (models / "manifests").rglob("*") if path.is_file())
    for blob in (models / "blobs").iterdir():
        if blob.is_file() and blob.name.removeprefix("sha256-") not in manifests:
            blob.unlink()
