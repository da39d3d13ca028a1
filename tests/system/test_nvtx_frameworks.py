"""The annotations of PyTorch, NCCL and JAX give readable trees. All but the first need an NVIDIA GPU."""

import sys

import pytest

from kit import CLIENTS, ancestors, events, need_gpu, need_module, record, report

STEPS = 20


def traced(module, *arguments):
    need_module(module)
    # NCCL listens for the other ranks, and there are none.
    record(sys.executable, CLIENTS / "nvtx/frameworks.py", *arguments, env={"NCCL_SOCKET_IFNAME": "lo"})
    found = report()
    assert (found["lost"], found["misuse"]) == (0, 0)
    assert [row["name"] for row in found["rows"] if row["unfinished"] or "=" in row["name"]] == []
    return events(), {row["name"]: row["calls"] for row in found["rows"]}


@pytest.mark.parametrize("device", ["cpu", "cuda"])
def test_emit_nvtx_gives_one_row_for_each_operator(device):
    if device == "cuda":
        need_gpu()
    table, calls = traced("torch", "train", device)
    assert (calls["step"], calls["aten::linear"], calls["Optimizer.step#SGD.step"]) == (
        STEPS,
        2 * STEPS,
        STEPS,
    )
    assert len(calls) < 60
    products = [event for event in table if event["name"] == "aten::addmm"]
    assert ancestors(table, products[0]) == ["aten::linear", "step"]
    assert products[0]["args"]["sizes"] == "[[16], [4, 8], [8, 16], [], []]"
    for key in "seq", "op_id":
        assert len({int(event["args"][key]) for event in products}) == 2 * STEPS


def test_nccl_ends_what_it_begins_and_gives_each_messages_size():
    need_gpu()
    table, calls = traced("torch", "all_reduce")
    [init] = (event for event in table if event["name"] == "ncclCommInitRankConfig")
    assert (init["args"]["No. of ranks"], init["args"]["Rank"]) == (1, 0)
    reductions = [event for event in table if event["name"] == "ncclAllReduce"]
    assert len(reductions) == calls["step"] == STEPS
    for event in reductions:
        assert (event["args"]["Message size [bytes]"], event["args"]["Reduction operation"]) == (4000, "Sum")
        assert ancestors(table, event) == ["step"]


def test_jax_names_modules_passes_and_operations_without_ids():
    need_gpu()
    table, calls = traced("jax", "jit")
    assert calls["XlaModule:jit_layer"] == STEPS
    assert calls["XlaPass:dce"] > 1
    thunks = [event for event in table if event["name"].startswith("Thunk:")]
    assert any("XlaModule:jit_layer" in ancestors(table, event) for event in thunks)
    assert all(event["name"] == f"Thunk:{event['args']['hlo_op']}" for event in thunks)
