"""Random MPS files, free and fixed, mean what HiGHS's reader takes them to mean."""

import random

import highspy
import numpy as np
import pytest
import scipy.sparse

import modelang as ml

BOUNDS = [[], ["UP"], ["LO"], ["LO", "UP"], ["FX"], ["FR"], ["MI", "UP"], ["LO", "PL"], ["BV"], ["LI", "UI"]]
FIELD_WIDTHS = (3, 10, 10, 15, 10, 12)


def records(rng):
    """A heading is a string, and a record is its six fields or fewer."""

    def number():
        return rng.choice(["1", "-2.", ".5", "+3.25", "1E2", "-4e-1"])

    def pairs(name, rows):
        while rows:
            count = rng.randint(1, 2)
            yield ["", name, *(field for row in rows[:count] for field in (row, number()))]
            rows = rows[count:]

    rows, columns = [f"R_{k}" for k in range(6)], [f"C_{k}" for k in range(10)]
    yield from ("NAME          RANDOM", "ROWS", ["N", "COST"])
    yield from ([rng.choice("LGE"), row] for row in rows)
    yield "COLUMNS"
    for column in columns:
        own = list(pairs(column, rng.sample(["COST", *rows], rng.randint(1, 5))))
        if rng.random() < 0.3:
            own = [["", "M", "'MARKER'", "", "'INTORG'"], *own, ["", "M", "'MARKER'", "", "'INTEND'"]]
        yield from own
        yield rng.choice(["", "* A comment"])
    yield from ("RHS", *pairs("B", rng.sample(["COST", *rows], 4)), "RANGES", *pairs("W", rng.sample(rows, 3)))
    yield "BOUNDS"
    for column in columns:
        for kind in rng.choice(BOUNDS):
            yield [kind, "BND", column, {"UP": "9", "UI": "8", "LO": "-1", "LI": "2", "FX": "3"}.get(kind, "")]
    yield "ENDATA"


def line(record):
    if isinstance(record, str):
        return record
    return " " + "".join(field.ljust(width) for field, width in zip(record, FIELD_WIDTHS, strict=False)).rstrip()


@pytest.mark.parametrize("seed", range(20))
def test_a_file_reads_as_in_highs(seed, tmp_path):
    path, text = tmp_path / "model.mps", "".join(line(record) + "\n" for record in records(random.Random(seed)))
    path.write_text(text)
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    assert highs.readModel(str(path)) == highspy.HighsStatus.kOk
    lp = highs.getLp()
    entries = lp.a_matrix_.value_, lp.a_matrix_.index_, lp.a_matrix_.start_
    expected = {
        "cost": lp.col_cost_,
        "offset": lp.offset_,
        "lower": lp.col_lower_,
        "upper": lp.col_upper_,
        "row_lower": lp.row_lower_,
        "row_upper": lp.row_upper_,
        "integer": [int(kind) for kind in lp.integrality_] or 0,
    }

    # Spaces in the names leave only the fixed form.
    for spelling in (text, text.replace("_", " ")):
        path.write_text(spelling)
        instance = ml.load(path).instance()
        for name, numbers in expected.items():
            np.testing.assert_array_equal(getattr(instance, name), numbers, name)
        np.testing.assert_array_equal(instance.matrix.csc.toarray(), scipy.sparse.csc_array(entries, (6, 10)).toarray())


@pytest.mark.parametrize("seed", range(10))
def test_of_several_faults_the_first_is_reported(seed, tmp_path):
    rng = random.Random(seed)
    own = list(records(rng))
    entries = [place for place, record in enumerate(own) if isinstance(record, list) and len(record) > 3 and record[3]]
    faulty = rng.sample(entries, 3)
    for place in faulty:
        own[place][rng.choice([2, 3])] = "what"
    (tmp_path / "model.mps").write_text("\n".join(map(line, own)))
    with pytest.raises(ml.DataError, match="'what'") as caught:
        ml.load(tmp_path / "model.mps")
    assert caught.value.position.line == min(faulty) + 1
