"""The least that any scheduler on Flask and SQLAlchemy could do: start, and commit once."""

import os

from flask import Flask

app = Flask(__name__)


@app.cli.command()
def commit():
    import sqlalchemy as sa

    ticks = sa.Table("ticks", sa.MetaData(), sa.Column("id", sa.Integer, primary_key=True))
    engine = sa.create_engine(f"sqlite:///{os.environ['SCHEDULE_STATE_DIR']}/floor.sqlite")
    with engine.begin() as connection:
        ticks.create(connection, checkfirst=True)
        connection.execute(ticks.insert())
