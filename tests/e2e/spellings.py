"""Many ways to write attention, LayerNorm and Gelu as ONNX graphs.

Each table lists the options of one choice. `random_spelling` picks from them. The builders also
know a few options that no table lists: near misses, which change the meaning.
"""

import math
import random
from types import SimpleNamespace

import numpy as np
from onnx import TensorProto
from recipes.builder import Builder

from .oracles import LOWEST, normal

# What is computed.
ATTENTION_PROBLEMS = {
    "heads": [(3, 3), (1, 1), (4, 4), (4, 2), (6, 2), (2, 1)],
    "head_size": [4, 8, 12, 16],
    "visible": ["all", "padding", "causal", "causal padding"],
    "bias": [False, False, True],
}
# How it is written. The first of each is the plainest.
ATTENTION_SPELLINGS = {
    "projection": ["separate", "split", "sliced"],
    "shapes": ["constant", "computed", "inferred"],
    "repeat": ["expanded", "tiled"],
    "scale_at": ["scores", "q", "k", "both", "projection"],
    "scale_by": ["Div", "Mul", "computed"],
    "scores": ["plain", "swapped", "einsum", "merged"],
    "causal": ["range", "trilu", "table"],
    "mask": ["added", "selected", "selected inverse", "selected bias", "multiplied"],
    "fill": [-10000.0, -1e9, LOWEST],
    "softmax": ["last", "numbered", "transposed", "merged"],
    "guard": ["none", "nan", "cast", "identity"],
    "context": ["plain", "swapped", "einsum", "merged"],
    "output": ["transposed"],
    "exposes": [None],
}
NORM_PROBLEMS = {
    "width": [5, 16, 33, 768],
    "centred": [True, True, False],
    "beta": [True, False],
    "epsilon": [1e-12, 1e-5, 0.25],
}
NORM_SPELLINGS = {
    "opset": [18, 11, 13],
    "axis": [-1, 2],
    "mean": ["ReduceMean", "Div", "Mul"],
    "square": ["Pow", "Mul"],
    "centre_twice": [False, True],
    "root": ["Div", "Reciprocal", "one over", "Pow"],
    "gamma": ["vector"],
    "exposes": [None],
}
GELU_PROBLEMS = {"form": ["erf", "tanh"]}
GELU_SPELLINGS = {
    "half": ["last", "on x", "on gate", "distributed", "divided"],
    "erf": ["Div", "Mul"],
    "cubic": ["Pow", "Mul", "factored", "expanded"],
    "digits": [17, 8],
    "one": [1.0],
    "cubic_factor": [0.044715],
    "gate_input": ["x"],
    "exposes": [None],
}


def random_spelling(seed, *tables):
    rng = random.Random(seed)
    return {name: rng.choice(options) for table in tables for name, options in table.items()}


def plainest(table):
    return {name: options[0] for name, options in table.items()}


class Speller(Builder):
    def __init__(self, seed, choices):
        super().__init__(choices.get("opset", 18))
        self.how = SimpleNamespace(**choices)
        self.rng = random.Random(seed)

    def either_order(self, op, a, b):
        return self(op, *self.rng.sample([a, b], 2))

    def finish(self, result, rank, **intermediates):
        self.output(self("Identity", result, output="y"), [None] * 3)
        if self.how.exposes:
            self.output(intermediates[self.how.exposes], [None] * rank)
        return self.model()


