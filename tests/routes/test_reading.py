import gzip
import math
import pickle

import pytest

import modelang as ml

FIXED = """\
* Names with spaces need the columns.
NAME          BLEND
ROWS
 N  COST
 L  MY LIMIT
 G  NEED
 E  MIX
 N  SPARE
COLUMNS
    MARKER    'MARKER'                 'INTORG'
    MY X      COST               1.0   MY LIMIT           1.0
    MY X      NEED               1.0   SPARE              5.0
    MARKER    'MARKER'                 'INTEND'
    Y         COST               2.0   MY LIMIT           1.0
    Y         MIX               -1.0
    Z         COST              -1.0   MIX             1.0D+0
RHS
    RHS       MY LIMIT           4.0   NEED               1.5
    RHS       MIX                7.0   COST              -10.
RANGES
    RNG       MIX               -2.0
BOUNDS
 UP BND       MY X               4.0
 LO BND       Y                 -1.0
 UP BND       Y                  1.0
ENDATA
"""
FREE = FIXED.replace("MY ", "MY_")
LP = """\
\\ A comment
Minimize
 COST: MY_X + 2Y - Z + 10
Subject To
 MY_LIMIT: MY_X + Y <= 4
 NEED: MY_X
   >= 1.5  \\ another
 MIX: 5 <= Z - Y <= 7
Bounds
 MY_X <= 4
 -1 <= Y <= 1
Generals
 MY_X
End
"""


@pytest.fixture
def load(tmp_path):
    def load(text, suffix="mps"):
        path = tmp_path / f"model.{suffix}"
        path.write_bytes(text if isinstance(text, bytes) else text.encode())
        return ml.load(path)

    return load


@pytest.mark.parametrize(
    ("text", "suffix"),
    [
        (FIXED, "mps"),
        (FREE, "mps"),
        (FREE.replace("    RHS  ", " ").replace("BND", "").replace("\n    ", "\n"), "mps"),
        ("\ufeff" + FREE.replace("  ", "\t").replace("\n", "\r\n\r\n"), "MPS"),
        (gzip.compress(FIXED.encode()), "mps.gz"),
        (FIXED, "QPS"),
        (FIXED + "PRIORITIES\n    Y         2\nRows and columns were checked in May.\nENDATA\n\x1a", "mps"),
        (LP, "lp"),
        (LP.replace("Subject To\n", "s.t.").replace("s.t.", "s.t. ").replace("<=", "=<").encode("utf-16"), "lp"),
    ],
    ids=["fixed", "free", "bare", "windows", "gzip", "qps", "notes", "lp", "lp-terse"],
)
def test_spellings_of_one_model(load, text, suffix):
    solution = load(text, suffix).solve()
    assert (solution.objective, solution["Y"], solution["Z"]) == pytest.approx((4, -1, 6))


def test_a_model_that_was_read_is_written_as_its_declared_twin_is(load):
    read = load("Maximize\n Worth: 3 x + y\nSubject To\n Room: x + 2 y <= 4\n Gap: x - y = 1\nEnd\n", "lp")
    m = ml.Model()
    x, y = m.var("x", lb=0), m.var("y", lb=0)
    m.maximize("Worth", 3 * x + y)
    m.constraint("Room", x + 2 * y <= 4)
    m.constraint("Gap", x - y == 1)
    for twin in (read, pickle.loads(pickle.dumps(read))):
        assert (str(twin), twin.latex(), twin.expand()) == (str(m), m.latex(), m.expand())
        assert twin.dual_model().latex() == m.dual_model().latex()


def test_a_model_that_was_read_extends_prints_and_converts(load, tmp_path):
    m = load(FIXED)
    m.constraint("More", m["MY X"] + m["Y"] >= 3)
    solution = m.solve()
    assert (solution.objective, solution["SPARE"]) == pytest.approx((6, 5 * solution["MY X"]))
    assert "NEED" in repr(m)
    assert "More" in m.expand()
    m.write(tmp_path / "again.lp")
    assert " MY_LIMIT: + MY_X + Y <= 4\n" in (tmp_path / "again.lp").read_text()
    assert m.to_pyomo().MIX.lb == 5


@pytest.mark.parametrize(
    "sense", ["OBJSENSE\n    MAX\n", "OBJSENSE MAXIMIZE\n", "OBJSENSE\nMAX\n", "*SENSE:Maximize\n"]
)
def test_the_sense(load, sense):
    assert load(FREE.replace("ROWS\n", sense + "ROWS\n")).solve().objective == pytest.approx(9)


