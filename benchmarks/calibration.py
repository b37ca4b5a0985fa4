"""How often each diagnostic check raises a concern: python -m benchmarks.calibration [correct|faults] [--runs N].

Prints the tables of docs/diagnostics.md. Run r of every scenario has seed r.
"""

import argparse
from collections import Counter

import longmix
from benchmarks.calibration_studies import CORRECT, FAULTS, Fault, Study
from longmix.diagnostics.examination import Examination
from longmix.diagnostics.run import CHECKS, Trials

HEADINGS = {
    "curvature": "curv.",
    "spread": "spread",
    "dispersion": "disp.",
    "serial_correlation": "serial",
    "normality": "norm.",
    "random_effects_normality": "effects",
    "transformation": "Box-Cox",
    "outlying_observations": "rows",
    "outlying_subjects": "subjects",
    "influence": "infl.",
    "boundary": "bound.",
}


def examined(study: Study, seed: int) -> Examination:
    return Examination(longmix.fit(study.simulate(seed), **study.spec).fitted)


def concern_rates(study: Study, runs: int) -> dict[str, float]:
    """For each check that applied in some run, the share of all runs in which it raised a concern."""
    concerns = Counter[str]()
    for seed in range(runs):
        exam = examined(study, seed)
        for found in (checker(exam) for checker in CHECKS):
            if found.status != "not_applicable":
                concerns[found.name] += found.status == "concern"
    return {name: count / runs for name, count in concerns.items()}


def detection(fault: Fault, runs: int) -> tuple[float, float | None, dict[str, float]]:
    """The power; the share of concerns that their suggestion ends; and how often the other checks raise one."""
    concerns, offered, resolved = Counter[str](), 0, 0
    for seed in range(runs):
        exam = examined(fault.study, seed)
        for checker in CHECKS:
            found = checker(exam)
            concerns[found.name] += found.status == "concern"
            if found.name == fault.check and found.suggestions:
                offered += 1
                resolved += bool(Trials(exam).sifted(checker, found).suggestions)
    caught = concerns.pop(fault.check)
    others = {name: count / runs for name, count in concerns.items()}
    return caught / runs, resolved / caught if offered > caught / 2 else None, others


def print_row(*cells: str) -> None:
    print("| " + " | ".join(cells) + " |", flush=True)


def print_correct(runs: int, only: str) -> None:
    print_row("Correct model", *HEADINGS.values())
    print_row(*["---"] * (len(HEADINGS) + 1))
    for name, study in CORRECT.items():
        if only in name:
            rates = concern_rates(study, runs)
            print_row(name, *(f"{100 * rates[check]:.1f}" if check in rates else "" for check in HEADINGS))


def print_faults(runs: int, only: str) -> None:
    print_row("Planted fault", "Check", "Caught", "Ended by the suggestion", "Other concerns in over 20% of runs")
    print_row(*["---"] * 5)
    for name, fault in FAULTS.items():
        if only in name:
            power, resolved, others = detection(fault, runs)
            common = ", ".join(f"`{check}` {rate:.0%}" for check, rate in others.items() if rate > 0.2)
            print_row(name, f"`{fault.check}`", f"{power:.0%}", "" if resolved is None else f"{resolved:.0%}", common)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("table", choices=["correct", "faults"])
    parser.add_argument("--runs", type=int, default=300)
    parser.add_argument("--only", default="", help="the scenarios whose name contains this")
    arguments = parser.parse_args()
    (print_correct if arguments.table == "correct" else print_faults)(arguments.runs, arguments.only)


if __name__ == "__main__":
    main()