class AttentionSpeller(Speller):
    WIDTH, MAX_LENGTH = 24, 80

    def size(self, tensor, axis):
        return self("Unsqueeze", self("Gather", self("Shape", tensor), axis), [0])

    def shape(self, *sizes):
        return self("Concat", *([s] if isinstance(s, int) else s for s in sizes), axis=0)

    def last_two_swapped(self, x):
        return self("Transpose", x, perm=[0, 1, 3, 2])

    def project(self, x):
        heads, kv_heads = self.how.heads
        widths = np.array([heads, kv_heads, kv_heads]) * self.how.head_size
        weight, bias = 0.3 * normal(1, self.WIDTH, widths.sum()), 0.2 * normal(2, widths.sum())
        ends = widths.cumsum()
        bounds = list(zip(ends - widths, ends, strict=True))

        def linear(start, end):
            product = self("MatMul", x, weight[:, start:end])
            return self.either_order("Add", product, bias[start:end])

        if self.how.projection == "separate":
            return [linear(start, end) for start, end in bounds]
        packed = linear(0, ends[-1])
        if self.how.projection == "split":
            return self.several(["q", "k", "v"], "Split", packed, widths, axis=-1)
        return [self("Slice", packed, [start], [end], [2]) for start, end in bounds]

    def split_heads(self, x, heads):
        size = self.how.head_size
        if self.how.shapes == "interleaved":
            return self("Transpose", self("Reshape", x, [0, 0, size, heads]), perm=[0, 3, 1, 2])
        shape = [0, 0, heads, size]
        if self.how.shapes != "constant":
            count = -1 if self.how.shapes == "inferred" else heads
            shape = self.shape(self.size(x, 0), self.size(x, 1), count, size)
        return self("Transpose", self("Reshape", x, shape), perm=[0, 2, 1, 3])

    def repeat_heads(self, x):
        heads, kv_heads = self.how.heads
        group = heads // kv_heads
        if group == 1:
            return x
        if self.how.repeat == "round robin":
            return self("Tile", x, [1, group, 1, 1])
        op = "Expand" if self.how.repeat == "expanded" else "Tile"
        repeated = self(op, self("Unsqueeze", x, [2]), [1, 1, group, 1, 1])
        shape = self.shape(self.size(x, 0), heads, self.size(x, 2), self.how.head_size)
        return self("Reshape", repeated, shape)

    def scaled(self, x, place, heads):
        """`heads` is a tensor whose last size is the head size."""
        split = self.how.scale_at == "both" and place in ("q", "k")
        if self.how.scale_at != place and not split:
            return x
        divisor = self.how.head_size ** (0.25 if split else 0.5)
        if self.how.scale_by == "per head":
            return self("Mul", x, normal(3, self.how.heads[0], 1, 1))
        if self.how.scale_by == "negative":
            return self("Div", x, -divisor)
        if self.how.scale_by == "capped":
            return self("Mul", self("Tanh", self("Div", x, 2 * divisor)), 2.0)
        if self.how.scale_by == "computed" and heads:
            root = self("Sqrt", self("Cast", self.size(heads, -1), to=TensorProto.FLOAT))
            factor = self("Div", 1.0, root)
            return self.either_order("Mul", x, self("Sqrt", factor) if split else factor)
        if self.how.scale_by == "Div":
            return self("Div", x, divisor)
        return self.either_order("Mul", x, 1 / divisor)

    def merged(self, x):
        return self("Reshape", x, self.shape(-1, self.size(x, 2), self.size(x, 3)))

    def unmerged(self, x):
        shape = self.shape(self.size("x", 0), self.how.heads[0], self.size(x, 1), self.size(x, 2))
        return self("Reshape", x, shape)

    def product(self, a, b, spelling):
        if spelling == "swapped":
            swap = self.last_two_swapped
            return swap(self("MatMul", swap(b), swap(a)))
        if spelling == "einsum":
            forms = [("bnij,bnjk->bnik", a, b), ("bhkd,bhqk->bhqd", b, a)]
            equation, *operands = self.rng.choice(forms)
            return self("Einsum", *operands, equation=equation)
        if spelling == "merged":
            return self.unmerged(self("MatMul", self.merged(a), self.merged(b)))
        return self("MatMul", a, b)

    def square_corner(self, table):
        length = self.size("x", 1)
        return self("Slice", table, [0, 0], self.shape(length, length), [2, 3])

    def causal(self):
        if self.how.causal in ("table", "holed table"):
            table = np.tri(self.MAX_LENGTH, dtype=bool)
            table[60, 20] = self.how.causal == "table"
            return self.square_corner(table[None, None])
        length = self.size("x", 1)
        if self.how.causal == "trilu":
            ones = self("Expand", 1.0, self.shape(length, length))
            return self("Cast", self("Trilu", ones, upper=0), to=TensorProto.BOOL)
        keys = self("Range", 0, self("Squeeze", length), 1)
        queries = self("Unsqueeze", keys, [1])
        if self.how.causal == "one ahead":
            queries = self("Add", queries, 1)
        if self.how.causal == "backwards":
            return self("GreaterOrEqual", keys, queries)
        if self.how.causal == "window":
            recent = self("Less", self("Sub", queries, keys), 3)
            return self("And", self("LessOrEqual", keys, queries), recent)
        forms = [("LessOrEqual", keys, queries), ("GreaterOrEqual", queries, keys)]
        return self(*self.rng.choice(forms))

    def visible(self):
        """A boolean tensor, or nothing."""
        parts = [self.causal()] if "causal" in self.how.visible else []
        if "padding" in self.how.visible:
            mask = self.input("mask", ["batch", "sequence"], np.int64)
            mask = self("Unsqueeze", mask, [1, 3] if "queries" in self.how.visible else [1, 2])
            parts.append(self("Cast", mask, to=TensorProto.BOOL))
        return self.either_order("And", *parts) if len(parts) == 2 else next(iter(parts), None)

    def masked(self, scores):
        fill, visible = self.how.fill, self.visible()
        if self.how.visible == "fraction":
            keep = self("Unsqueeze", self.input("fraction", ["batch", "sequence"]), [1, 2])
        elif visible is None:
            return scores
        elif self.how.mask == "selected":
            return self("Where", visible, scores, fill)
        elif self.how.mask == "selected inverse":
            return self("Where", self("Not", visible), fill, scores)
        elif self.how.mask == "selected bias":
            return self.either_order("Add", scores, self("Where", visible, 0.0, fill))
        else:
            keep = self("Cast", visible, to=TensorProto.FLOAT)
        hidden = self("Sub", 1.0, keep)
        if self.how.mask == "added":
            return self.either_order("Add", scores, self.either_order("Mul", hidden, fill))
        kept = self.either_order("Mul", scores, keep)
        return self("Sub", kept, self.either_order("Mul", hidden, -fill))

    def softmax(self, scores):
        if self.how.softmax == "transposed":
            return self.last_two_swapped(self("Softmax", self.last_two_swapped(scores), axis=2))
        if self.how.softmax == "merged":
            return self.unmerged(self("Softmax", self.merged(scores), axis=2))
        axis = {"last": -1, "numbered": 3, "over queries": 2, "over heads": 1}[self.how.softmax]
        return self("Softmax", scores, axis=axis)

    def guarded(self, weights):
        match self.how.guard:
            case "nan":
                return self("Where", self("IsNaN", weights), 0.0, weights)
            case "nan to one":
                return self("Where", self("IsNaN", weights), 1.0, weights)
            case "cast":
                return self("Cast", weights, to=TensorProto.FLOAT)
            case "identity":
                return self("Identity", weights)
            case "head mask":
                return self("Mul", weights, normal(4, self.how.heads[0], 1, 1))
            case "transposed":
                return self.last_two_swapped(weights)
        return weights

    def build(self):
        heads, kv_heads = self.how.heads
        q, k, v = self.project(self.input("x", ["batch", "sequence", self.WIDTH]))
        q = self.split_heads(self.scaled(q, "projection", None), heads)
        k, v = (self.repeat_heads(self.split_heads(part, kv_heads)) for part in (k, v))
        k = self.scaled(self.last_two_swapped(k), "k", q)
        scores = self.scaled(self.product(self.scaled(q, "q", q), k, self.how.scores), "scores", q)
        if self.how.bias:
            table = normal(5, 1, heads, self.MAX_LENGTH, self.MAX_LENGTH)
            scores = self.either_order("Add", scores, self.square_corner(table))
        weights = self.softmax(self.scaled(self.masked(scores), "masked scores", q))
        context = self.product(self.guarded(weights), v, self.how.context)
        if self.how.output == "transposed":
            context = self("Transpose", context, perm=[0, 2, 1, 3])
        y = self("Reshape", context, [0, -1, heads * self.how.head_size])
        return self.finish(y, 4, q=q, k=k, scores=scores, weights=weights)

    def inputs(self, batch, length):
        rng = np.random.default_rng(length)
        lengths = np.append(length, rng.integers(1, length + 1, batch - 1))
        known = {
            "x": normal(6, batch, length, self.WIDTH),
            "mask": (np.arange(length) < lengths[:, None]).astype(np.int64),
            "fraction": rng.choice(np.float32([0, 0.25, 0.5, 1, 1.5]), (batch, length)),
        }
        return {value.name: known[value.name] for value in self.graph.input}


