"""One script a sweep."""

from corefgrid.shadowing import refuse_shadowing

refuse_shadowing()
