def pytest_ignore_collect(collection_path, config):
    """`pytest -m gpu` looks only at the device tests, so it runs where Textual is not installed."""
    if config.getoption("markexpr") == "gpu" and collection_path.suffix == ".py":
        return collection_path.parent.name != "devices" or None
    return None
