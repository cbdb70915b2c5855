import os

from asc.host import disk_cache


def test_trimming_removes_the_oldest_of_its_own_files_and_no_others(tmp_path, monkeypatch):
    monkeypatch.setenv("ASC_CACHE_DIR", str(tmp_path))
    monkeypatch.setattr(disk_cache, "BUDGET_BYTES", 2500)
    users = {"key.asc": b"secret", "elevation.asc": bytes(10_000), f"{'0' * 64}.asc": b"a signature"}
    for name, contents in {**users, f"{disk_cache.key('lost')}.0123456789ab.asc": b"a draft"}.items():
        (tmp_path / name).write_bytes(contents)
        os.utime(tmp_path / name, (0, 0))
    keys = [disk_cache.key(number) for number in range(3)]
    for age, key in enumerate(keys, start=1):
        disk_cache.write(key, bytes(1000))
        os.utime(tmp_path / key, (age, age))
    assert set(os.listdir(tmp_path)) == {*users, *keys[1:]}
