"""The model file: JSON and numeric arrays under a checksum. docs/model-format.md gives the layout."""

from streamclf.modelfile.arrays import damaged, group, nest, take
from streamclf.modelfile.layout import VERSION
from streamclf.modelfile.loading import Mapper, map_file, read
from streamclf.modelfile.saving import write

__all__ = ["VERSION", "Mapper", "damaged", "group", "map_file", "nest", "read", "take", "write"]
