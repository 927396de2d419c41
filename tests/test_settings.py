import os
from datetime import timedelta

import pytest
from flask import Flask

from scheduler_core.errors import SettingError
from scheduler_core.settings import load_settings, url_prefix


@pytest.fixture
def app(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for key in [key for key in os.environ if key.startswith(("SCHEDULE_", "FLASK_"))]:
        monkeypatch.delenv(key)
    return Flask("shop", instance_path=str(tmp_path / "instance"))


def test_config_beats_the_environment_which_beats_dotenv(app, tmp_path, monkeypatch):
    (tmp_path / ".env").write_bytes(b"\xef\xbb\xbfSCHEDULE_HOST=file\r\n")
    assert load_settings(app).host == "file"
    monkeypatch.setenv("SCHEDULE_HOST", "environment")
    assert load_settings(app).host == "environment"
    app.config["SCHEDULE_HOST"] = "config"
    assert load_settings(app).host == "config"


def test_an_unreadable_dotenv_stops_the_scheduler_but_not_the_site(app, tmp_path):
    (tmp_path / ".env").write_bytes("NAME=café".encode("latin-1"))
    assert url_prefix(app) == "/schedule"
    with pytest.raises(SettingError, match="env cannot be read"):
        load_settings(app)


def test_the_zone_is_the_apps_and_never_the_machines(app, monkeypatch):
    monkeypatch.setenv("TZ", "Asia/Tokyo")
    assert load_settings(app).zone.key == "UTC"
    app.config["TIMEZONE"] = "Asia/Tehran"
    assert load_settings(app).zone.key == "Asia/Tehran"


def test_values_as_people_type_them(app):
    app.config.update(
        SCHEDULE_MAX_CONCURRENT=" 8 ",
        SCHEDULE_MAX_OUTPUT="1.5MB",
        SCHEDULE_KEEP_FOR="90d",
        SCHEDULE_FORK="No",
        SCHEDULE_URL_PREFIX="admin/cron/",
        SCHEDULE_NOTIFY="json://a/x?to=1,2, mailto://b",
        SCHEDULE_DATABASE_URL="",
    )
    settings = load_settings(app)
    assert (settings.max_concurrent, settings.max_output) == (8, 1536 * 1024)
    assert (settings.keep_for, settings.fork) == (timedelta(days=90), False)
    assert settings.notify == ("json://a/x?to=1,2", "mailto://b")
    assert settings.database_url is None
    assert url_prefix(app) == "/admin/cron"


@pytest.mark.parametrize(
    ("key", "value", "cause"),
    [
        ("SCHEDULE_TIMEZONE", "Europe/Pariss", "Europe/Paris"),
        ("SCHEDULE_MAX_CONCURRENT", "0", "1 or more"),
        ("SCHEDULE_MAX_OUTPUT", "5", "1 KiB or more"),
        ("SCHEDULE_KEEP_FOR", "30", "has no unit"),
        ("SCHEDULE_FORK", "maybe", "neither true nor false"),
    ],
)
def test_a_bad_value_names_its_key_and_the_cause(app, key, value, cause):
    app.config[key] = value
    with pytest.raises(SettingError, match=f"^{key}: .*{cause}"):
        load_settings(app)
