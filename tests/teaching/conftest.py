from tests.export.conftest import export, shipped  # noqa: F401
