"""The mutually exclusive options.

Ansible's `mutually_exclusive` cannot express these: it ignores values, such as `state: absent`, does not see the
options that an entry of `resources` inherits from the task, and gives no hint.
"""

from __future__ import annotations

from typing import NamedTuple

from ..argument_specs import ASSERTIONS, COUNTS, SELECTION, Options
from ..errors import OptionError


class Exclusion(NamedTuple):
    """`term` cannot be combined with any of `other_terms`. A term is "option" or "option: value"."""

    term: str
    other_terms: tuple[str, ...]
    hint: str


_TERM_DISPLAY_NAMES = {"definition": "src or definition"}

# For the options of one target, including those that it inherits from the task.
TARGET_EXCLUSIONS = (
    Exclusion("state: absent", (*ASSERTIONS, *COUNTS), "a deleted object cannot be checked or counted"),
    Exclusion("state: drained", ("schedulable: true", "drainable"), "a drained node is cordoned and empty"),
    Exclusion("cni: false", ("state: present", "state: absent", "state: drained"), "cni applies to state: ready"),
    Exclusion("state: accepted", ("helm_release",), "a release is already applied"),
    Exclusion("all_namespaces", ("namespace",), "set only one"),
    Exclusion("min_version", ("version",), "set only one"),
    Exclusion("count", ("min_count", "max_count"), "count is exact, so set only one"),
    Exclusion("allow_empty", ("count", "min_count", "max_count"), "for a range that allows none, set min_count: 0"),
    Exclusion("authenticate: false", ("components: true", "version", "min_version"), "that check needs credentials"),
)
# For the options that a task without `resources`, or an entry of `resources`, sets itself.
SOURCE_EXCLUSIONS = (
    Exclusion("definition", SELECTION, "manifests name their objects, and kinds filters them"),
    Exclusion("helm_release", SELECTION, "a release names its objects, and kinds filters them"),
)
# For a task without `resources`. With it, these options apply to the entries.
DRY_RUN_EXCLUSIONS = (Exclusion("state: accepted", (*ASSERTIONS, "fail_if"), "a dry run creates no object to check"),)
CRD_EXCLUSIONS = (Exclusion("definition", ("label_selectors", *COUNTS), "manifests name their CRDs"),)
# A task option that no entry of `resources` can inherit is rejected, because it would appear to have been checked.
NO_SELECTION_EXCLUSIONS = (Exclusion("resources", SELECTION, "none of its entries selects objects"),)
API_ONLY_EXCLUSIONS = (
    Exclusion(
        "resources",
        (*ASSERTIONS, "fail_if", "state: present", "state: absent", "state: accepted"),
        "that option is for objects, and its only entry is api",
    ),
)


def find_term(options: Options, terms: tuple[str, ...]) -> str | None:
    """Return the first of `terms` that `options` has."""
    for term in terms:
        option, _separator, value = term.partition(": ")
        if option in options and (not value or str(options[option]).lower() == value):
            return term
    return None


def reject_conflicts(options: Options, exclusions: tuple[Exclusion, ...]) -> None:
    for term, other_terms, hint in exclusions:
        if find_term(options, (term,)) and (other_term := find_term(options, other_terms)):
            raise OptionError(f"{_TERM_DISPLAY_NAMES.get(term, term)} and {other_term} are mutually exclusive; {hint}")
