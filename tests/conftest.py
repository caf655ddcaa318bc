import pytest


@pytest.fixture(scope="session")
def ratios_by_program():
    ratios = {}
    yield ratios
    print("\nworst ratios:", {name: round(ratio, 2) for name, ratio in ratios.items()})


@pytest.fixture
def record(ratios_by_program):
    """Keeps a right program's worst ratio of error to bound, to be printed at the end."""

    def keep(program, verdict):
        ratios_by_program[program] = max(ratios_by_program.get(program, 0), verdict.worst_ratio)

    return keep
