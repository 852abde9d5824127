"""Facts about constants, held as integer tables."""

from __future__ import annotations

from collections.abc import Collection, Sequence
from dataclasses import dataclass, field, replace
from typing import NamedTuple

import numpy as np

from mlntools.arrays import Ints, Mask
from mlntools.errors import Location
from mlntools.logic.printing import format_ground_atom
from mlntools.logic.signature import Domains, Signature, merge_domains

FALSE, TRUE, UNKNOWN = 0, 1, 2


class Facts(NamedTuple):
    """The distinct listed atoms of one predicate, or the values of one function.

    `arguments` indexes the domains of `Signature.columns`. `sources` holds a file's number and a line.
    """

    arguments: Ints
    values: Ints
    sources: Ints

    @classmethod
    def of(cls, arguments: Ints, value: int = TRUE) -> Facts:
        """Facts that come from no file."""
        count = len(arguments)
        return cls(arguments.astype(np.int32), np.full(count, value, np.int8), np.zeros((count, 2), np.int32))

    def take(self, rows: Mask | Ints | slice) -> Facts:
        return Facts(self.arguments[rows], self.values[rows], self.sources[rows])


@dataclass(frozen=True, repr=False, eq=False)
class Database:
    """`facts` has an entry for each predicate or function with at least one line."""

    signature: Signature
    domains: Domains = field(default_factory=dict)
    facts: dict[str, Facts] = field(default_factory=dict)
    files: tuple[str, ...] = ()

    def __repr__(self) -> str:
        return f"<Database: {sum(len(facts.values) for facts in self.facts.values())} facts>"

    def listed(self, name: str) -> Facts:
        return self.facts.get(name) or Facts.of(np.zeros((0, len(self.signature.columns(name))), np.int32))

    def without(self, predicates: Collection[str]) -> Database:
        """The same constants, and the facts of the other predicates."""
        return replace(self, facts={name: facts for name, facts in self.facts.items() if name not in predicates})

    def starting_with(self, first: Domains) -> Database:
        """The same facts over domains that begin with the constants of `first`."""
        moved = {
            kind: names
            for kind, names in first.items()
            if list(self.domains.get(kind, ())[: len(names)]) != list(names)
        }
        if not moved:
            return self
        domains = merge_domains([moved, {kind: self.domains.get(kind, ()) for kind in moved}])
        numbers = {kind: constant_numbers(self.domains.get(kind, ()), domains[kind]) for kind in moved}
        facts = {}
        for name, old in self.facts.items():
            facts[name] = old._replace(arguments=old.arguments.copy())
            for column, kind in zip(facts[name].arguments.T, self.signature.columns(name), strict=True):
                if kind in moved:
                    column[:] = numbers[kind][column]
        return replace(self, domains={**self.domains, **domains}, facts=facts)

    def location(self, name: str, row: int) -> Location | None:
        file, line = self.facts[name].sources[row].tolist()
        return Location(self.files[file], line) if line else None

    def names(self, name: str, arguments: Ints) -> list[list[str]]:
        """The constants of some rows, as one list for each column."""
        columns = zip(self.signature.columns(name), arguments.T.tolist(), strict=True)
        return [list(map(self.domains.get(kind, ()).__getitem__, column)) for kind, column in columns]

    def atom_texts(self, predicate: str, arguments: Ints) -> list[str]:
        if not arguments.shape[1]:
            return [predicate] * len(arguments)
        return [format_ground_atom(predicate, row) for row in zip(*self.names(predicate, arguments), strict=True)]


def constant_numbers(names: Sequence[str], domain: Sequence[str]) -> Ints:
    """The place of each name in a domain, or -1."""
    number = {name: index for index, name in enumerate(domain)}
    return np.array([number.get(name, -1) for name in names], np.int32)
