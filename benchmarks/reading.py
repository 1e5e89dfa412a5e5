"""From an MPS or LP file to a model, beside HiGHS's own reader. With --solve, on to an answer as well.

Give files, or none for the benchmark models at two sizes: free, gzipped, and in fixed form with spaces in the names.
"""

from __future__ import annotations

import argparse
import statistics
import tempfile
from collections.abc import Iterator
from pathlib import Path

import highspy

import modelang as ml
from benchmarks import models
from benchmarks.problems import GENERATORS, SIZES, generate
from benchmarks.timing import print_head, print_row, seconds


def read_by_highs(path: Path) -> highspy.Highs:
    highs = highspy.Highs()
    highs.setOptionValue("output_flag", False)
    if highs.readModel(str(path)) == highspy.HighsStatus.kError:
        raise SystemExit(f"HiGHS cannot read {path}.")
    return highs


def write_fixed(source: Path, path: Path) -> None:
    """HiGHS writes the fixed form if the names are short. A space in each keeps it from being read as free."""
    highs = read_by_highs(source)
    lp = highs.getLp()
    lp.col_names_ = [f"C_{column:x}" for column in range(lp.num_col_)]
    lp.row_names_ = [f"R_{row:x}" for row in range(lp.num_row_)]
    highs.passModel(lp)
    highs.writeModel(str(path))
    text = path.read_text()
    objective = text.partition("\n N ")[2].split(maxsplit=1)[0]
    records = text.replace(objective.ljust(8), "Cost    ").replace("C_", "C ").replace("R_", "R ").splitlines()
    # Its numbers can be longer than the twelve columns of their field.
    path.write_text("".join(_within_columns(line) + "\n" for line in records))


def _within_columns(line: str) -> str:
    has_number = line.startswith(" ") and len(line.rstrip()) > 24 and "'" not in line
    return f"{line[:24]}{float(line[24:]):.6g}" if has_number else line


def written(folder: Path, sizes: list[str], names: list[str]) -> Iterator[Path]:
    for size in sizes:
        for name in names:
            model = getattr(models, name)(generate(name, size))
            free, zipped, fixed = (folder / f"{name}-{size}{end}" for end in (".mps", ".mps.gz", "-fixed.mps"))
            model.write(free)
            model.write(zipped)
            del model
            write_fixed(free, fixed)
            yield from (free, zipped, fixed)


def measure(path: Path, solve: bool, rounds: int) -> float:
    """Print the file's row, and give modelang's time to read as a multiple of HiGHS's."""
    contenders = [lambda: ml.load(path), lambda: ml.load(path).instance(), lambda: read_by_highs(path)]
    if solve:
        contenders += [lambda: ml.load(path).solve(relax=True), lambda: _relaxation_by_highs(path)]
    ours, compiled, theirs, *solved = seconds(*contenders, rounds=rounds)
    answers = [solved[0], solved[1], solved[0] / solved[1]] if solve else []
    print_row(path.name, read_by_highs(path).getNumNz(), ours, theirs, ours / theirs, compiled / theirs, *answers)
    return ours / theirs


def _relaxation_by_highs(path: Path) -> None:
    highs = read_by_highs(path)
    highs.setOptionValue("solve_relaxation", True)
    highs.run()


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("files", nargs="*", type=Path)
    parser.add_argument("--sizes", nargs="+", choices=SIZES, default=["small", "large"])
    parser.add_argument("--models", nargs="+", choices=GENERATORS, default=list(GENERATORS))
    parser.add_argument("--solve", action="store_true", help="also solve each, with integers relaxed")
    parser.add_argument("--rounds", type=int, default=3)
    arguments = parser.parse_args()
    solved = ("Solved: modelang, s", "HiGHS, s", "Time ratio") if arguments.solve else ()
    print_head("File", "Nonzeros", "modelang, s", "HiGHS, s", "Time ratio", "With compiling", *solved)
    with tempfile.TemporaryDirectory() as folder:
        paths = arguments.files or written(Path(folder), arguments.sizes, arguments.models)
        ratios = [measure(path, arguments.solve, arguments.rounds) for path in paths]
    print(f"\nTime ratio of reading: geometric mean {statistics.geometric_mean(ratios):.2f}, worst {max(ratios):.2f}.")


if __name__ == "__main__":
    main()
