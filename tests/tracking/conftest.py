import pytest

from cil_bench.tracking.environment import local_uri


@pytest.fixture(scope="session")
def empty_store(tmp_path_factory):
    """Creating one takes seconds."""
    from mlflow import MlflowClient

    folder = tmp_path_factory.mktemp("store")
    MlflowClient(local_uri(folder)).search_experiments()
    return folder / "mlflow.db"
