"""Arrow's view layouts, which polars and DuckDB write, as the plain ones that every kernel takes."""

import pyarrow as pa


def without_views(table: pa.Table) -> pa.Table:
    plain = pa.schema(map(_plain_field, table.schema))
    return table if plain.equals(table.schema) else table.cast(plain)


def _plain_field(field: pa.Field) -> pa.Field:
    return field.with_type(_plain(field.type))


def _plain(kind: pa.DataType) -> pa.DataType:
    if pa.types.is_string_view(kind):
        return pa.large_string()
    if pa.types.is_binary_view(kind):
        return pa.large_binary()
    if pa.types.is_dictionary(kind):
        return pa.dictionary(kind.index_type, _plain(kind.value_type), kind.ordered)
    if pa.types.is_struct(kind):
        return pa.struct(map(_plain_field, kind))
    if pa.types.is_list(kind) or pa.types.is_large_list(kind):
        return (pa.list_ if pa.types.is_list(kind) else pa.large_list)(_plain_field(kind.value_field))
    return kind
