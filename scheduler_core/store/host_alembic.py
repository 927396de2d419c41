"""A filter for the Alembic of an application whose database holds our tables too."""


def include_object(
    schema_item: object, name: str | None, type_: str, reflected: bool, compare_to: object
) -> bool:
    """Pass to `context.configure(include_object=...)`: autogenerate then leaves our tables be."""
    from scheduler_core.store.tables import TABLE_NAMES

    return not (type_ == "table" and name in TABLE_NAMES)