@pytest.mark.parametrize(
    ("kind", "width", "expected"), [("E", 2, (7, 9)), ("E", -2, (5, 7)), ("G", -2, (7, 9)), ("L", 2, (5, 7))]
)
def test_ranges(load, kind, width, expected):
    instance = load(FREE.replace(" E  MIX", f" {kind}  MIX").replace("-2.0", str(width))).instance()
    assert (instance.row_lower[2], instance.row_upper[2]) == expected


@pytest.mark.parametrize(
    ("record", "expected"),
    [
        ("", (0, 1)),
        (" LO BND MY_X 2\n", (2, math.inf)),
        (" MI BND MY_X\n UP BND MY_X -2\n", (-math.inf, -2)),
        (" FR BND MY_X 0\n", (-math.inf, math.inf)),
        (" BV MY_X\n", (0, 1)),
        (" UI BND MY_X 1e30\n", (0, math.inf)),
        (" FX BND MY_X 3 $ a comment\n", (3, 3)),
    ],
)
def test_bounds_of_an_integer_column(load, record, expected):
    instance = load(FREE.replace(" UP BND       MY_X               4.0\n", record)).instance()
    assert (instance.lower[0], instance.upper[0]) == expected


def test_an_open_integer_marker_ends_with_the_columns(load):
    instance = load(FREE.replace("    MARKER    'MARKER'                 'INTEND'\n", "")).instance()
    assert instance.integer.tolist() == [True, True, True]
    assert instance.upper.tolist() == [4, 1, 1]


def test_only_the_first_set_of_each_section_counts(load):
    text = FREE.replace("RANGES\n", " LATER NEED 3 SPARE 8\nRANGES\n")
    text = text.replace("BOUNDS\n", " LATER NEED 1 MIX 6\nBOUNDS\n")
    text = text.replace(" LO BND ", " BV LATER Z\n FX LATER Y 0\n LO BND ")
    instance = load(text).instance()
    assert instance.row_lower.tolist() == [-math.inf, 1.5, 5]
    assert instance.row_upper.tolist() == [4, math.inf, 7]
    assert instance.lower.tolist() == [0, -1, 0]
    assert instance.upper.tolist() == [4, 1, math.inf]
    assert instance.integer.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("bounds", "expected"),
    [
        ("Y <= -2\n Y Free", (-math.inf, -2)),
        ("Y Free\n Y <= -2", (-math.inf, -2)),
        ("Y Free", (-math.inf, math.inf)),
    ],
)
def test_free_beside_an_upper_bound_takes_away_the_lower_one(load, bounds, expected):
    instance = load(LP.replace("-1 <= Y <= 1", bounds), "lp").instance()
    assert (instance.lower[1], instance.upper[1]) == expected


@pytest.mark.parametrize("square", ["x^2", "x ^ 2", "x ^2", "x * x"])
def test_spellings_of_a_square(load, square):
    text = f"Minimize\n f: - 6 x + [\n + 2 {square}\n ] / 2\nSubject To\n c: + x >= 0\nEnd\n"
    assert load(text, "lp").solve().objective == pytest.approx(-9)


def test_a_row_with_the_name_of_a_column(load):
    assert load(FREE.replace("NEED", "Y")).solve(relax=True).dual("Y_row") == pytest.approx(1)


def test_quadratic_rows_and_brackets_in_names(load):
    text = "max\n x[1,a] + y\nst\n [ x[1,a]^2 + y * y ] <= 8\n 2 y - y + 1 >= 0\nbounds\n y free\nend"
    solution = load(text, "lp").solve()
    assert (solution.objective, solution["x[1,a]"], solution.slack("c2")) == pytest.approx((4, 2, 3))


