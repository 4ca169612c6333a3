"""The semidefinite relaxation of Max-Cut: `bound` beside the mixing method and SCS.

    python -m benchmarks.rotor.relaxation DATA [--only PART ...]

DATA holds G1.txt, G11.txt, G14.txt and G22.txt of the G-set. It needs `pip install scs`.
"""

import argparse
import itertools
import math
from pathlib import Path

import networkx as nx
import numpy as np
from scipy import sparse

import quiesce
from benchmarks import record
from benchmarks.rotor.mixing import arpack_bound, mix
from benchmarks.rotor.timing import MACHINE, milliseconds, timed
from quiesce.annealing.options import Options
from quiesce.annealing.sparse.couplings import SparseCouplings
from quiesce.annealing.vectors.bound import lower_bound
from quiesce.annealing.vectors.spin_bound import TOLERANCE, spin_bound
from quiesce.reading import read_problem

COMMAND = "python -m benchmarks.rotor.relaxation DATA"
RANKS, STEPS, LENGTHS = (8, 16, 32, 64), (1, 1.4, 1.6, 1.7, 1.8, 1.9), (8, 11, 16, 22, 32, 45, 64)
PLAIN_LENGTHS = (32, 45, 64, 90, 128, 180, 256, 360, 512)
REPEATS, SCS_SECONDS = 5, 20


def cut(J, energy):
    return J.sum() / 4 - energy / 2


def rotors(J, tolerance=TOLERANCE, repeats=REPEATS):
    """The bound on the cut, and the time that it adds to a call of `anneal`."""
    biases = np.zeros((J.shape[0], 1))
    bound, seconds = timed(lambda: spin_bound(J, biases, tolerance, Options()), repeats)
    return cut(J, bound), seconds


def our_bound(J, vectors, gap):
    return lower_bound(SparseCouplings(J, np.zeros((len(vectors), 1))), vectors, gap)


def is_certified(J, certificate, *settings):
    vectors = mix(J, *settings)
    energy = np.einsum("ik,ik", vectors, J @ vectors) / 2
    gap = 2 * TOLERANCE * cut(J, energy)
    return energy - certificate(J, vectors, gap) <= gap * (1 + 1e-9)


def mixing(J, ranks, steps, lengths):
    """For each certificate, the time of the best settings, with the fewest sweeps that it takes."""
    enough = []
    for rank, step in itertools.product(ranks, steps):
        first = next((n for n in lengths if is_certified(J, our_bound, rank, step, n)), None)
        enough += [(rank, step, first)] * bool(first)
    enough.sort(key=lambda settings: timed(lambda: is_certified(J, our_bound, *settings), 2)[1])
    return enough[0], [
        timed(lambda c=certificate: is_certified(J, c, *enough[0]), REPEATS)[1]
        for certificate in (arpack_bound, our_bound)
    ]


def gset(args):
    rows = []
    for name in ("G1", "G11", "G14", "G22"):
        J = read_problem(args.data / f"{name}.txt").J.astype(float)
        _, (plain, _) = mixing(J, [64], [1], PLAIN_LENGTHS)
        settings, others = mixing(J, RANKS, STEPS[1:], LENGTHS)
        bound, ours = rotors(J)
        peers = (f"{milliseconds(t)} ({t / ours:.1f}×)" for t in (plain, *others))
        rows.append(
            [name, f"{bound:.1f}", milliseconds(ours), *peers, "{}, {}, {}".format(*settings)]
        )
    record.save(
        "vectors-relaxation",
        title="The Max-Cut relaxation, certified to 0.1%",
        command=f"{COMMAND} --only gset",
        labels=["measured"],
        method=f"CPU time in ms on {MACHINE}, the least of {REPEATS} runs, and in brackets the "
        "peer's time over quiesce's. quiesce has its defaults on `fixed`, and finds out for itself "
        "when to stop. The mixing method is compiled, in single-precision vector lanes. It is told "
        "the fewest sweeps that give a certificate, and forms only that one. *Plain* has a step of "
        "1 and a rank of 64, the next power of two above √2n. *Tuned* has the best rank and step "
        "for each graph. Both take the least eigenvalue from ARPACK; the last has quiesce's own "
        "certificate in its place.",
        header=[
            "Graph",
            "Bound",
            "quiesce",
            "Mixing, plain",
            "Mixing, tuned",
            "Tuned, with our certificate",
            "Rank, step, sweeps",
        ],
        rows=rows,
        notes="Over-relaxed rotors at zero temperature are the mixing method in integers. So a "
        "mixing method that is tuned for the graph, and given the same certificate, wins: it has "
        "nothing to plan or round, and its activation is a square root.",
    )


