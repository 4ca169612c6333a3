"""OPB, the format of the pseudo-Boolean competitions, with products of literals.

As in `lp`, the grammar is a regular expression on a letter for each token:

    v  a literal      n  a number      =  a comparison      G  min: or max:      ;  itself
"""

import re

import numpy as np
from scipy import sparse

from quiesce.annealing.constrained.entries import lengths, with_values
from quiesce.programs.program import Program
from quiesce.reading.models.words import UNSIGNED, Fault, Words

_TOKEN = rf"(?i:min|max|soft):|[-+]?{UNSIGNED}|~?[^\W\d][\w\[\](),.#]*+|[<>]="
_STATEMENTS = re.compile(rb"(?:G(?:nv++)*+;)?(?:(?:nv++)*+=n;)*+")
_BEGUN = re.compile(rb"G?(?:nv++)*+(?:=n?|n)?")
_HEADER = re.compile(r"\s*+\*\s*#variable=\s*[0-9]+\s+#constraint=\s*([0-9]{1,20})")
_KINDS = {"min:": "G", "max:": "G", "soft:": "S", ">=": "=", "<=": "=", "=": "=", ";": ";"}


def _kind(token: str) -> int:
    literal = re.match(r"~?[^\W\d]", token)
    return ord(
        _KINDS.get(token.lower(), "v" if literal else "n" if re.search("[0-9]", token) else "?")
    )


def read(text: str) -> Program:
    header = _HEADER.match(text)
    text = re.sub(r"\n[ \t]*+\*.*", "\n", "\n" + text)
    words = Words.of(re.sub(r"([-+])[ \t]++", r"\1", text), 0).split(_TOKEN)
    kinds = words.map(_kind, np.uint8)
    letters = kinds.tobytes()
    if not letters:
        raise Fault(1, "there is no objective and no constraint")
    words.refuse(kinds == ord("S"), "soft constraints, as in WBO, are not supported")
    if (at := _STATEMENTS.match(letters).end()) < len(letters):  # type: ignore[union-attr]
        at = _BEGUN.match(letters, at).end()  # type: ignore[union-attr]
        raise words.fault(
            min(at, len(letters) - 1),
            "cannot read this at {}: a statement is like min: +2 x1 -1 x2 ; or +1 x1 +3 ~x2 >= 1 ;",
        )
    is_number, is_literal, is_sense = (kinds == ord(kind) for kind in "nv=")
    has_goal, is_side = letters[:1] == b"G", np.roll(is_sense, 1)
    values = np.zeros(len(kinds))
    values[is_number] = words.part(is_number).numbers()
    words.refuse(np.abs(values) >= 2**53, "{} is too large to be exact; the limit is 2⁵³")
    count = int(is_sense.sum())
    if header and int(header[1]) != count:
        raise Fault(
            1, f"the header promises {int(header[1]):,} constraints, but there are {count:,}"
        )

    spelt, places = words.part(is_literal).firsts()
    variables = sorted({name.lstrip("~") for name in spelt}, key=lambda name: (len(name), name))
    n, index = len(variables), {name: at for at, name in enumerate(variables)}
    # Literal j is variable j, and literal n + j is its negation.
    literals = np.array([index[s.lstrip("~")] + n * (s[0] == "~") for s in spelt], int)[places]
    is_term = is_number & ~is_side
    rows = (np.cumsum(kinds == ord(";")) + (not has_goal))[is_term]  # 0 is the objective
    owners, weights = (np.cumsum(is_term) - 1)[is_literal], values[is_term]
    terms = sparse.csr_array((np.ones(len(owners), bool), (owners, literals)), (len(rows), 2 * n))
    paired = (lengths(terms) == 2) & (rows == 0)
    products, terms_of = _products(terms, (lengths(terms) > 1) & ~paired)

    # The value of each literal and product is `shift` + `change`·x.
    total = n + products.shape[0]
    eye = sparse.eye_array(total, format="csr")
    change = sparse.vstack([eye[:n], -eye[:n], eye[n:]], format="csr")
    shift = np.repeat([0.0, 1.0, 0.0], [n, n, total - n])
    first = terms.indptr[:-1][paired]
    pairs = weights[paired], (terms.indices[first], terms.indices[first + 1])
    sums = sparse.csr_array(
        (weights[~paired], (rows[~paired], terms_of[~paired])), (count + 1, n + total)
    )
    senses, sides = np.array(words.part(is_sense).strings(), "U2"), values[is_side]
    links, link_bounds = _links(products)
    names = [*variables, *(f"~{name}" for name in variables)]
    factors = np.split(products.indices, products.indptr[1:-1])[: total - n]
    return Program.of(
        sums[[0]].sum(axis=0),
        sparse.coo_array(pairs, (n + total,) * 2),
        sparse.vstack([sums[1:], links]),
        np.append(np.where(senses == "<=", -np.inf, sides), np.full(len(link_bounds), -np.inf)),
        np.append(np.where(senses == ">=", np.inf, sides), link_bounds),
        maximise=has_goal and words.word(0).lower() == "max:",
    ).on_bits(shift, change, variables + ["*".join(names[j] for j in some) for some in factors])


def _products(terms: sparse.csr_array, chosen: np.ndarray) -> tuple[sparse.csr_array, np.ndarray]:
    """The distinct chosen terms, and each term's place among the literals and then those."""
    places, numbers = terms.indices[terms.indptr[:-1]].astype(int), {}
    firsts: list[int] = []
    for at in np.flatnonzero(chosen).tolist():
        key = terms.indices[terms.indptr[at] : terms.indptr[at + 1]].tobytes()
        if key not in numbers:
            numbers[key] = terms.shape[1] + len(firsts)
            firsts.append(at)
        places[at] = numbers[key]
    chosen_terms = terms[np.array(firsts, int)]
    return with_values(chosen_terms, chosen_terms.data), places


def _links(products: sparse.csr_array) -> tuple[sparse.csr_array, np.ndarray]:
    """Rows, with upper bounds, that make a variable 1 exactly when all of its literals are."""
    count, width = products.shape
    own = sparse.eye_array(count, width + count, k=width, format="csr")
    each = sparse.eye_array(width, width + count, format="csr")[products.indices]
    at_least = sparse.hstack([products, sparse.csr_array((count, count))]) - own
    at_most = own[np.repeat(np.arange(count), lengths(products))] - each
    bounds = np.append(lengths(products) - 1, np.zeros(products.nnz))
    return sparse.vstack([at_least, at_most], format="csr"), bounds