def test_both_halves_of_a_quadratic_objective(load):
    text = "NAME\nROWS\n N f\nCOLUMNS\n x f -3\n y f -3\nQMATRIX\n x x 2\n x y 1\n y x 1\n y y 2\nENDATA"
    assert load(text).solve().objective == pytest.approx(-3)
    with pytest.raises(ml.DataError, match="both halves"):
        load(text.replace(" y x 1\n", ""))


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("ENDATA\n", "", 26, "cut short"),
        ("ENDATA\n", "ENDATA\nBOUNDS\n", 27, "more of a model after ENDATA"),
        ("ENDATA\n", "ENDATA\n UP BND Z 3\n", 27, "more of a model after ENDATA"),
        ("ENDATA\n", "ENDATA\nNAME BLEND\nQUADOBJ\n Y Y 2\nENDATA\n", 28, "more of a model after ENDATA"),
        ("RANGES", "RANGE", 20, "Did you mean 'RANGES'"),
        ("RANGES", "SOS", 20, "does not read the SOS section"),
        (" G  NEED", " X  NEED", 6, "N, L, G or E"),
        (" G  NEED", " G  MIX", 7, "already, on line 6"),
        ("Y         MIX ", "Y         MIXX", 15, "Did you mean 'MIX'"),
        ("Y         MIX ", "Y         COST", 15, "two entries"),
        ("Y         MIX ", "MY_X      MIX ", 15, "began on line 11"),
        ("RHS\n", "", 17, "heading RHS"),
        ("1.5", "1,5", 18, "not a number"),
        ("1.5", "nan", 18, "not a number"),
        ("5.0", "inf", 12, "finite"),
        ("RHS       MIX ", "RHS2      MIX ", 19, "two sets with nothing in common"),
        (" UP BND       MY_X", " UP FIRST     MY_X", 24, "two sets with nothing in common"),
        ("RHS       MIX ", "RHS       NEED", 19, "two entries"),
        ("'INTEND'", "'INTORG'", 13, "belongs here is 'INTEND'"),
        (" LO BND       Y ", " LO BND       W ", 24, "no column 'W'"),
        (" LO BND       Y ", " UP BND       Y ", 25, "another upper bound"),
        (" LO BND       Y ", " UP BND       Z ", 24, "negative upper bound"),
        (" LO BND       Y ", " SC BND       Y ", 24, "semi-continuous"),
    ],
)
def test_malformed_mps(load, old, new, line, message):
    with pytest.raises(ml.DataError, match=rf"model\.mps, line {line}: .*{message}"):
        load(FREE.replace(old, new))


@pytest.mark.parametrize(
    ("old", "new", "line", "message"),
    [
        ("End\n", "", 13, "cut short"),
        ("Minimize", "Minimze", 2, "starts with Minimize"),
        ("Subject To\n", "", 4, "Subject To"),
        ("+ 2Y", "2Y", 3, r"a \+ or -"),
        ("+ 2Y", "+ 2 * Y", 3, r"'\*'"),
        ("+ 2Y", "+ 2(Y + Z)", 3, "no parentheses"),
        ("Z - Y", "Z\u2212Y", 8, "'\u2212'"),
        ("+ 2Y", "+ nan Y", 3, "a variable"),
        ("Y <= 4", "Y", 6, "the row 'NEED'"),
        ("Y <= 4", "Y <= Z", 5, "a number"),
        ("Y <= 4", "Y <= 4 Z", 5, "right side is one number"),
        ("1.5", "1,5", 7, "right side is one number"),
        ("MIX:", "NEED:", 8, "already, on line 6"),
        ("<= 7", ">= 7", 8, "same way"),
        ("MIX: 5 <=", "MIX: MY_X = 1 ->", 8, "indicator"),
        ("Bounds", "Bonuds", 10, "'MY_X'"),
        ("-1 <= Y <= 1", "MY_X <= 3", 11, "another upper bound"),
        ("Y <= 1\n", "Y <= 1\n Y Free\n", 12, "another lower bound"),
        ("Y <= 1\n", "Y <= 1\n MY_X Free\n", 12, "another upper bound"),
        ("End", "Binarys\n Y\nEnd", 14, "Did you mean 'Binaries'"),
        ("Generals\n MY_X", " bin <= 2\nGenerals\n bin", 14, "a variable and also a heading"),
        ("Generals", "Semi-Continuous", 12, "does not read this section"),
    ],
)
def test_malformed_lp(load, old, new, line, message):
    with pytest.raises(ml.DataError, match=rf"model\.lp, line {line}: .*{message}"):
        load(LP.replace(old, new), "lp")


@pytest.mark.parametrize(
    ("data", "suffix"),
    [(gzip.compress(FREE.encode())[:-30], "mps.gz"), (b"", "mps"), (b"", "lp"), (bytes(range(256)), "lp")],
)
def test_files_that_hold_no_model(load, data, suffix):
    with pytest.raises(ml.DataError, match="model"):
        load(data, suffix)
