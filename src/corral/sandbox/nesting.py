"""The former name of `execute`."""

from corral.sandbox.execute import become as become
