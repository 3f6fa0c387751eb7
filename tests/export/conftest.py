import os

import psycopg
import pytest
from export_engines import ENGINES, answers_of, assert_agrees
from postgres_server import postgres_server, programs_folder


@pytest.fixture(scope="session")
def postgres():
    if not programs_folder() and not os.environ.get("CLEARWOOD_REQUIRE_REFERENCES"):
        pytest.skip("PostgreSQL is not installed")
    with postgres_server() as login, psycopg.connect(**login, autocommit=True) as connection:
        # No answer may depend on the session's zone.
        connection.execute("SET TIME ZONE 'America/New_York'")
        yield connection


@pytest.fixture(params=ENGINES)
def engine(request):
    return request.param


@pytest.fixture
def agrees(engine, request):
    """Runs a model's export on a frame, and asserts that it answers as the model does."""
    postgres = request.getfixturevalue("postgres") if "postgres" in engine else None

    def agrees(model, frame):
        assert_agrees(answers_of(engine, model, frame, postgres), model, frame)

    return agrees
