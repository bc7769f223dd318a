import pytest

from textfx.base import memory


@pytest.fixture
def container_limit(tmp_path, monkeypatch):
    monkeypatch.setattr(memory, "_CONTAINER_LIMITS", (tmp_path / "memory.max", tmp_path / "absent"))
    return tmp_path / "memory.max"


def test_a_container_has_less_than_its_machine(container_limit):
    container_limit.write_text("200000000\n")
    memory.check_memory(1e8, "")
    with pytest.raises(MemoryError, match=r"about 0.3 GB, and the machine has 0.2. Use less."):
        memory.check_memory(3e8, "Use less.")


def test_a_container_without_a_limit_has_the_machine(container_limit):
    container_limit.write_text("max\n")
    memory.check_memory(3e8, "")
    with pytest.raises(MemoryError, match=r"1,000,000\.0 GB"):
        memory.check_memory(1e15, "")
