"""Every format, checked by enumeration against the objective that its own makers define."""

import itertools

import dimod
import networkx as nx
import numpy as np
import pytest
import scipy.io
from dimod.serialization import coo
from scipy import sparse

from quiesce import InputError
from quiesce.reading import read_problem

SPINS = np.array(list(itertools.product([-1, 1], repeat=4)))
BITS = (SPINS + 1) // 2
W = np.array([[0, 1, 0, 2.5], [1, 0, -3, 0], [0, -3, 0, 4], [2.5, 0, 4, 0]])
Q = W + np.diag([-2, 0, 5, -1])
CUTS = [W[np.ix_(s > 0, s < 0)].sum() for s in SPINS]

SAME_GRAPH = {
    "rudy": "4 4 \n1 2 1\n2 3 -3\n3 4 4\n4 1 2.5\n",
    "rudy from Windows": "\ufeff# mine\r\n4 4\r\n\r\n1\t2\t1\r\n2\t3\t-3\r\n3\t4\t4e0\r\n1\t4\t2.5",
    "rudy from a spreadsheet": "My graph;;\n4;4;\n1;2;1\n2;3;-3\n3;4;4\n4;1;2,5\n;;\n",
    "edges from 0": "0 1 1\n1 2 -3\n2 3 4\n3 0 2.5\n",
    "edges from 1, with a header": "u,v,w\n1,2,1\n2,3,-3\n3,4,4\n4,1,2.5\n",
    "both directions": "1 2 1\n2 1 1\n2 3 -3\n3 2 -3\n3 4 4\n4 3 4\n4 1 2.5\n1 4 2.5\n",
    "IDs": "10 2000000000000 1\n2e12 3e12 -3\n3e12 4e12 4\n4e12 10 2.5\n",
    "names": "source,target,weight\nAnn Lee,Bo,1\nBo,Cy,-3\nCy,Di,4\nDi,Ann Lee,2.5\n",
    "matrix": "a,b,c,d\n0,1,0,2.5\n1,0,-3,0\n0,-3,0,4\n2.5,0,4,0\n",
    "triangle of a matrix": "0 1 0 2.5\n0 0 -3 0\n0 0 0 4\n0 0 0 0\n",
}
MTX = "%%MatrixMarket matrix coordinate real general\n"
FAULTS = [
    ("3 2\n1 2 1\n2 4 1\n", ":3: node 4 is out of range.*1 to 3"),
    ("3 2\n0 1 1\n1 2 1\n", ":2: node 0 is out of range"),
    ("3 2\n1 2 1\n1.5 2 1\n", ":3: node 1.5 is out of range"),
    ("3 3\n1 2 1\n2 3 1\n", ":1: the header promises 3 entries, but 2 follow"),
    ("3 1\n1 2 1\n2 3 1\n", ":1: the header promises 1 entries, but 2 follow"),
    ("4 3\n1 2 1\n2 3\n3 4 1\n", ":3: 2 values where 3"),
    ("3 2\n1 2 1\n2 3 nan\n", ":3: column 3 is 'nan'"),
    ("3 2\n1 2 1\n2 3 inf\n", ":3: column 3 .* infinite"),
    ("1000000000 1\n1 2 1\n", ":1: 1,000,000,000 nodes is outside the limit"),
    (MTX + "1000000000 1000000000 1\n1 2 1\n", ":2: 1,000,000,000 nodes"),
    (MTX + "2 2 2\n1 2 1\n2 1 3\n", r":4: entry \(2, 1\) is 3, .* asymmetric"),
    (MTX + "3 3 2\n1 2 1\n3 2 1\n", ":3: .* asymmetric"),
    (MTX + "2 3 1\n1 2 1\n", ":2: the matrix is 2 by 3"),
    (MTX.replace("real", "complex") + "2 2 1\n1 2 1 0\n", ":1: cannot use"),
    ("0 1 0 0\n2 0 0 0\n0 0 0 0\n0 0 0 0\n", r"entry \(1, 0\) is 2, .* asymmetric"),
    ("1 2 1\n2 3 1\n3 4 1\n1 2 5\n", ":4: .* also given as 1.*--repeats sum"),
    ("1 2 1\n2 3 1\n3 4 1\n1 2 1\n", ":4: .* given twice; pass --repeats"),
    ("2 2\n1 1 -1\n1 2 3\n", ":2: .*--problem cut, qubo or ising"),
    ("3 2\n1 2\n1 3\n", ":1: .*--format rudy or edges"),
    ("0 1 2\n1 0 3\n2 3 0\n", ":1: .*--format matrix or edges"),
    ("", "no rows of numbers"),
]


def assert_poses(problem, kind, expected):
    """The values are the objective's, and the annealer's energy ranks states as it does."""
    assert problem.kind == kind
    assert np.allclose(problem.values(SPINS), expected)
    J = problem.J.toarray()
    assert np.array_equal(J, J.T) and not J.diagonal().any()
    energies = 0.5 * np.einsum("ri,ij,rj->r", SPINS, J, SPINS) + SPINS @ problem.h
    scaled = -0.5 * energies if kind == "cut" else energies
    assert np.ptp(scaled - expected) < 1e-12
    assert energies[problem.best(problem.values(SPINS))] == energies.min()