def scs_bound(J):
    """Minimise Σy such that J + diag(y) has no negative eigenvalue. Returns the cut, or None."""
    import scs

    size, lower = J.shape[0], np.triu_indices(J.shape[0])
    diagonal = lower[0] == lower[1]
    A = sparse.csc_matrix((-np.ones(size), (np.flatnonzero(diagonal), np.arange(size))))
    data = {"A": A, "b": J.toarray()[lower] * math.sqrt(2), "c": np.ones(size)}
    limits = {"eps_abs": TOLERANCE, "eps_rel": TOLERANCE, "time_limit_secs": SCS_SECONDS}
    found = scs.SCS(data, {"s": [size]}, verbose=False, **limits).solve()
    return cut(J, -found["x"].sum() / 2) if found["info"]["status"] == "solved" else None


def graphs(nodes):
    rng, side = np.random.default_rng(1), math.isqrt(nodes)
    ends = np.sort(rng.integers(nodes, size=(2, 3 * nodes)), axis=0)
    half = sparse.triu(sparse.coo_array((np.ones(3 * nodes), ends), (nodes, nodes)), 1)
    yield "Random, degree 6", sparse.csr_array(half + half.T)
    torus = sparse.triu(nx.to_scipy_sparse_array(nx.grid_2d_graph(side, side, periodic=True)))
    half = sparse.csr_array((rng.choice([-1.0, 1.0], torus.nnz), torus.coords), torus.shape)
    yield "Torus, ±1", half + half.T


def sizes(_):
    rows = []
    for nodes in (100, 256, 10_000, 100_000):
        for name, J in graphs(nodes):
            ours = [rotors(J, share, 1 + 2 * (nodes < 10**5)) for share in (0.01, TOLERANCE)]
            peer = "not run"
            if nodes < 1000:
                found, seconds = timed(lambda J=J: scs_bound(J))
                assert found is None or abs(found / ours[1][0] - 1) < 5 * TOLERANCE
                peer = milliseconds(seconds) if found else f"over {SCS_SECONDS:,} s"
            rows.append([name, f"{J.shape[0]:,}", *(milliseconds(t) for _, t in ours), peer])
    record.save(
        "vectors-sizes",
        title="Bounds for generated graphs, beside SCS",
        command=f"{COMMAND} --only sizes",
        labels=["measured"],
        method=f"CPU time in ms on {MACHINE}, for `bound=0.01` and for `bound=True`. SCS 3.4 has "
        "a tolerance of 0.001, and gives no proof. Each of its steps takes the eigenvectors of a "
        "dense matrix, so it is not run on the large graphs.",
        header=["Graph", "Nodes", "To 1%", "To 0.1%", "SCS"],
        rows=rows,
    )


def main():
    parts = {"gset": gset, "sizes": sizes}
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("data", type=Path)
    parser.add_argument("--only", nargs="+", choices=parts, default=parts)
    args = parser.parse_args()
    for nodes in (16, 256, 1024, 4096):  # compiling is no part of any figure
        quiesce.anneal(next(graphs(nodes))[1], bound=True)
    for name in args.only:
        parts[name](args)


if __name__ == "__main__":
    main()
