"""Past a limit a graph is refused in a second, and below it the time grows as the graph does."""

import numpy as np
import onnx
import pytest
from onnx import helper, numpy_helper
from recipes.builder import Builder

from ..e2e.oracles import TINY
from .bounded import assert_refused_quickly, run_bounded

ONE = numpy_helper.from_array(np.ones(1, np.float32))


def sizes(*values):
    return np.array(values, np.int64)


def graph_of(body, shape=("n",)):
    """A model of one input, whose output is what `body(node, x)` gives."""
    node = Builder(18)
    node.output(node("Identity", body(node, node.input("x", shape)), output="y"), None)
    return node.model()


def counting(node, count):
    return node("Range", np.float32(0), np.float32(count), np.float32(1))


def repeated(count, step):
    def body(node, x):
        for index in range(count):
            x = step(node, x, index)
        return x

    return body


def doubling_functions(levels, nodes):
    """Each calls the one before twice. The first is `nodes`, from "a" to "b"."""
    opsets = [helper.make_opsetid("", 18), helper.make_opsetid("local", 1)]
    model = graph_of(lambda node, x: node(f"F{levels}", x, domain="local"))
    for level in range(levels + 1):
        model.functions.append(
            helper.make_function("local", f"F{level}", ["a"], ["b"], nodes, opsets)
        )
        calls = [("a", "c"), ("c", "b")]
        nodes = [helper.make_node(f"F{level}", [i], [o], domain="local") for i, o in calls]
    return model


def nested_branches(depth):
    def branch(nodes):
        return helper.make_graph(nodes, "g", [], [helper.make_tensor_value_info("y", 1, None)])

    nodes = [helper.make_node("Identity", ["x"], ["y"])]
    for _ in range(depth):
        nodes = [helper.make_node("If", ["x"], ["y"], then_branch=branch(nodes))]
    return graph_of(lambda node, x: node("If", x, then_branch=branch(nodes)))


def shuffled(node, x, _):
    return node("Reshape", node("Transpose", x), sizes(3, 5))


def a_long_chain_that_all_read(node, x):
    table = counting(node, 5000)
    for _ in range(3000):
        table = node("Sin", table)
        x = node("Add", x, table)
    return x


def another_condition(node, x, index):
    unequal = node("Equal", node("Size", x), np.int64(index + 100))
    return node("Where", unequal, node("Neg", x), x)


def a_shape_from(node, value):
    return node("ConstantOfShape", node("Cast", node("ReduceMin", value), to=7))


NEGATE = [helper.make_node("Neg", ["a"], ["b"])]
LONG_EQUATION = [helper.make_node("Einsum", ["a"], ["b"], equation="i" + " " * 100_000)]
PAST_A_LIMIT = {
    "elements": (
        lambda: graph_of(lambda node, x: node("Expand", x, sizes(2**18, 2**18, 1))),
        "limit of 68719476736 elements",
    ),
    "elements that overflow": (
        lambda: graph_of(lambda node, x: node("Tile", x, sizes(2**62))),
        "limit of 68719476736 elements",
    ),
    "declared rank": (lambda: graph_of(lambda node, x: x, [1] * 17), "the limit is 16"),
    "computed rank": (
        lambda: graph_of(
            repeated(4, lambda node, x, _: node("Gather", x, node("Cast", x, to=7))), [2, 2]
        ),
        "limit of 16",
    ),
    "nodes": (lambda: b"\x3a\x02\x0a\x00" * 1_000_001, "more than 1000000 nodes"),
    "fields": (lambda: b"\x08\x00" * 16_000_001, "more than 16000000 fields"),
    "nodes of functions": (lambda: doubling_functions(20, NEGATE), "more than 1000000 nodes"),
    "attributes of functions": (lambda: doubling_functions(17, LONG_EQUATION), "attributes"),
    "nested functions": (lambda: doubling_functions(40, NEGATE), "nest more than 24 deep"),
    "nested subgraphs": (lambda: nested_branches(24), "nest more than 24 deep"),
    "a large constant": (
        lambda: graph_of(lambda node, x: node("ConstantOfShape", sizes(2**30), value=ONE)),
        "constant folding",
    ),
    "a product of constants": (
        lambda: graph_of(
            lambda node, x: node("MatMul", *[node("Expand", 2.0, sizes(4096, 4096))] * 2)
        ),
        "constant folding",
    ),
    "a small result of much work": (
        lambda: graph_of(lambda node, x: node("Sin", node("ReduceMax", counting(node, 2**30)))),
        "constant folding",
    ),
    "a shape from much work": (
        lambda: graph_of(lambda node, x: a_shape_from(node, counting(node, 2**26))),
        "constant folding",
    ),
    "constants that are read again": (
        lambda: graph_of(a_long_chain_that_all_read, [5000]),
        "constant folding",
    ),
    "tables of Resize": (
        lambda: graph_of(
            repeated(100, lambda node, x, i: node("Resize", x, "", "", sizes(2**22 - i))), [3]
        ),
        "constant folding",
    ),
    "movements": (lambda: graph_of(repeated(2000, shuffled), [3, 5]), "limit of 256"),
    "conditions": (lambda: graph_of(repeated(1100, another_condition)), "limit of 1024"),
}


def inspect(run_model, tmp_path, model):
    contents = model if isinstance(model, bytes) else model.SerializeToString()
    (tmp_path / "model.onnx").write_bytes(contents)
    return run_bounded(run_model, "inspect", tmp_path / "model.onnx", "--threads", 1)