@pytest.mark.parametrize("text", SAME_GRAPH.values(), ids=SAME_GRAPH)
def test_every_way_of_saving_gives_the_same_graph(saved, text):
    assert_poses(read_problem(saved(text)), "cut", CUTS)


@pytest.mark.parametrize(("text", "message"), FAULTS)
def test_fault_names_file_line_and_cause(saved, text, message):
    with pytest.raises(InputError, match=message) as error:
        read_problem(saved(text))
    assert "my file.txt" in str(error.value)


@pytest.mark.parametrize("write", [nx.write_edgelist, nx.write_weighted_edgelist])
def test_networkx_edge_lists(tmp_path, write):
    write(nx.from_numpy_array(W), tmp_path / "graph")
    assert_poses(read_problem(tmp_path / "graph"), "cut", CUTS)


@pytest.mark.parametrize("layout", [np.asarray, sparse.coo_array])
@pytest.mark.parametrize("symmetry", ["general", "symmetric"])
def test_matrix_market(tmp_path, layout, symmetry):
    path = tmp_path / "a.mtx"
    scipy.io.mmwrite(path, layout(W), symmetry=symmetry)
    assert_poses(read_problem(path), "cut", CUTS)
    scipy.io.mmwrite(path, layout(Q), symmetry=symmetry)
    assert_poses(read_problem(path, kind="qubo"), "qubo", [x @ Q @ x for x in BITS])
    ising = [s @ W @ s / 2 + Q.diagonal() @ s for s in SPINS]
    assert_poses(read_problem(path, kind="ising"), "ising", ising)


def test_triangular_qubo_matrix_counts_each_entry_once(tmp_path):
    np.save(tmp_path / "q.npy", np.triu(Q))
    expected = [x @ np.triu(Q) @ x for x in BITS]
    assert_poses(read_problem(tmp_path / "q.npy", kind="qubo"), "qubo", expected)


def test_biq_mac_counts_each_pair_twice(saved):
    entries = [f"{i + 1} {j + 1} {Q[i, j]}\n" for i, j in zip(*np.triu(Q).nonzero(), strict=True)]
    text, expected = f"4 {len(entries)}\n{''.join(entries)}", [x @ Q @ x for x in BITS]
    assert_poses(read_problem(saved(text, "q.sparse")), "qubo", expected)
    assert_poses(read_problem(saved(text), format="biqmac"), "qubo", expected)


@pytest.mark.parametrize(("vartype", "kind"), [("SPIN", "ising"), ("BINARY", "qubo")])
def test_dimod_coo(saved, vartype, kind):
    bqm = dimod.BQM(Q.diagonal(), np.triu(W), 0, vartype)
    expected = bqm.energies((SPINS if kind == "ising" else BITS, range(4)))
    assert_poses(read_problem(saved(coo.dumps(bqm, vartype_header=True))), kind, expected)
    assert_poses(read_problem(saved(coo.dumps(bqm)), kind=kind), kind, expected)


def test_large_integer_weights_give_an_exact_cut(saved):
    problem = read_problem(saved(f"3 2\n1 2 {2**55 + 1}\n2 3 2\n"))
    assert problem.values([[1, -1, 1]]).tolist() == [2**55 + 3]


@pytest.mark.parametrize(
    "top", ["Friends,,\n,,\nfrom,to,weight\n", "sep=,\nwho,whom,cost\n", "Q1, final\nsrc,dst,w\n"]
)
def test_named_edges_below_a_title(saved, top):
    problem = read_problem(saved(f"{top}zoë,a;b,1\na;b,c,2\nc,zoe\u0308,3\nc,d,4\nd,e,5\ne,f,6\n"))
    assert problem.nodes == ["zoë", "a;b", "c", "d", "e", "f"]
    assert problem.terms.sum() == 21


def test_title_that_could_be_an_edge_is_refused(saved):
    with pytest.raises(InputError, match=r":1: 'My friends' could be a title.*--skip 1"):
        read_problem(saved("My friends\nfrom to\na b\nb c\n"))


@pytest.mark.parametrize("kind", ["cut", "qubo", "ising"])
@pytest.mark.parametrize("maximise", [False, True])
@pytest.mark.parametrize("scale", [1, 21, 22, 2**40, 0.1])
def test_a_full_matrix_gives_the_same_couplings_as_an_array(tmp_path, kind, maximise, scale):
    half = np.triu(np.random.default_rng(0).integers(-3, 4, (12, 12))) * scale
    np.save(tmp_path / "matrix.npy", half + half.T)
    problem = read_problem(tmp_path / "matrix.npy", kind=kind, maximise=maximise)
    assert np.array_equal(problem.ising(compact=True).J, problem.J.toarray())


@pytest.mark.parametrize("second", ["1 7 x 7", "1 7 3.0 7", "1 7 3 9999999999"])
def test_a_bad_neighbour_in_metis_is_refused_with_its_line(saved, second):
    path = saved(f"3 2 1\n2 7\n% a comment\n{second}\n2 7\n")
    with pytest.raises(InputError, match=":4: node 2's line does not fit"):
        read_problem(path, "metis")


def test_a_neighbour_in_metis_needs_its_weight(saved):
    with pytest.raises(InputError, match=":3: node 2's line does not fit"):
        read_problem(saved("3 2 1\n2 7\n1 7 3\n2 7 7\n"), "metis")
