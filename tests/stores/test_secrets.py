import sys
from types import SimpleNamespace

import pytest
from pydantic import ValidationError

from stages.model.errors import RunError
from stages.stores.secrets import Secret


def test_each_place_gives_its_value(tmp_path, monkeypatch):
    monkeypatch.setenv("TOKEN", " from env ")
    (tmp_path / "token").write_bytes(b"\xef\xbb\xbf from file \r\n")
    dbutils = SimpleNamespace(secrets=SimpleNamespace(get=lambda scope, key: f"{scope} {key}"))
    monkeypatch.setitem(sys.modules, "databricks.sdk.runtime", SimpleNamespace(dbutils=dbutils))
    places = [Secret(env="TOKEN"), Secret(file="token"), Secret(databricks="etl/a/b")]
    assert [place.reveal(str(tmp_path)) for place in places] == [" from env ", " from file ", "etl a/b"]


@pytest.mark.parametrize(
    ("secret", "cause"),
    [
        (Secret(env="NO_SUCH_VARIABLE"), "NO_SUCH_VARIABLE is not set"),
        (Secret(file="absent"), "cannot read .*absent"),
        (Secret(databricks="a/b"), "a/b is kept in Databricks"),
    ],
)
def test_an_absent_secret_is_named(secret, cause, tmp_path, monkeypatch):
    monkeypatch.setitem(sys.modules, "databricks.sdk.runtime", None)
    with pytest.raises(RunError, match=cause):
        secret.reveal(str(tmp_path))


@pytest.mark.parametrize("value", ["hunter2", {}, {"env": "A", "file": "b"}, {"databricks": "hunter2"}])
def test_only_one_reference_is_accepted_and_the_value_is_not_repeated(value):
    with pytest.raises(ValidationError, match="write ") as caught:
        Secret.model_validate(value)
    assert "hunter2" not in str(caught.value)
