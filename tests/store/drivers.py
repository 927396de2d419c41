"""The drivers to test."""

from importlib.util import find_spec

POSTGRESQL = [f"postgresql+{driver}" for driver in ("psycopg", "psycopg2", "pg8000")]
MYSQL = [f"mysql+{driver}" for driver in ("pymysql", "mysqldb", "mysqlconnector")]
# No extra installs this one, which has to be compiled.
if find_spec("mariadb"):
    MYSQL.append("mysql+mariadbconnector")


def ask(store, statement):
    with store.read() as tx:
        return tx.connection.exec_driver_sql(statement).one()[-1]
