"""The sweeps, one script each."""

from corefgrid.shadowing import refuse_shadowing

refuse_shadowing()
