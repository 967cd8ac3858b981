"""The card's YAML header, which tells `load_dataset` what the files are."""

from typing import Any

import pyarrow as pa
import yaml

from selftrain.packager.data import default_splits, parquet_file, split_file
from selftrain.tables.layouts import Tables

SIZES = {10**3: "n<1K", 10**4: "1K<n<10K", 10**5: "10K<n<100K", 10**6: "100K<n<1M", 10**7: "1M<n<10M"}
DTYPES = {pa.string(): "string", pa.int64(): "int64", pa.float64(): "float64", pa.bool_(): "bool"}


def header(tables: Tables, release: str) -> str:
    """The default config has three splits, and each table is a config of its own too.

    `load_dataset` keys its cache on this header, so naming the release in it keeps a rebuilt folder fresh.
    """
    splits = default_splits(tables)
    files = {"default": {name: split_file(name) for name in splits}}
    files |= {name: {"train": parquet_file(name)} for name in tables}
    schemas = {"default": splits["trajectories"].schema} | {
        name: table.schema for name, table in tables.items()
    }
    rows = sum(map(len, tables.values()))
    fields = {
        "pretty_name": "Self-training in linear regression: denoising and forgetting",
        "license": "mit",
        "size_categories": [next((size for limit, size in SIZES.items() if rows < limit), "10M<n<100M")],
        "task_categories": ["tabular-regression"],
        "tags": ["synthetic", "simulation", "self-training", "self-distillation", "reproduction"],
        "configs": [
            {
                "config_name": config,
                "description": f"Release {release}",
                "data_files": [{"split": split, "path": path} for split, path in paths.items()],
            }
            for config, paths in files.items()
        ],
        "dataset_info": [
            {"config_name": config, "features": _features(schema)} for config, schema in schemas.items()
        ],
    }
    return yaml.safe_dump(fields, sort_keys=False, default_flow_style=None)


def _features(schema: pa.Schema) -> list[dict[str, Any]]:
    return [
        {"name": field.name, "sequence": DTYPES[field.type.value_type]}
        if pa.types.is_list(field.type)
        else {"name": field.name, "dtype": DTYPES[field.type]}
        for field in schema
    ]