class NormSpeller(Speller):
    BATCH, LENGTH = 2, 5

    def reduce(self, op, x):
        axes_are_an_input = self.opset >= (13 if op == "ReduceSum" else 18)
        if axes_are_an_input:
            return self(op, x, [self.how.axis])
        return self(op, x, axes=[self.how.axis])

    def mean(self, x):
        if self.how.mean == "ReduceMean":
            return self.reduce("ReduceMean", x)
        total = self.reduce("ReduceSum", x)
        if self.how.mean == "Mul":
            return self.either_order("Mul", total, 1 / self.how.width)
        return self("Div", total, float(self.how.width - (self.how.mean == "one too few")))

    def divided(self, x, variance):
        if self.how.root == "epsilon outside":
            return self("Div", x, self("Add", self("Sqrt", variance), self.how.epsilon))
        variance = self.either_order("Add", variance, self.how.epsilon)
        if self.how.root == "Pow":
            return self.either_order("Mul", x, self("Pow", variance, -0.5))
        root = self("Sqrt", variance)
        if self.how.root == "Div":
            return self("Div", x, root)
        inverse = ("Reciprocal", root) if self.how.root == "Reciprocal" else ("Div", 1.0, root)
        return self.either_order("Mul", x, self(*inverse))

    def build(self):
        width = self.how.width
        x = self.input("x", ["batch", "sequence", width])
        mean = self.mean(x) if self.how.centred else None
        centred = self("Sub", x, mean) if mean else x
        if self.how.square == "Mul":
            squares = self("Mul", centred, centred)
        else:
            base = x if self.how.square == "uncentred" else centred
            squares = self("Pow", base, 4.0 if self.how.square == "fourth power" else 2.0)
        variance = self.mean(squares)
        if mean and self.how.centre_twice:
            centred = self("Sub", x, mean)
        normed = self.divided(centred, variance)
        gamma_shape = {
            "vector": [width],
            "scalar": [],
            "one": [1],
            "rank 3": [1, 1, width],
            "per position": [self.LENGTH, 1],
            "per element": [self.BATCH, self.LENGTH, width],
        }[self.how.gamma]
        y = self.either_order("Mul", normed, np.asarray(1 + 0.3 * normal(1, *gamma_shape)))
        if self.how.beta:
            y = self.either_order("Add", y, normal(2, width))
        return self.finish(y, 3, mean=mean, centred=centred, variance=variance, normed=normed)

    def inputs(self):
        return {"x": 1 + 2 * normal(3, self.BATCH, self.LENGTH, self.how.width)}


