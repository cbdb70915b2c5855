"""An explanation names the true cause in the source's own terms, and the change that removes it."""

import re
from pathlib import Path

import pytest

import asc
from asc.explain import explain
from isa.elf.names import source_name
from tests.toolchain import needs_gcc, needs_gfortran, needs_gxx

SOURCE = Path(__file__).with_name("loops.c")

WALK = """#include <vector>
// Température, in Latin-1
namespace dice {
template <class Word> struct Generator {
    Word state = 1;
    Word operator()() { return (state = state * 6364136223846793005 + 1442695040888963407) >> 33; }
};
}
int main(int argc, char **) {
    dice::Generator<unsigned long> roll;
    std::vector<long> ends;
    for (int walk = 0; walk < 40; walk++) {
        std::vector<int> visits(256 * argc);
        for (int step = 0; step < 20000; step++)
            visits[roll() % visits.size()]++;
        ends.push_back(visits[walk]);
    }
    return ends[3] < 0;
}
"""
DECAY = """module physics
contains
  subroutine decay(level, steps)
    double precision :: level
    integer :: steps, step
    DO step = 1, steps
      level = 3.9d0 * level * (1 - level)
    END DO
  end subroutine
end module
program model
  use physics
  double precision :: level = 0.3d0
  call decay(level, 2000000 + command_argument_count())
  print *, level
end program
"""

pytestmark = pytest.mark.usefixtures("counted_clock")


@pytest.fixture(scope="module")
def image():
    return asc.load(SOURCE)


def explained(program, *args):
    return explain(asc.run(program, args, sequential=True, record=True, capture=True, digest=False))


def first_verdict(text):
    return re.search(r"^The loop at .*?(?=\n\n|\Z)", text, re.DOTALL | re.MULTILINE)[0]


@needs_gcc
@pytest.mark.parametrize(
    ("function", "line", "cause", "change"),
    [
        ("chain", 12, "starts from `x`", None),
        ("hash_on_stack", 19, "generator or hash runs on through all iterations: `local`", "for each block"),
        (
            "hash_in_global",
            24,
            "runs on through all iterations: `global`",
            "for each block",
        ),
        ("draws", 30, "that of the call to rand at loops.c:34", "at the start of each iteration"),
        ("pairs", 39, "add to the same places in `pull`", "symmetric update"),
        ("sum", 48, "all iterations add to `total`", "sum each block"),
        ("histogram", 54, "add to the same places in `bins`", "an array of its own"),
        ("neighbours", 60, "what earlier ones have just put in `row`", "a second array"),
        ("scratch", 66, "look independent", None),
        ("time_steps", 77, "starts from `old`", None),
        ("list", 90, "starts from `node`", None),
    ],
)
def test_a_loop_gets_its_one_cause_and_the_change_that_removes_it(image, function, line, cause, change):
    verdict = first_verdict(explained(image, function))
    assert verdict.startswith(f"The loop at loops.c:{line} in {function} ran in order.")
    assert cause in re.search("Why: .*", verdict)[0]
    assert "Also" not in verdict
    assert [change in each for each in re.findall("Change: .*", verdict)] == [True] * bool(change)


@needs_gcc
def test_following_the_advice_removes_the_cause(image):
    outer, inner = explained(image, "draws", "reseeds").split("\n\n")[-2:]
    assert "loops.c:30" in outer and "look independent" in outer
    assert "loops.c:33" in inner and "generator" in inner


@needs_gcc
def test_the_time_comes_first_and_each_large_loop_gets_a_reason(image):
    time, *rest = explained(image, "time_steps").split("\n\n")
    shares = {place: int(share) for share, place in re.findall(r"(\d+)% +the loop at (\S+)", time)}
    assert shares.keys() == {"loops.c:77", "loops.c:78", "loops.c:80"}
    assert shares["loops.c:77"] > 90 > shares["loops.c:78"] > shares["loops.c:80"] > 10
    for place in shares:
        assert any(f"The loop at {place} " in verdict and "Why: " in verdict for verdict in rest)


@needs_gxx
def test_cpp_is_explained_by_the_users_lines_and_not_the_headers(tmp_path):
    (source := tmp_path / "walk.cpp").write_bytes(WALK.encode("latin-1"))
    text = explained(source)
    assert "The loop at walk.cpp:12 in main" in text
    [cause] = re.findall("(?:Why|Also): (.*)", first_verdict(text))
    assert re.search("generator .*: (`roll`|the one at walk.cpp:6 in dice::Generator::operator)", cause)
    assert "| for (int walk = 0;" in text
    assert not re.search(r"_Z|\.h:|\.tcc:", first_verdict(text))


@needs_gfortran
def test_fortran_is_explained_by_its_own_names(tmp_path):
    (source := tmp_path / "decay.f90").write_text(DECAY)
    verdict = first_verdict(explained(source))
    assert verdict.startswith("The loop at decay.f90:6 in decay ran in order.")
    assert "decay.f90:7 | level = " in verdict


@pytest.mark.parametrize(
    ("symbol", "name"),
    [
        ("_ZNSt6vectorIdSaIdEE9push_backERKd", "std::vector::push_back"),
        ("_ZNKSt7__cxx1112basic_stringIcSt11char_traitsIcESaIcEE4findEcm", "std::basic_string::find"),
        ("_Z5solveIdESt6vectorIT_SaIS1_EEi.constprop.0.isra.0", "solve"),
        ("_ZNSolsEd", "std::ostream::operator<<"),
        ("_ZN12_GLOBAL__N_14stepEv", "step"),
        ("_Znwm", "operator new"),
        ("_Zoops", "_Zoops"),
        ("__grid_MOD_relax", "relax"),
        ("total.0", "total"),
    ],
)
def test_a_symbol_is_shortened_to_the_name_in_the_source(symbol, name):
    assert source_name(symbol) == name
