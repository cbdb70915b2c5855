import pytest

from isa.semantics.traits import traits


@pytest.mark.parametrize(
    ("name", "bits", "addends"),
    [
        ("add", 64, ["rs1", "rs2"]),
        ("subw", 32, ["rs1"]),
        ("sh2add", 64, ["rs2"]),
        ("add.uw", 64, ["rs2"]),
        ("sh3add.uw", 64, ["rs2"]),
        ("orc.b", 0, []),
    ],
)
def test_a_sum_names_only_the_registers_that_it_adds_whole(name, bits, addends):
    assert (traits(name).sum_bits, traits(name).addends) == (bits, addends)
