"""Loading `hf/` models: formats, devices and precisions, and files that change."""

import json
from copy import deepcopy
from importlib.util import find_spec

import pytest
import tiny_models
from tiny_models import torch, transformers

import listbias
from listbias.runs import folder, status

ONE_PICK = {"methods": ["json-schema"], "lengths": [3], "select": 1, "temperatures": [0]}


def scores(model):
    return listbias.select(["a", "b", "c"], model=model, remedy="separate", prompt="?").scores


def edit_config(model_folder, **settings):
    file = model_folder / "config.json"
    file.write_text(json.dumps(json.loads(file.read_text()) | settings))


@pytest.mark.parametrize("kind", ["llama", "mistral"], ids=["packed", "alone"])
@pytest.mark.parametrize(
    "keys",
    [
        {},
        {"temperatures": [1]},
        {"exact": True},
        {"methods": ["plain"]},
        {"methods": ["plain+separate"]},
    ],
    ids=["greedy", "sampled", "exact", "free text", "scored"],
)
def test_an_overflow_stops_the_model_and_names_the_precision(run, tmp_path, kind, keys):
    model = {"id": tiny_models.overflowing(tmp_path / "model", kind), "max_tokens": 16}
    with pytest.raises(listbias.ListbiasError, match="In float16"):
        run(model | {"params": {"dtype": "float16"}}, **ONE_PICK | keys)
    assert not status.answered(tmp_path / "run")


def test_a_model_that_overflows_in_float16_runs_in_bfloat16(run, tmp_path):
    model = {"id": tiny_models.overflowing(tmp_path / "model"), "params": {"dtype": "bfloat16"}}
    assert set(run(model, **ONE_PICK)["outcome"]) == {"ok"}
    assert folder.read_manifest(tmp_path / "run")["models"][model["id"]]["precision"] == "bfloat16"


def test_a_process_gets_the_weights_that_a_folder_holds_now(tmp_path):
    wanted = scores(tiny_models.saved(tmp_path / "other", seed=1))
    before = scores(model := tiny_models.saved(tmp_path / "model"))
    tiny_models.saved(tmp_path / "model", seed=1)
    assert scores(model) == pytest.approx(wanted) != before


def test_unchanged_weights_are_loaded_once(tmp_path, monkeypatch):
    before = scores(model := tiny_models.saved(tmp_path))
    monkeypatch.delattr(transformers.AutoModelForCausalLM.__base__, "from_pretrained")
    assert scores(model) == before


def test_an_open_selector_keeps_its_weights_while_their_file_is_overwritten(tmp_path):
    wanted = scores(model := tiny_models.saved(tmp_path / "model"))
    tiny_models.saved(tmp_path / "other", seed=1)
    with listbias.Selector(model=model, remedy="separate") as selector:
        selector.select(["x", "y"], prompt="?")
        with (tmp_path / "model" / "model.safetensors").open("r+b") as file:
            file.write((tmp_path / "other" / "model.safetensors").read_bytes())
        assert selector.select(["a", "b", "c"], prompt="?").scores == pytest.approx(wanted)


def test_the_device_is_recorded_and_changes_no_id(run, tmp_path):
    model = tiny_models.saved(tmp_path / "model")
    named = run({"id": model, "params": {"device": "cpu"}}, **ONE_PICK)
    assert folder.read_manifest(tmp_path / "run")["models"][model]["device"] == "cpu"
    assert named["trial_id"].equals(run(model, out="unnamed", **ONE_PICK)["trial_id"])


@pytest.mark.parametrize(
    ("params", "why"),
    [
        ({"device": "cuda:99"}, "cannot use the `device` 'cuda:99'"),
        ({"device": "gpu"}, "cannot use the `device` 'gpu'"),
        ({"dtype": "fp16"}, "'fp16' is not a `dtype`"),
    ],
)
def test_a_device_or_precision_that_does_not_exist_is_named(run, params, why):
    with pytest.raises(listbias.InputError, match=why):
        run({"id": "hf/m", "params": params})


@pytest.mark.parametrize(
    ("package", "settings"),
    [
        ("gptqmodel", {"quant_method": "awq", "bits": 4}),
        ("gptqmodel", {"quant_method": "gptq", "bits": 4}),
        ("bitsandbytes", {"quant_method": "bitsandbytes", "load_in_4bit": True}),
        ("compressed_tensors", {"quant_method": "compressed-tensors"}),
    ],
)
def test_a_quantised_checkpoint_names_what_it_needs(run, tmp_path, package, settings):
    if find_spec(package):
        pytest.skip(f"{package} is installed")
    model = tiny_models.saved(tmp_path / "model")
    edit_config(tmp_path / "model", quantization_config=settings)
    with pytest.raises(listbias.InputError, match=f"quantised with {settings['quant_method']}"):
        run(model)


def test_tensors_that_the_files_lack_are_not_made_up(run, tmp_path):
    model = tiny_models.saved(tmp_path / "model")
    edit_config(tmp_path / "model", num_hidden_layers=3)
    with pytest.raises(listbias.InputError, match="lack 9 of the model's tensors"):
        run(model)


def test_a_damaged_file_of_weights_is_no_traceback(run, tmp_path):
    model = tiny_models.saved(tmp_path / "model")
    (tmp_path / "model" / "model.safetensors").write_bytes(b"half a download")
    with pytest.raises(listbias.InputError, match="Cannot load"):
        run(model)


def test_a_model_that_also_sees_images_answers_as_its_text_model_does(tmp_path):
    """Mistral Small 3.1 has this class, and keeps its template with its processor."""
    tokenizer = deepcopy(tiny_models.tokenizer())
    text = tiny_models.model("mistral", len(tokenizer), sliding_window=None)
    wanted = scores(tiny_models.saved(tmp_path / "text", "mistral", sliding_window=None))
    vision = {"hidden_size": 8, "intermediate_size": 8, "num_hidden_layers": 1}
    config = transformers.Mistral3Config(
        text_config=text.config,
        vision_config=vision | {"num_attention_heads": 1},
        tie_word_embeddings=False,
    )
    whole = transformers.Mistral3ForConditionalGeneration(config)
    whole.model.language_model.load_state_dict(text.model.state_dict())
    whole.lm_head.weight = torch.nn.Parameter(text.lm_head.weight)
    whole.save_pretrained(tmp_path / "whole")
    template, tokenizer.chat_template = tokenizer.chat_template, None
    tokenizer.save_pretrained(tmp_path / "whole")
    (tmp_path / "whole" / "chat_template.json").write_text(json.dumps({"chat_template": template}))
    assert scores(f"hf/{tmp_path / 'whole'}") == pytest.approx(wanted, rel=1e-4)