class GeluSpeller(Speller):
    def rounded(self, value):
        return round(value, self.how.digits)

    def erf(self, x):
        if self.how.erf == "Div":
            return self("Erf", self("Div", x, self.rounded(math.sqrt(2))))
        factor = 0.72 if self.how.erf == "wrong factor" else self.rounded(math.sqrt(0.5))
        return self("Erf", self.either_order("Mul", x, factor))

    def tanh(self, x):
        both, cubic = self.either_order, self.how.cubic_factor
        outer = self.rounded(math.sqrt(2 / math.pi))
        if self.how.cubic == "factored":
            series = both("Add", 1.0, both("Mul", both("Mul", x, cubic), x))
            return self("Tanh", both("Mul", both("Mul", x, outer), series))
        cube = self("Pow", x, 3.0) if self.how.cubic == "Pow" else both("Mul", self("Mul", x, x), x)
        if self.how.cubic == "expanded":
            return self(
                "Tanh", both("Add", both("Mul", x, outer), both("Mul", cube, outer * cubic))
            )
        return self("Tanh", both("Mul", outer, both("Add", x, both("Mul", cube, cubic))))

    def build(self):
        both = self.either_order
        x = self.input("x", ["batch", "sequence", 37])
        source = x if self.how.gate_input == "x" else self.input("other", ["batch", "sequence", 37])
        curve = self.erf(source) if self.how.form == "erf" else self.tanh(source)
        if self.how.half == "distributed":
            gate = both("Add", both("Mul", curve, 0.5), 0.5 * self.how.one)
        else:
            gate = both("Add", curve, self.how.one)
        if self.how.half == "on gate":
            gate = both("Mul", gate, 0.5)
        y = both("Mul", both("Mul", x, 0.5) if self.how.half == "on x" else x, gate)
        if self.how.half == "last":
            y = both("Mul", y, 0.5)
        elif self.how.half == "divided":
            y = self("Div", y, 2.0)
        return self.finish(y, 3, curve=curve, gate=gate)

    def inputs(self):
        # Within this range the two forms differ by more than the tolerance.
        rng = np.random.default_rng(0)
        names = [value.name for value in self.graph.input]
        return {name: rng.uniform(-3, 3, (2, 5, 37)).astype(np.float32) for name in names}
