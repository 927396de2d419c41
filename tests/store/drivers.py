"""The drivers to test. The first two of each database always are, and the others if installed."""

from importlib.util import find_spec


def _if_installed(**modules):
    return [driver for driver, module in modules.items() if find_spec(module)]


POSTGRESQL = [f"postgresql+{d}" for d in ["psycopg", "psycopg2", *_if_installed(pg8000="pg8000")]]
MYSQL = [
    f"mysql+{d}"
    for d in [
        "pymysql",
        "mysqldb",
        *_if_installed(mysqlconnector="mysql", mariadbconnector="mariadb"),
    ]
]


def ask(store, statement):
    with store.read() as tx:
        return tx.connection.exec_driver_sql(statement).one()[-1]
