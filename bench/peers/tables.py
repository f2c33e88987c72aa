"""The work of `streamclf profile` and `split`: `python -m bench.peers.tables LIBRARY DATA LABEL [FOLDER]`.

A profile has each column's blanks, distinct values and five commonest levels with their rates, and the
quantiles of its numbers, in all and by class. With a folder, the rows are split 2:1:1 at random.
"""

import sys
from importlib import import_module
from pathlib import Path

_SHARES = [0, 0.01, 0.05, 0.25, 0.5, 0.75, 0.95, 0.99, 1]
_QUARTERS = {"train": (0, 1), "validation": (2, 2), "test": (3, 3)}


def _pandas(path: str, label: str, folder: Path | None) -> None:
    pd = import_module("pandas")
    frame = pd.read_csv(path, engine="pyarrow")
    if folder:
        quarter = pd.Series(import_module("numpy").random.default_rng(0).permutation(len(frame)) % 4)
        for name, ends in _QUARTERS.items():
            frame[quarter.between(*ends)].to_csv(folder / f"{name}.csv", index=False)
        return
    for name, column in frame.items():
        levels = frame[label].groupby(column, sort=False).agg(["size", "mean"])
        print(name, column.isna().mean(), len(levels), levels.nlargest(5, "size"))
        if pd.api.types.is_numeric_dtype(column) and name not in ("id", label, "hour"):
            print(column.quantile(_SHARES), column.groupby(frame[label]).quantile(_SHARES))


def _polars(path: str, label: str, folder: Path | None) -> None:
    pl = import_module("polars")
    if folder:
        rows = pl.scan_csv(path, infer_schema=False).with_row_index()
        part = (pl.col("index").hash() % 4).clip(0, 2)
        rows.with_columns(index=part).sink_csv(
            pl.PartitionBy(folder, key="index", include_key=False), mkdir=True
        )
        return
    frame = pl.read_csv(path, schema_overrides={"id": pl.String}, infer_schema_length=1000)
    parts = [frame, *frame.partition_by(label)]
    for name, kind in frame.schema.items():
        levels = frame.group_by(name).agg(_rows=pl.len(), _rate=pl.mean(label))
        print(name, frame[name].null_count(), len(levels), levels.top_k(5, by="_rows").rows())
        if kind.is_numeric() and name not in (label, "hour"):
            print([part[name].quantile(_SHARES) for part in parts])


def _duckdb(path: str, label: str, folder: Path | None) -> None:
    sql = import_module("duckdb").connect().sql
    if folder:
        rows = f"SELECT *, least(floor(random() * 4), 2) AS part FROM read_csv('{path}', all_varchar=true)"
        sql(f"COPY ({rows}) TO '{folder}' (FORMAT csv, PARTITION_BY part, OVERWRITE)")
        return
    sql(f"CREATE TABLE t AS FROM read_csv('{path}')")
    for name, kind, *_ in sql("DESCRIBE t").fetchall():
        levels = f"SELECT {name} AS level, count(*) AS n, avg({label}) AS rate FROM t GROUP BY 1"
        summary = "count(*), sum(n) FILTER (level IS NULL), max_by((level, n, rate), n, 5)"
        print(name, sql(f"SELECT {summary} FROM ({levels})").fetchall())
        if kind in ("BIGINT", "DOUBLE") and name not in ("id", label, "hour"):
            quantiles = f"quantile_disc({name}, {_SHARES})"
            print(sql(f"SELECT {quantiles} FROM t GROUP BY ROLLUP ({label})").fetchall())


def main(library: str, path: str, label: str, folder: str | None = None) -> None:
    if folder:
        Path(folder).mkdir(exist_ok=True)
    libraries = {"pandas": _pandas, "polars": _polars, "DuckDB": _duckdb}
    libraries[library](path, label, Path(folder) if folder else None)


if __name__ == "__main__":
    main(*sys.argv[1:])
