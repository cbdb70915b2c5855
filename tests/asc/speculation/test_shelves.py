"""A slot of a shelf is never written while the main VM can still see it."""

from asc.speculation.shelves import FILE_BYTES, LEAST_BYTES, SLOTS, Shelf
from asc.vm.shared_file import SharedFile


def test_a_slot_is_used_again_only_when_its_last_view_is_gone():
    file = SharedFile.create(FILE_BYTES)
    worker, main = Shelf(file), Shelf(file)
    reports = [bytes([number]) * LEAST_BYTES for number in range(SLOTS + 1)]
    assert worker.put(reports[:1]) is None  # the main VM may be on another host
    main.open()
    parts = [main.take(worker.put([report]))[-8:] for report in reports[:SLOTS]]
    assert worker.put(reports[-1:]) is None
    del parts[1]
    assert main.take(worker.put(reports[-1:])) == reports[-1]
    assert [part[0] for part in parts] == [0, *range(2, SLOTS)]
