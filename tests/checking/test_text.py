import numpy as np
import pytest

import hilbench
from hilbench.errors import InputError
from hilbench.scenario.workload import Workload
from hilbench.workloads import reference, sentences
from hilbench.workloads.runner.loop import padding, tensors
from hilbench.workloads.runner.loop.engine import JobError, Port
from tests.checking.encoders import TABLE, save_encoder, save_tokenizer
from tests.rig.scenarios import write_scenario


def ports(*names):
    return [Port(name, (None, None), "int64", axes=("batch", "length")) for name in names]


TEXT = ports("input_ids", "attention_mask")


def fed(tmp_path, model, length, batch=None, **arrays):
    np.savez(tmp_path / "x.npz", **arrays)
    settings = tensors.InputSettings([str(tmp_path / "x.npz")], {"length": length}, batch)
    return [array.tolist() for array in next(tensors.all_examples(model, settings)).inputs]


@pytest.mark.parametrize(
    ("ids", "mask", "length", "new_ids", "new_mask"),
    [
        ([5, 6, 7, 1], [1, 1, 1, 0], 5, [5, 6, 7, 1, 1], [1, 1, 1, 0, 0]),
        ([5, 6, 7, 1], [1, 1, 1, 0], 3, [5, 6, 7], [1, 1, 1]),
        ([5, 6, 7, 1], [1, 1, 1, 0], 2, [5, 7], [1, 1]),
        ([1, 5, 6], [0, 1, 1], 4, [1, 1, 5, 6], [0, 0, 1, 1]),
        ([5, 6], None, 3, [5, 6, 0], [1, 1, 0]),
    ],
)
def test_tokens_are_brought_to_the_cases_length(tmp_path, ids, mask, length, new_ids, new_mask):
    arrays = {"input_ids": [ids]} | ({"attention_mask": [mask]} if mask else {})
    assert fed(tmp_path, TEXT, length, **arrays) == [[new_ids], [new_mask]]


def test_a_padding_mask_is_the_other_way_round_and_one_sequence_fills_a_batch(tmp_path):
    assert fed(tmp_path, ports("ids", "padding_mask"), 3, 2, ids=[[5, 6]]) == [
        [[5, 6, 0]] * 2,
        [[0, 0, 1]] * 2,
    ]


def test_without_a_mask_nothing_is_padded(tmp_path):
    with pytest.raises(JobError, match=r"is 1x2, and input 'ids' is \?x3"):
        fed(tmp_path, ports("ids"), 3, ids=[[5, 6]])


def test_only_an_axis_that_follows_the_tokens_has_padding():
    def infer(inputs):
        states = TABLE[inputs[0]]
        pooled = (states * inputs[1][..., None]).sum(axis=1)
        leaking = states + states.mean(axis=1, keepdims=True)
        return [states, states.transpose(0, 2, 1), pooled, leaking]

    # As many tokens as features, so that the sizes tell nothing.
    padded = [np.array([[2, 3, 4, 0, 0, 0, 0, 0]]), np.array([[1, 1, 1, 0, 0, 0, 0, 0]])]
    full = [np.full((1, 8), 2), np.ones((1, 8), int)]
    assert padding.token_axes(TEXT, [full, padded], infer) == [1, 2, None, None]
    assert padding.token_axes(TEXT, [full], infer) == []


def with_text(tmp_path, content, **check):
    (tmp_path / "s.txt").write_bytes(content)
    check = {"inputs": tmp_path / "s.txt"} | check
    return Workload(runtime="onnxruntime", model=save_encoder(tmp_path / "m.onnx"), check=check)


@pytest.mark.parametrize(
    ("encoding", "accented"), [("utf-8", "e\u0301"), ("utf-8-sig", "é"), ("utf-16", "é"), ("cp1252", "é")]
)
def test_sentences_as_editors_save_them(tmp_path, encoding, accented):
    save_tokenizer(tmp_path)
    workload = with_text(tmp_path, f"the caf{accented} sat \r\n\r\ncat".encode(encoding))
    found = sentences.one_by_one(tmp_path / "s.txt", workload)
    assert {name: own["arr_0"].tolist() for name, own in found.items()} == {
        "s.txt:1": [[2, 5, 4]],
        "s.txt:3": [[3]],
    }


@pytest.mark.parametrize(
    ("content", "tokenizer", "cause"),
    [
        (b"cat", None, "no tokenizer.json beside the model"),
        (b"cat", "{}", "is not a Hugging Face tokenizer.json"),
        (b"\n", "{}", "has 0 sentences"),
        (b"cat\n" * 1001, "{}", "has 1,001 sentences"),
    ],
    ids=["no tokenizer", "another file", "empty", "too many"],
)
def test_mistakes_show_before_the_device_is_touched(tmp_path, content, tokenizer, cause):
    if tokenizer:
        (tmp_path / "tokenizer.json").write_text(tokenizer)
    assert cause in dict(reference.problems(with_text(tmp_path, content)))["check"]


def test_sentences_are_not_taken_for_a_tensor_to_time(tmp_path):
    save_tokenizer(tmp_path)
    with_text(tmp_path, b"cat")
    workload = {"runtime": "onnxruntime", "model": "m.onnx", "inputs": "s.txt", "check": True}
    with pytest.raises(InputError, match=r"Sentences go under `check\.inputs`"):
        hilbench.run(write_scenario(tmp_path, workload=workload), "local", tmp_path / "run")


def test_a_model_that_differs_only_in_its_padding_is_right(tmp_path):
    save_tokenizer(tmp_path)
    save_encoder(tmp_path / "fp32.onnx")
    save_encoder(tmp_path / "other.onnx", np.vstack([-TABLE[:1], TABLE[1:]]))
    (tmp_path / "s.txt").write_text("the cat sat\n")
    np.savez(tmp_path / "s.npz", input_ids=[[2, 3, 0], [4, 0, 0]], attention_mask=[[1, 1, 0], [1, 0, 0]])
    check = {"reference": "fp32.onnx", "inputs": ["s.txt", "s.npz"]}
    workload = {
        "runtime": "onnxruntime",
        "model": "other.onnx",
        "shape": {"sequence_length": 8},
        "check": check,
    }
    scenario = write_scenario(
        tmp_path,
        workload=workload,
        measure={"warmup": 0, "iterations": 1},
        conditions={"max_busy": "off"},
    )
    (case,) = hilbench.run(scenario, "local", tmp_path / "run").cases

    assert (case.accuracy.max_error, case.accuracy.compared) == (0, "without padding")
    assert {each["name"] for each in case.accuracy.inputs} == {"s.txt:1", "s.npz[0]", "s.npz[1]"}