@pytest.mark.parametrize("name", PAST_A_LIMIT)
def test_past_a_limit(run_model, tmp_path, name):
    make, cause = PAST_A_LIMIT[name]
    assert_refused_quickly(inspect(run_model, tmp_path, make()), cause)


def test_what_is_too_much_to_fold_early_is_still_computed(graphs):
    count = 9_000_000

    def body(node, x):
        return node("Add", x, node("Neg", node("ReduceMax", counting(node, count))))

    graphs.agrees(graph_of(body), {"x": np.float32([1])}, {"y": np.float32([2 - count])})


def test_an_unrolled_loop_is_one_condition(graphs):
    def body(node, x):
        steps = [node("Slice", x, sizes(i), sizes(i + 1)) for i in range(1500)]
        return node("Concat", *reversed(steps), axis=0)

    x = np.arange(1501, dtype=np.float32)
    graphs.agrees(graph_of(body), {"x": x}, {"y": x[1499::-1]})


def test_more_memory_than_there_is(run_model, tmp_path):
    model = graph_of(lambda node, x: node("CumSum", node("Tile", x, sizes(2**33)), np.int64(0)))
    onnx.save(model, tmp_path / "model.onnx")
    np.save(tmp_path / "x.npy", np.float32([1]))
    outcome = run_bounded(run_model, "run", tmp_path / "model.onnx", "-i", tmp_path / "x.npy")
    assert_refused_quickly(outcome, "out of memory")


def siblings(count):
    def body(node, x):
        weights = (np.full((1, 1), i + 2.0) for i in range(count))
        return node("Concat", *(node("MatMul", x, weight) for weight in weights), axis=0)

    return graph_of(body, ["n", 1])


def readers_of_factors(count):
    def body(node, x):
        scaled = repeated(count, lambda node, x, _: node("Neg", x))(node, x)
        return node("Sum", *(node("MatMul", scaled, node("Add", x, i + 1.0)) for i in range(count)))

    return graph_of(body, ["n", "n"])


def growing_sizes(count):
    return graph_of(repeated(count, lambda node, y, _: node("Concat", y, "x", axis=0)))


def parts_of_a_join(count):
    def body(node, x):
        joined = node("Concat", *[x] * count, axis=0)
        parts = node.several([f"p{i}" for i in range(count)], "Split", joined, num_outputs=count)
        return node("Concat", *reversed(parts), axis=0)

    return graph_of(body, [2])


@pytest.mark.slow
@pytest.mark.parametrize("make", [siblings, readers_of_factors, growing_sizes, parts_of_a_join])
def test_a_wide_graph_takes_linear_time(run_model, tmp_path, make):
    small, large = (inspect(run_model, tmp_path, make(count)) for count in (500, 5000))
    print(f"{small.seconds:.2f} s, then {large.seconds:.2f} s")
    assert small.status == large.status == 0, large.message
    assert large.seconds < 20 * small.seconds


def deepened(name, layers):
    """A tiny export with its second layer repeated, each copy with weights of its own."""
    model = onnx.load(TINY / name / "model.onnx")
    nodes = list(model.graph.node)
    first, second = ([node for node in nodes if f"/layer.{i}/" in node.name] for i in (0, 1))
    source, result = first[-1].output[0], second[-1].output[0]
    weights = {tensor.name: numpy_helper.to_array(tensor) for tensor in model.graph.initializer}
    inner = {output for node in second for output in node.output}
    inner |= {i for node in second for i in node.input if i in weights and weights[i].size > 16}
    rng, last = np.random.default_rng(0), source
    for layer in range(layers - 2):
        names = {name: f"{layer}:{name}" for name in inner} | {source: last}
        for name in sorted(inner & weights.keys()):
            copy = weights[name] * rng.uniform(0.9, 1.1, weights[name].shape).astype(np.float32)
            model.graph.initializer.append(numpy_helper.from_array(copy, names[name]))
        for node in second:
            sides = {s: [names.get(n, n) for n in getattr(node, s)] for s in ("input", "output")}
            added = model.graph.node.add(name=f"{layer}:{node.name}", op_type=node.op_type, **sides)
            added.attribute.extend(node.attribute)
        last = names[result]
    for node in second:
        node.input[:] = [last if name == source else name for name in node.input]
    return model


@pytest.mark.parametrize("precision", ["fast", pytest.param("high", marks=pytest.mark.slow)])
def test_ten_times_the_depth_loads_in_about_ten_times_as_long(run_model, tiny_copy, precision):
    layers = 12
    folder, seconds = tiny_copy("bert-opset11"), []
    for depth in (layers, 10 * layers):
        onnx.save(deepened("bert-opset11", depth), folder / "model.onnx")
        command = ["embed", folder, "the mill", "--precision", precision, "--threads", 1]
        outcomes = [run_bounded(run_model, *command) for _ in range(2)]
        assert outcomes[0].status == 0, outcomes[0].message
        seconds.append(min(outcome.seconds for outcome in outcomes))
    assert run_model.json("inspect", folder, "--json")["operators"]["Attention"] == 10 * layers
    print(f"{layers} layers in {seconds[0]:.3f} s, and {10 * layers} in {seconds[1]:.3f} s")
    assert seconds[1] < 15 * seconds[0]
