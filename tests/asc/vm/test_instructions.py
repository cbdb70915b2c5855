"""Every row of the encoding tables, in every form of execution, against unicorn."""

import pytest

from tests.asc.vm.bench import CASE, RECORD, RECORDED, Bench, cases_for, variants
from tests.asc.vm.reference import Reference
from tests.asc.vm.rig import WAYS


@pytest.fixture(scope="module")
def reference():
    return Reference()


@pytest.fixture(scope="module")
def benches():
    general = {str(way): Bench(way, loops=False) for way in WAYS}
    return general | {f"{way}-loop": Bench(way, loops=True) for way in WAYS if way.translated}


def first_difference(cases, found, expected):
    rows = zip(CASE.iter_unpack(cases), RECORD.iter_unpack(found), RECORD.iter_unpack(expected), strict=True)
    for case, ours, theirs in rows:
        if ours != theirs:
            wrong = [
                f"{name} {a:#x}, not {b:#x}"
                for name, a, b in zip(RECORDED, ours, theirs, strict=True)
                if a != b
            ]
            return f"operands and fcsr {' '.join(map(hex, case))} give {'; '.join(wrong)}"
    return "the memory differs"


@pytest.mark.parametrize("name", variants())
def test_row_agrees_with_unicorn(name, reference, benches):
    row = variants()[name]
    assert row
    # Translating takes the time, so the forms that only add to plain general code get fewer variants.
    fewer = {
        "plain-translated-loop": {*row[:2], row[-1]},
        "tracked-translated": {row[-1]},
        "tracked-translated-loop": {row[0]},
        "tracked-interpreted": {*row[:2]},
    }
    chosen = {form: fewer.get(form, row) for form in benches}
    for form, bench in benches.items():
        bench.prepare(chosen[form])
    for variant in row:
        cases = cases_for(variant.instruction)
        expected = reference.results(variant, cases)
        for form, bench in benches.items():
            if variant not in chosen[form]:
                continue
            if (found := bench.results(variant, cases)) != expected:
                pytest.fail(
                    f"{variant.instruction}, {form}: {first_difference(cases, found[0], expected[0])}"
                )
            if bench.way.translated:  # but for the cases that round ties away
                assert bench.times_interpreted(variant.address) < len(cases) // CASE.size // 2
